// NumPy's rule for the type that two element types have in common.
#pragma once

#include <initializer_list>

#include "onefold/exact/float.hpp"

namespace onefold::detail {

// The bits of a significand, or of a magnitude.
inline int precision_of(DType type) {
  if (is_float(type)) return format_of(type).fraction_bits + 1;
  return type == DType::boolean ? 1 : (8 * size_of(type)) - (is_signed_integer(type) ? 1 : 0);
}

inline bool holds_all_of(DType wide, DType narrow) {
  if (precision_of(wide) < precision_of(narrow)) return false;
  if (is_float(narrow)) return is_float(wide) && format_of(wide).bias() >= format_of(narrow).bias();
  return !is_signed_integer(narrow) || is_signed_integer(wide) || is_float(wide);
}

// The smallest type that holds both, or else float64.
inline DType promoted(DType a, DType b) {
  using enum DType;
  for (const DType type :
       {boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, bfloat16, float32}) {
    if (holds_all_of(type, a) && holds_all_of(type, b)) return type;
  }
  return float64;
}

// An extreme of a Summary in such a type. Throws DTypeError if it is so large that the type rounds some of
// the integers before it.
uint64_t promoted_bits(DType from, uint64_t bits, DType to);

}  // namespace onefold::detail
