// The range of some floats' magnitudes, from which every stage decides whether it can hold them exactly.
#pragma once

#include "onefold/exact/float.hpp"

namespace onefold::detail {

// The largest and the smallest magnitude other than 0, each as the 32 bits that follow the sign. Words is
// uint32_t or a vector of them; in a vector, only the upper of a double's two words means anything.
template <class Words>
struct Magnitudes {
  Words largest = {};
  Words smallest = ~Words{};  // of the magnitude less one, which sends 0 out of the way

  ONEFOLD_INLINE static constexpr Magnitudes any() { return {~Words{}, Words{}}; }

  // The bits of a float32 or a float64, or a vector of them.
  template <class Bits>
  ONEFOLD_INLINE void include_bits(Bits bits) {
    const Bits magnitude = bits + bits;
    if constexpr (sizeof(Bits) == sizeof(Words)) {
      merge({bit_cast<Words>(magnitude), bit_cast<Words>(magnitude - 1)});
    } else {
      merge({static_cast<Words>(magnitude >> 32), static_cast<Words>((magnitude - 1) >> 32)});
    }
  }

  template <OneOf<float, double> T>
  ONEFOLD_INLINE void include(T value) {
    include_bits(bit_cast<BitsOf<T>>(value));
  }

  ONEFOLD_INLINE void merge(const Magnitudes& other) {
    largest = largest > other.largest ? largest : other.largest;
    smallest = smallest < other.smallest ? smallest : other.smallest;
  }

  ONEFOLD_INLINE auto passes(const Magnitudes& limits) const {
    return (largest > limits.largest) | (smallest < limits.smallest);
  }

  template <class T>
  ONEFOLD_INLINE bool is_finite() const {
    return largest < (FloatLayout<T>::kInfinity << 1) >> (8 * sizeof(T) - 32);
  }

  // These two are for float32 values.
  ONEFOLD_INLINE Words largest_bits() const { return largest >> 1; }

  // Whether up to 2^log_count of them add exactly in a double: each is a multiple of the last place of the
  // smallest, so no partial sum needs more than 53 bits. Says nothing where a value is not finite, which the
  // sum shows.
  ONEFOLD_INLINE auto is_exact(int log_count) const {
    return largest - (smallest + 1) <= ((29U - log_count) << 24);
  }
};

using MagnitudeRange = Magnitudes<uint32_t>;

}  // namespace onefold::detail
