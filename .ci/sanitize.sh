#!/bin/bash
# Runs the native tests under the address and undefined-behaviour sanitizers. With arguments, which are pytest's, also
# builds the bindings so, and runs those tests on them. Run by `make sanitize` and `make sanitize-all`.
source .ci/common.sh
sanitizers=address,undefined,float-cast-overflow
export UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=handle_abort=1
native sanitize "findings fuzz labels" -DTIMESEP_SANITIZE=$sanitizers
build/sanitize/native/findings
build/sanitize/native/labels >/dev/null
build/sanitize/native/fuzz 0 "${FUZZ_CASES:-3000}"
(($#)) || exit 0

site=$PWD/build/sanitize-all/site
rm -rf "$site"
pip --quiet install --no-build-isolation --no-deps --target "$site" . -Cbuild-dir=build/sanitize-all \
  -Cinstall.strip=false -Ccmake.define.TIMESEP_SANITIZE=$sanitizers
# Without libstdc++ preloaded the first C++ exception aborts, and without --capture=sys a report is lost.
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  PYTHONPATH=$site pytest -q -n auto --capture=sys "$@"
