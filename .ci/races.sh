#!/bin/bash
# Builds and installs the core with plain CMake, and runs its threads under the thread sanitizer. Run by `make races`.
set -euo pipefail
cmake -S . -B build/races -G Ninja -DTIMESEP_SANITIZE=thread --install-prefix "$PWD/build/races/installed" --log-level=WARNING
cmake --build build/races --target install >/dev/null
cmake -S tests/embed/native -B build/races/native -G Ninja -Dtimesep_ROOT="$PWD/build/races/installed" --log-level=WARNING
cmake --build build/races/native --target races
TSAN_OPTIONS=halt_on_error=1 build/races/native/races
