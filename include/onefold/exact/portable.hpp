// What lets one piece of arithmetic compile for the host and for the device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// accumulator.hpp, and all that it includes, also compiles as C++17.
#define ONEFOLD_HAS_CXX20 (__cplusplus >= 202002L)

#ifdef __CUDACC__
#define ONEFOLD_HD __host__ __device__
#else
#define ONEFOLD_HD
#endif

// ROLLED and COLD keep code that runs once a launch small: every kernel compiles its own copy.
#ifdef __CUDA_ARCH__
#define ONEFOLD_UNROLL _Pragma("unroll")
#define ONEFOLD_ROLLED _Pragma("unroll 1")
#define ONEFOLD_COLD __host__ __device__ __noinline__ inline
#else
#define ONEFOLD_UNROLL
#define ONEFOLD_ROLLED
#define ONEFOLD_COLD ONEFOLD_HD inline
#endif

// Always inlined: an out-of-line copy built for one instruction set must never serve another.
#define ONEFOLD_HOST_INLINE inline __attribute__((always_inline))
#define ONEFOLD_INLINE ONEFOLD_HD ONEFOLD_HOST_INLINE

namespace onefold::detail {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::size_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
__extension__ using int128 = __int128;
__extension__ using uint128 = unsigned __int128;

// The standard library's versions of these four are host-only under nvcc.
template <class To, class From>
ONEFOLD_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDA_ARCH__
  // A copy first, since nvcc's memcpy loads from memory byte by byte.
  std::conditional_t<std::is_array_v<From>, const From&, const From> source = from;
#else
  const From& source = from;
#endif
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &source, sizeof to);
  return to;
}

template <class T>
ONEFOLD_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
ONEFOLD_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// `value` is not zero.
ONEFOLD_INLINE int leading_zeros(uint64_t value) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(value));
#else
  return __builtin_clzll(value);
#endif
}

// Whether adding `part` to a word that had `before` wrapped it.
ONEFOLD_INLINE bool has_wrapped(int64_t before, int64_t part) {
  const auto after = static_cast<int64_t>(static_cast<uint64_t>(before) + static_cast<uint64_t>(part));
  return ((before ^ after) & (part ^ after)) < 0;
}

template <class T>
ONEFOLD_INLINE constexpr T divide_up(T count, T step) {
  return (count + step - 1) / step;
}

#ifdef __CUDACC__
// No flag flushes this conversion.
__device__ inline double widened_exactly(float value) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
}
#endif

}  // namespace onefold::detail
