// Keys that sort as the elements do: unsigned, and as wide as the element.
#pragma once

#include "onefold/exact/any_element.hpp"

namespace onefold::detail {

// The type as a few masks, so that a loop over a type that is known only at run time has no branch.
template <class Bits>
struct SortKeys {
  Bits top;
  Bits low_flip;  // of elements without the top bit, and of those with it
  Bits high_flip;
  Bits infinity;

  ONEFOLD_INLINE explicit SortKeys(DType type)
      : top(Bits{1} << ((8 * size_of(type)) - 1)),
        low_flip(is_float(type) || is_signed_integer(type) ? top : 0),
        high_flip(is_float(type) ? ones() : low_flip),
        infinity(is_float(type) ? static_cast<Bits>(format_of(type).infinity()) : top) {}

  ONEFOLD_INLINE Bits ones() const { return top | (top - 1); }
  ONEFOLD_INLINE Bits key(Bits bits) const { return bits ^ ((bits & top) != 0 ? high_flip : low_flip); }
  ONEFOLD_INLINE Bits bits(Bits key) const { return key ^ ((key & top) != 0 ? low_flip : high_flip); }
  ONEFOLD_INLINE bool is_nan(Bits bits) const { return (bits & (top - 1)) > infinity; }
};

ONEFOLD_INLINE uint64_t sort_key(DType type, uint64_t bits) { return SortKeys<uint64_t>(type).key(bits); }

ONEFOLD_INLINE uint64_t bits_of_sort_key(DType type, uint64_t key) {
  return SortKeys<uint64_t>(type).bits(key);
}

}  // namespace onefold::detail
