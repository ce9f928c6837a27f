#!/bin/bash
# Runs clang-tidy on the files given, or on the core's changed sources and on one that includes each changed header.
# The bindings only translate, and take longest to parse. Run by `make tidy` and `make tidy-all`.
source .ci/common.sh
cmake -S . -B build/tidy -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON --log-level=WARNING

sources() {
  for file in $(changed_cpp); do
    case $file in
      cpp/src/*.cpp) echo "$file" ;;
      cpp/src/*.hpp | cpp/include/*.hpp) grep -rlF --include='*.cpp' "#include \"${file#cpp/*/}\"" cpp/src | sort | sed -n 1p || true ;;
    esac
  done
}
if (($#)); then printf '%s\n' "$@"; else sources; fi | sort -u | xargs -r -n 1 -P "${JOBS:-$(nproc)}" clang-tidy -p build/tidy --quiet
