# Shared by ./run, ./check and scripts/gpu-check. Prints only to standard error.

# Each entry is a Debian package, and the program or header that shows it is there.
BUILD_PACKAGES=(g++:c++ cmake:cmake ninja-build:ninja libcli11-dev:CLI/CLI.hpp libfmt-dev:fmt/format.h
  nlohmann-json3-dev:nlohmann/json.hpp)
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" libgtest-dev:gtest/gtest.h libgmp-dev:gmpxx.h libmpfr-dev:mpfr.h
  libopenmpi-dev:mpicxx openmpi-bin:mpirun git:git)
PYTHON_PACKAGES=(python3-venv:ensurepip python3-dev:python-headers)
LINT_PACKAGES=("${PYTHON_PACKAGES[@]}" clang-format-19:clang-format-19 clang-tidy-19:clang-tidy-19)
FUZZ_PACKAGES=(clang-19:clang++-19 libclang-rt-19-dev:/usr/lib/llvm-19/lib/clang/19/lib/linux)

# NVIDIA's installer leaves nvcc off the PATH.
[ -d /usr/local/cuda/bin ] && PATH=$PATH:/usr/local/cuda/bin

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
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
} >&2 </dev/null

# Usage: require_environment FOLDER REQUIREMENTS_FILE
require_environment() {
  ! cmp -s "$2" "$1/installed" || return 0
  echo "onefold: installing into $1 with pip:" "$(paste -sd ' ' "$2")"
  python3 -m venv --clear "$1" && "$1/bin/pip" install --quiet -r "$2" && cp "$2" "$1/installed"
} >&2 </dev/null

# Usage: build_project FOLDER TARGET CMAKE_OPTION...
# Silent when nothing has changed. The lock keeps two commands started together out of each other's way.
build_project() (
  local folder=$1 target=$2
  mkdir -p "$folder" && exec 9>"$folder/.lock" && flock 9 || return
  if [ "$(cat "$folder/.options" 2>/dev/null)" != "${*:3}" ]; then
    # A folder that plain CMake set up keeps its generator.
    CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" "${@:3}" && echo "${*:3}" >"$folder/.options" || return
  fi
  set -o pipefail
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" | sed -u '/^ninja: no work to do/d'
) >&2 </dev/null
