#!/bin/bash
# Builds and tests timesep for one other compiler, Python, processor or system, on Debian for x86-64. Further arguments
# are pytest's. The Pythons come from conda-forge, through micromamba. Run by the make target of the same name.
source .ci/common.sh
platform=$1
shift
mingw=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix)
# Wine's debugger would turn a crash into a success, and its own C runtime lacks functions that NumPy calls.
export WINEPREFIX=$PWD/build/wine WINEDEBUG=-all WINEDLLOVERRIDES="winedbg.exe=d;ucrtbase=n,b"

# native_tests FOLDER SUFFIX EMULATOR...: the labels must be those that this machine gives.
native_tests() {
  local folder=$1 suffix=$2
  shift 2
  native host "findings fuzz labels races"
  "$@" "$folder/findings$suffix"
  "$@" "$folder/races$suffix"
  "$@" "$folder/fuzz$suffix" 0 "${FUZZ_CASES:-200}"
  "$@" "$folder/labels$suffix" | tr -d '\r' >"$folder/labels.$platform.txt"
  build/host/native/labels | diff - "$folder/labels.$platform.txt"
  echo "All $(wc -l <"$folder/labels.$platform.txt") labels are those of $(uname -m)"
}

# python_tests PYTHON [PYTEST ARGUMENT...]: builds a wheel for that Python, and tests it in an environment of its own.
python_tests() {
  local folder=build/$platform
  uv venv --quiet --clear --python "$1" "$folder/venv"
  shift
  uv pip install --quiet --python "$folder/venv" --group build --group test
  uv pip install --quiet --python "$folder/venv" --no-build-isolation --no-cache --no-deps . -Cbuild-dir="$folder/core"
  uv pip install --quiet --python "$folder/venv" -r pyproject.toml --extra={plot,report,excel,parquet,cluster,testing}
  uv pip install --quiet --python "$folder/venv" --only-binary h5py h5py || echo "h5py has no wheel yet, so HDF5 is not tested"
  "$folder/venv/bin/python" -m pytest -q "$@"
}

case $platform in
  clang)
    need clang++-16:clang-16 /usr/lib/llvm-16/lib/libc++.so:libc++-16-dev /usr/lib/llvm-16/lib/libc++abi.so:libc++abi-16-dev
    CXX=clang++-16 CXXFLAGS=-stdlib=libc++ python_tests .venv/bin/python "$@"
    ;;
  newest)
    micromamba create --quiet --yes --prefix "$PWD/build/newest/python" --channel conda-forge python
    python_tests build/newest/python/bin/python "$@"
    ;;
  no-avx2)
    need qemu-x86_64:qemu-user
    native_tests build/host/native "" qemu-x86_64 -cpu Nehalem
    ;;
  aarch64)
    need aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64:qemu-user
    native aarch64 "findings fuzz labels races" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
    native_tests build/aarch64/native "" qemu-aarch64 -L /usr/aarch64-linux-gnu
    ;;
  windows)
    need x86_64-w64-mingw32-g++-posix:g++-mingw-w64-x86-64-posix wine:wine /usr/lib/wine/wine64:wine64
    native windows "findings fuzz labels races" "${mingw[@]}" -DCMAKE_EXE_LINKER_FLAGS=-static
    native_tests build/windows/native .exe wine
    ;;
  windows-python)
    need x86_64-w64-mingw32-g++-posix:g++-mingw-w64-x86-64-posix wine:wine /usr/lib/wine/wine64:wine64
    folder=$PWD/build/windows-python version=$(python -c "import sys; print('%d.%d' % sys.version_info[:2])")
    [[ -d $folder/python ]] ||
      micromamba create --quiet --yes --prefix "$folder/python" --channel conda-forge --platform win-64 "python=$version"
    rm -rf "$folder/wheel"
    suffix=.cp${version/./}-win_amd64.pyd
    mingw+=(-DPython_INCLUDE_DIR="$folder/python/include" -DPython_LIBRARY="$folder/python/libs/python${version/./}.lib")
    mingw+=(-DPYBIND11_PYTHONLIBS_OVERWRITE=OFF -DPYTHON_MODULE_EXTENSION="$suffix")
    CMAKE_ARGS="${mingw[*]}" _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=$suffix \
      pip --quiet wheel --no-build-isolation --no-deps --wheel-dir "$folder/wheel" . -Cbuild-dir="$folder/core"
    uv pip install --quiet --target "$folder/site" --python-platform windows --only-binary :all: --reinstall-package timesep \
      --group test "$(echo "$folder"/wheel/*.whl)[all,testing]"
    winecfg -v win10
    # Dask waits for the coarse tick of Windows' clock, which under Wine never comes. The reader of workbooks
    # needs a library of Windows that Wine 8 lacks.
    WINEPATH=$(winepath -w "$folder/python/Library/bin") PYTHONPATH=$(winepath -w "$folder/site") \
      wine "$folder/python/python.exe" -m pytest -q -k "not (dask or workbook or xlsx)" "$@" </dev/null 2>&1 | cat
    ;;
  workflows)
    micromamba create --quiet --yes --prefix "$PWD/build/workflows" --channel conda-forge actionlint shellcheck
    PATH=$PWD/build/workflows/bin:$PATH actionlint
    build/workflows/bin/shellcheck --external-sources .ci/*
    ;;
esac
