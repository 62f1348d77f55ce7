#!/usr/bin/env bash
# Usage: cuda_choice.sh CMAKE SOURCE_DIR
# What cmake/Cuda.cmake chooses for a toolkit and GPUs, which scripts play here.
set -euo pipefail
cmake=$1 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/nvcc" <<'END'
#!/bin/sh
[ "$1" = --version ] && echo "Cuda compilation tools, release $RELEASE, V$RELEASE.1" || printf 'compute_%s\n' $KNOWN
END
printf '#!/bin/sh\nprintf "%%s\\n" $GPUS\n' >"$work/nvidia-smi"
chmod +x "$work"/*
cat >"$work/choose.cmake" <<END
cmake_minimum_required(VERSION 3.22)
include($2/cmake/Cuda.cmake)
if(NOT ONEFOLD_CUDA)
  onefold_choose_architectures(nvcc)
  message("<\${ONEFOLD_CUDA_ARCHITECTURES}>")
endif()
END

# Usage: expect TEXT RELEASE KNOWN GPUS CMAKE_OPTION...
expect() {
  said=$(env -u CUDAARCHS -u CUDACXX PATH="$work:$PATH" RELEASE="$2" KNOWN="$3" GPUS="$4" \
    "$cmake" "${@:5}" -P "$work/choose.cmake" 2>&1) || said="failed: $said"
  [[ $said == $1 ]] || { echo "expected $1 for $*, and got $said" && exit 1; }
}

native=-DCMAKE_CUDA_ARCHITECTURES=native old="50 70 75 80 86 90" new="75 80 86 90 100 120 103"
expect "onefold: building for the CPU alone: *12.0 or later*11.5" 11.5 "$old" 8.6 -DONEFOLD_CUDA=AUTO $native
expect "onefold: building for the CPU alone: *7.5 or later" 12.0 "$old" "6.1 7.0" -DONEFOLD_CUDA=AUTO $native
expect "onefold: building for the CPU alone: *7.5 or later" 12.0 "$old" "Failed 535.1x" -DONEFOLD_CUDA=AUTO $native
expect "failed: *11.5*" 11.5 "$old" 8.6 -DONEFOLD_CUDA=ON
expect "<86>" 12.0 "$old" "6.1 8.6 8.6" $native
expect "<90>" 12.0 "$old" 12.0 $native
expect "<103;120>" 13.0 "$new" "10.3 12.1" $native
expect "<75-real;80-real;90>" 12.0 "$old" ""
expect "<75-real;80-real;90-real;100;120-real>" 13.0 "$new" ""
expect "<89-real>" 13.0 "$new" 9.0 -DCMAKE_CUDA_ARCHITECTURES=89-real
expect "<86>" 12.0 "$old" 8.6 -DSKBUILD=2
expect "<75-real;80-real;90>" 12.0 "$old" "" -DSKBUILD=2
expect "<75-real;80-real;90>" 12.0 "$old" 8.6 -DSKBUILD=2 -DCMAKE_CUDA_ARCHITECTURES=all-major
