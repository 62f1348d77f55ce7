#!/usr/bin/env bash
# Usage: simd_symbols.sh NM OBJECT...
# Fails if a SIMD object holds a function that the linker could pick for callers on a lesser CPU.
set -euo pipefail
symbols=$("$1" --demangle --defined-only --extern-only "${@:2}")
grep -q 'Isa)[0-9]' <<<"$symbols"
! grep -E ' [TW] ' <<<"$symbols" | grep -vE 'Isa\)[0-9]|__clang_call_terminate'
