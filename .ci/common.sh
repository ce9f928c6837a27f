# shellcheck shell=bash
# What the scripts beside this one share.
set -euo pipefail

# need PROGRAM:PACKAGE...: installs, on Debian, the package of each program or file that is missing.
need() {
  local missing=() pair
  for pair; do
    command -v "${pair%:*}" >/dev/null || [[ -e ${pair%:*} ]] || missing+=("${pair#*:}")
  done
  if ((${#missing[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  fi
}

# native NAME PROGRAMS [CMAKE OPTION...]: builds and installs the core with plain CMake in build/NAME, and builds
# those of tests/embed/native against it in build/NAME/native.
native() {
  local folder=$PWD/build/$1 programs
  read -ra programs <<<"$2"
  shift 2
  local options=(-G Ninja --log-level=WARNING -Wno-unused-cli "$@")
  cmake -S . -B "$folder" --install-prefix "$folder/installed" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_MESSAGE=NEVER "${options[@]}"
  cmake --build "$folder" --target install -- --quiet
  cmake -S tests/embed/native -B "$folder/native" -Dtimesep_DIR="$folder/installed/lib/cmake/timesep" "${options[@]}"
  cmake --build "$folder/native" --target "${programs[@]}" -- --quiet
}

# The C++ files that differ from BASE. That is where this branch left origin/main; on main, the commit before the last.
# If git cannot tell, all.
changed_cpp() {
  local base=${BASE:-$(git merge-base HEAD origin/main 2>/dev/null || true)}
  [[ -n $base && ($base != $(git rev-parse HEAD) || -n ${BASE:-}) ]] || base=HEAD~
  git diff --name-only --diff-filter=d "$base" -- cpp tests/embed/native 2>/dev/null || find cpp -type f
}
