// The files in simd/ are compiled once for each instruction set; this picks among the copies.
#pragma once

#include <cstdint>
#include <string_view>

namespace onefold::cpu {

enum class Isa : std::uint8_t { scalar, avx2, avx512 };

// By this CPU and by this build.
bool is_supported(Isa target);
std::string_view name_of(Isa target);

// The widest that this CPU runs, unless ONEFOLD_SIMD or use_isa() says otherwise.
Isa current_isa();

// For tests and benchmarks. Throws ArgumentError if the CPU lacks it.
void use_isa(Isa target);

// Calls `function.operator()<Isa>()` for the current target.
template <class Function>
decltype(auto) dispatch(Function&& function) {
  switch (current_isa()) {
#if defined(__x86_64__) && !defined(ONEFOLD_WITHOUT_AVX512)
    case Isa::avx512: return function.template operator()<Isa::avx512>();
#endif
#if defined(__x86_64__) && !defined(ONEFOLD_WITHOUT_AVX2)
    case Isa::avx2: return function.template operator()<Isa::avx2>();
#endif
    default: return function.template operator()<Isa::scalar>();
  }
}

}  // namespace onefold::cpu
