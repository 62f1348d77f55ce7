// The files in simd/ are compiled once for each instruction set; this picks among the copies.
#pragma once

#include <cstdint>
#include <string_view>

namespace onefold::cpu {

enum class Target : std::uint8_t { scalar, avx2, avx512 };

bool is_supported(Target target);
std::string_view name_of(Target target);

// The widest that this CPU runs, unless ONEFOLD_SIMD or use_target() says otherwise.
Target current_target();

// For tests and benchmarks. Throws ArgumentError if the CPU lacks it.
void use_target(Target target);

// Calls `function.operator()<Target>()` for the current target.
template <class Function>
decltype(auto) dispatch(Function&& function) {
  switch (current_target()) {
#ifdef __x86_64__
    case Target::avx512: return function.template operator()<Target::avx512>();
    case Target::avx2: return function.template operator()<Target::avx2>();
#endif
    default: return function.template operator()<Target::scalar>();
  }
}

}  // namespace onefold::cpu
