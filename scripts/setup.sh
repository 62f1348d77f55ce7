# Shared by ./run, ./check and scripts/gpu-check. Prints only to standard error.

# Each entry is a Debian package, and the program or header that shows it is there.
BUILD_PACKAGES=(g++:c++ cmake:cmake ninja-build:ninja libcli11-dev:CLI/CLI.hpp libfmt-dev:fmt/format.h
  nlohmann-json3-dev:nlohmann/json.hpp libarchive-dev:archive.h zlib1g-dev:zlib.h libutf8proc-dev:utf8proc.h)
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" libgtest-dev:gtest/gtest.h libgmp-dev:gmpxx.h libmpfr-dev:mpfr.h
  libopenmpi-dev:mpicxx openmpi-bin:mpirun git:git ccache:ccache)
PYTHON_PACKAGES=(python3-venv:ensurepip python3-dev:python-headers)
LINT_PACKAGES=(clang-format-19:clang-format-19 clang-tidy-19:clang-tidy-19)
FUZZ_PACKAGES=(clang-19:clang++-19 libclang-rt-19-dev:/usr/lib/llvm-19/lib/clang/19/lib/linux)

# What is slow to make is kept here by its content, so that every clone shares it. Deleting it is safe.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/onefold

# NVIDIA's installer leaves nvcc off the PATH.
[ -d /usr/local/cuda/bin ] && PATH=$PATH:/usr/local/cuda/bin

has_gpu() { nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; }

# For this machine. CMake builds for the CPU, and says why, where nvcc or the GPU is too old.
cuda_options() { has_gpu && echo -DONEFOLD_CUDA=AUTO -DCMAKE_CUDA_ARCHITECTURES=native || echo -DONEFOLD_CUDA=OFF; }

has_python() { python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

python_headers() { python3 -c 'import sysconfig; print(sysconfig.get_path("include"))'; }

is_present() {
  case $1 in
    *.h | *.hpp)
      local folder
      for folder in /usr/include /usr/local/include "${CONDA_PREFIX:-/usr}/include"; do
        [ -e "$folder/$1" ] && return
      done
      return 1
      ;;
    /*) [ -e "$1" ] ;;
    ensurepip) python3 -c 'import ensurepip' 2>/dev/null ;;
    python-headers) [ -e "$(python_headers 2>/dev/null)/Python.h" ] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local said
  said=$("$@" 2>&1) || { echo "$said" && return 1; }
}

# Turns Ninja's line for each step into one for each tenth, and lets all else through.
show_progress() {
  local line tenths shown=-1
  while IFS= read -r line; do
    if [[ $line =~ ^\[([0-9]+)/([0-9]+)\] ]]; then
      [[ $line != *Building* ]] && continue
      tenths=$((10 * BASH_REMATCH[1] / BASH_REMATCH[2]))
      ((tenths > shown)) && shown=$tenths && echo "onefold: building, $((10 * tenths))%"
    elif [[ $line != "ninja: no work to do"* && $line != "-- "* ]]; then
      echo "$line"
    fi
  done
  return 0
}

require_packages() {
  local entry missing=() as_root=()
  for entry in "$@"; do is_present "${entry#*:}" || missing+=("${entry%%:*}"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-true}" >/dev/null; then
    echo "onefold: install these and try again (the names are Debian's): ${missing[*]}"
    return 1
  fi
  echo "onefold: installing with apt-get: ${missing[*]}"
  quietly "${as_root[@]}" apt-get update -qq &&
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
} >&2 </dev/null

# Usage: require_environment REQUIREMENTS_FILE...
# Prints the folder of a Python environment that holds those packages.
require_environment() (
  local key folder
  key=$({ python3 -c 'import sys; print(sys.base_prefix, sys.version)' && cat "$@"; } | sha256sum) || return
  folder=$CACHE/python/${key:0:16}
  mkdir -p "$CACHE/python" && exec 9>"$folder.lock" && flock 9 || return
  if [ ! -e "$folder/installed" ]; then
    echo "onefold: installing into $folder with pip:" "$(grep -hv '^#' "$@" | paste -sd ' ')"
    python3 -m venv --clear "$folder" && "$folder/bin/pip" install --quiet --no-compile "${@/#/--requirement=}" &&
      touch "$folder/installed" || return
  fi >&2 </dev/null
  echo "$folder"
)

# Sends later builds through ccache. Paths are made relative, so that clones share entries.
cache_compiles() {
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
  export CCACHE_DIR=$CACHE/compiles CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Usage: build_project FOLDER TARGET CMAKE_OPTION...
# Silent when nothing has changed. The lock keeps two commands started together out of each other's way.
build_project() (
  local folder=$1 target=$2
  mkdir -p "$folder" && exec 9>"$folder/.lock" && flock 9 || return
  local setting="${*:3} $(nvcc --version 2>/dev/null | tail -1)" # a new toolkit needs a new configure step
  if [ "$(cat "$folder/.options" 2>/dev/null)" != "$setting" ]; then
    # A folder that plain CMake set up keeps its generator.
    CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" "${@:3}" >/dev/null && echo "$setting" >"$folder/.options" || return
  fi
  set -o pipefail
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" | show_progress
) >&2 </dev/null
