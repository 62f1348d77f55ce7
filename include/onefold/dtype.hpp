// The element types, at compile time and at run time.
#pragma once

#include <string_view>
#include <type_traits>

#include "onefold/exact/portable.hpp"

#if ONEFOLD_HAS_CXX20
#include <concepts>
#endif

struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's name
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier): CUDA's name

namespace onefold {

/// IEEE binary16, held as its bits.
struct Float16 {
  std::uint16_t bits;

  ONEFOLD_INLINE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    // Masks instead of branches, so that loops over it vectorise.
    const std::int32_t magnitude = bits & 0x7fff;
    const std::int32_t rebias = (112 << 23) + (-std::int32_t{magnitude >= 0x7c00} & (112 << 23));
    const auto subnormal = detail::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::int32_t is_subnormal = -std::int32_t{magnitude < 0x400};
    const std::int32_t wide = (subnormal & is_subnormal) | (((magnitude << 13) + rebias) & ~is_subnormal);
    return detail::bit_cast<float>(static_cast<std::uint32_t>(wide) | ((bits & 0x8000U) << 16));
#endif
  }
};

/// The upper half of a float32, held as its bits.
struct BFloat16 {
  std::uint16_t bits;

  ONEFOLD_INLINE operator float() const { return detail::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// The numbers are part of the stored formats.
enum class DType : std::uint8_t {
  boolean = 0,
  int8 = 1,
  int16 = 2,
  int32 = 3,
  int64 = 4,
  uint8 = 5,
  uint16 = 6,
  uint32 = 7,
  uint64 = 8,
  float16 = 9,
  bfloat16 = 10,
  float32 = 11,
  float64 = 12,
};
inline constexpr int kDTypeCount = 13;

ONEFOLD_INLINE constexpr bool is_float(DType type) { return type >= DType::float16; }

ONEFOLD_INLINE constexpr bool is_signed_integer(DType type) {
  return type >= DType::int8 && type <= DType::int64;
}

/// Bytes in one element.
ONEFOLD_INLINE constexpr int size_of(DType type) {
  switch (type) {
    case DType::boolean:
    case DType::int8:
    case DType::uint8: return 1;
    case DType::int32:
    case DType::uint32:
    case DType::float32: return 4;
    case DType::int64:
    case DType::uint64:
    case DType::float64: return 8;
    default: return 2;
  }
}

/// NumPy's name for the type: "bool", "int8", ..., "float64".
std::string_view name_of(DType type);

/// The inverse of `name_of`, in any letter case. Throws ArgumentError, listing the names.
DType parse_dtype(std::string_view name);

namespace detail {

template <class T, class... Choices>
inline constexpr bool kIsOneOf = (std::is_same_v<T, Choices> || ...);

// GCC 12 for Arm defines __FLT16_MAX__ but has the type in C only.
template <class T>
inline constexpr bool kIsHalf = kIsOneOf<T, Float16, __half>
#if defined(__FLT16_MAX__) && !defined(__CUDACC__) && \
    (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
                                || std::is_same_v<T, _Float16>
#endif
    ;

template <class T>
inline constexpr bool kIsInteger = std::is_integral_v<T> && !kIsOneOf<std::remove_cv_t<T>, int128, uint128>;

template <class T>
inline constexpr bool kIsElement =
    kIsInteger<T> || kIsHalf<T> || kIsOneOf<T, BFloat16, __nv_bfloat16, float, double>;

}  // namespace detail

#if ONEFOLD_HAS_CXX20
namespace detail {

template <class T, class... Choices>
concept OneOf = kIsOneOf<T, Choices...>;

}  // namespace detail

/// bool, an integer of up to 64 bits, or a float of 16, 32 or 64 bits (CUDA's 16-bit types included).
template <class T>
concept Element = detail::kIsElement<T>;
#endif

template <class T>
inline constexpr DType dtype_of = [] {
  static_assert(detail::kIsElement<T>,
                "onefold takes bool, 8- to 64-bit integers, float16, bfloat16, float and double");
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    const int log_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::int8 : DType::uint8) + log_size);
  } else if constexpr (detail::kIsOneOf<T, float, double>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    return detail::kIsHalf<T> ? DType::float16 : DType::bfloat16;
  }
}();

}  // namespace onefold
