#!/usr/bin/env bash
# Usage: try.sh find_package|add_subdirectory SOURCE_DIR BUILD_DIR
# Builds and runs a user's project, compiled with -ffast-math, in a temporary folder.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [ "$1" = find_package ]; then
  cmake --install "$3" --prefix "$work/prefix"
  options=(-DCMAKE_PREFIX_PATH="$work/prefix")
else
  options=(-DONEFOLD_SOURCE="$2" -DONEFOLD_CUDA=OFF)
fi
cmake -S "$2/tests/consumer" -B "$work/build" -DCMAKE_CXX_FLAGS="-O1 -ffast-math" "${options[@]}"
cmake --build "$work/build" --parallel "$(nproc)"
"$work/build/consumer"
