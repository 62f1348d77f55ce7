#include "cpu/isa.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <atomic>
#include <cstdlib>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::cpu {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"scalar", "avx2", "avx512"};

Isa supported(Isa target) {
  if (!is_supported(target))
    throw ArgumentError(
        detail::join("this CPU cannot run ", name_of(target), " code, or this build has none"));
  return target;
}

Isa default_target() {
  const char* setting = std::getenv("ONEFOLD_SIMD");
  if (setting != nullptr && *setting != '\0') {
    return supported(static_cast<Isa>(detail::choose_by_name(setting, kNames, "ONEFOLD_SIMD value")));
  }
  if (is_supported(Isa::avx512)) return Isa::avx512;
  return is_supported(Isa::avx2) ? Isa::avx2 : Isa::scalar;
}

std::atomic<Isa>& chosen() {
  static std::atomic<Isa> target = default_target();
  return target;
}

}  // namespace

// These features are the flags in cmake/Simd.cmake.
bool is_supported(Isa target) {
#ifdef ONEFOLD_WITHOUT_AVX2
  if (target == Isa::avx2) return false;
#elif defined(ONEFOLD_WITHOUT_AVX512)
  if (target == Isa::avx512) return false;
#endif
#ifdef __x86_64__
  __builtin_cpu_init();
  unsigned words[4] = {};
  __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]);  // older Clangs have no name for F16C
  const bool avx2 = (words[2] & bit_F16C) != 0 && __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (target == Isa::avx2) return avx2;
  if (target == Isa::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  }
#endif
  return target == Isa::scalar;
}

std::string_view name_of(Isa target) { return kNames.at(static_cast<std::size_t>(target)); }

Isa current_isa() { return chosen(); }

void use_isa(Isa target) { chosen() = supported(target); }

}  // namespace onefold::cpu
