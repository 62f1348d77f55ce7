#!/usr/bin/env bash
# Usage: old_standard.sh COMPILER INCLUDE_DIR
# Under C++17, each public header either compiles or has as its first error that C++20 is needed.
set -u
status=0
for header in "$2"/onefold/*.hpp; do
  [[ $header = */mpi.hpp ]] && continue # its example is built as C++17
  said=$("$1" -std=c++17 -fsyntax-only -Wfatal-errors -I"$2" -x c++ - <<<"#include \"$header\"" 2>&1) && continue
  first=$(grep -m1 error <<<"$said")
  [[ $first = *"needs C++20"* && $header != */accumulator.hpp ]] || { echo "$header: $first" && status=1; }
done
exit $status
