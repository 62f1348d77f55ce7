#!/usr/bin/env bash
# Usage: try.sh find_package|FetchContent SOURCE_DIR BUILD_DIR [CMAKE_OPTION...]
# Builds and runs a user's project, compiled with -ffast-math, in a temporary folder. CXX picks its compiler.
set -euo pipefail
export CMAKE_GENERATOR=Ninja # the set-up installs no make
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CCACHE_BASEDIR=$work
if [ "$1" = find_package ]; then
  # The archive holds what `cmake --install` writes, and unpacking it shows that the files can move.
  cpack --config "$3/CPackConfig.cmake" -B "$work/packed"
  mkdir "$work/prefix"
  tar -xf "$work"/packed/*.tar.gz -C "$work/prefix" --strip-components 1
  "$work/prefix/bin/onefold" --version
  options=(-DCMAKE_PREFIX_PATH="$work/prefix")
else
  # A repository of the files as they are now, committed or not.
  git init -q -b main "$work/repository"
  cp -r "$2"/{CMakeLists.txt,cmake,include,src,docs,LICENSE,README.md,CHANGELOG.md} "$work/repository"
  git -C "$work/repository" add .
  git -C "$work/repository" -c user.name=test -c user.email=test@localhost commit -qm test
  options=(-DONEFOLD_REPOSITORY="file://$work/repository" -DONEFOLD_CUDA=OFF)
fi
cmake -S "$2/tests/consumer" -B "$work/build" -DCMAKE_CXX_FLAGS="-O1 -ffast-math" "${options[@]}" "${@:4}"
cmake --build "$work/build" --parallel "$(nproc)"
"$work/build/consumer"
