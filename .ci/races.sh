#!/bin/bash
# Runs the core's threads under the thread sanitizer. Run by `make races`.
source .ci/common.sh
native races races -DTIMESEP_SANITIZE=thread
TSAN_OPTIONS=halt_on_error=1 build/races/native/races
