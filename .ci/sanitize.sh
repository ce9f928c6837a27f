#!/bin/bash
# Builds a wheel with the address and undefined-behaviour sanitizers, fuzzes its core, and runs on it the tests that
# reach the core, or those given. Run by `make sanitize`.
set -euo pipefail
site=$PWD/build/sanitize/site
rm -rf "$site"
pip --quiet install --no-build-isolation --no-deps --target "$site" . -Cbuild-dir=build/sanitize \
  -Cinstall.strip=false -Ccmake.define.TIMESEP_SANITIZE=address,undefined,float-cast-overflow

cmake -S tests/embed/native -B build/sanitize/native -G Ninja -Dtimesep_ROOT="$site/timesep" --log-level=WARNING
cmake --build build/sanitize/native --target findings fuzz
export UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=handle_abort=1
build/sanitize/native/findings
build/sanitize/native/fuzz 0 "${FUZZ_CASES:-3000}"

# The other tests are of files and pictures, or measure memory and time, which the sanitizers change.
(($#)) || set -- tests --ignore tests/files --ignore tests/embed/test_resources.py --ignore tests/test_docs.py
# Without libstdc++ preloaded the first C++ exception aborts, and without --capture=sys a report is lost.
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  PYTHONPATH=$site pytest -q -n auto --capture=sys "$@"
