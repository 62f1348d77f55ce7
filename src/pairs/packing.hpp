// Inputs are converted once, in O(N D), so that pair kernels exist only for a few types and one layout.
#pragma once

#include "onefold/detail/pair_block.hpp"
#include "onefold/exact/lanes.hpp"

namespace onefold::detail {

// Groups of `width` points, each laid out [coordinate][point]. The last group is filled up with zeros.
struct Packed {
  void* data = nullptr;
  int64_t count = 0;
  int dimensions = 0;
  int log_width = 0;

  ONEFOLD_INLINE int width() const { return 1 << log_width; }
  ONEFOLD_INLINE int64_t padded_count() const { return divide_up<int64_t>(count, width()) << log_width; }

  // The first coordinate of a point; the others follow width() apart.
  template <class R>
  ONEFOLD_INLINE R* at(int64_t index) const {
    return static_cast<R*>(data) + (((index >> log_width) * dimensions) << log_width) +
           (index & (width() - 1));
  }

  template <class R>
  ONEFOLD_INLINE Point<R> point(int64_t index) const {
    return {at<R>(index), width(), dimensions};
  }
};

// The last two change a point's dimensions, so embed() does them before it is packed.
enum class Preparation : uint8_t {
  none,
  booleans,
  unit_length,
  centred_unit_length,
  unit_vectors,
  bit_words
};

template <class R>
ONEFOLD_HD R element_as(const Rows& rows, int64_t row, int coordinate) {
  const auto read = [&](auto element) {
    using T = decltype(element);
    return static_cast<R>(static_cast<Widened<T>>(rows.point<T>(row)[coordinate]));
  };
  switch (rows.type) {
    case DType::boolean: return read(BoolByte{});
    case DType::int8: return read(int8_t{});
    case DType::int16: return read(int16_t{});
    case DType::int32: return read(int32_t{});
    case DType::int64: return read(int64_t{});
    case DType::uint8: return read(uint8_t{});
    case DType::uint16: return read(uint16_t{});
    case DType::uint32: return read(uint32_t{});
    case DType::uint64: return read(uint64_t{});
    case DType::float16: return read(Float16{});
    case DType::bfloat16: return read(BFloat16{});
    case DType::float32: return read(float{});
    default: return read(double{});
  }
}

template <class R>
struct PlainDivisor {
  R value = 1;

  ONEFOLD_INLINE static PlainDivisor of(R value) { return {value}; }
  ONEFOLD_INLINE R quotient(R dividend) const { return dividend / value; }
};

// What `cosine` and `correlation` do to each coordinate of one point. A zero point becomes NaN. Any Divisor
// rounds as a division does.
template <class R, class Divisor = PlainDivisor<R>>
struct UnitLength {
  R scale = 1;
  R origin = 0;
  R mean = 0;
  Divisor most;
  Divisor norm;

  // `each(use)` calls `use(coordinate)` for all `size` of them, in order.
  template <class Each>
  ONEFOLD_INLINE static UnitLength of(R first, int size, Preparation preparation, Each each) {
    UnitLength unit;
    const auto largest = [&] {
      R most = 0;
      each([&](R value) { most = greater(most, ScalarLanes<R>::abs(unit.centred(value))); });
      return most;
    };
    // Taking off the first coordinate before the mean makes a constant point exactly zero. The power of two
    // keeps the sum clear of overflow and the mean of underflow.
    if (preparation == Preparation::centred_unit_length) {
      const R most = largest();
      unit.scale = power_of_two<R>(most > power_of_two<R>(60) ? -60 : (most < power_of_two<R>(-60) ? 80 : 0));
      unit.origin = first * unit.scale;
      R sum = 0;
      each([&](R value) { sum += unit.centred(value); });
      unit.mean = sum / static_cast<R>(size);
    }
    unit.most = Divisor::of(largest());
    R squares = 0;
    each([&](R value) {
      const R scaled = unit.most.quotient(unit.centred(value));
      squares = ScalarLanes<R>::fma(scaled, scaled, squares);
    });
    unit.norm = Divisor::of(ScalarLanes<R>::sqrt(squares));
    return unit;
  }

  ONEFOLD_INLINE R centred(R value) const { return (value * scale) - origin - mean; }
  ONEFOLD_INLINE R operator()(R value) const { return norm.quotient(most.quotient(centred(value))); }
};

// Writes row `row` as point `index`. A row past the end is padding.
template <class R>
ONEFOLD_HD void pack_point(const Rows& rows, int64_t row, Preparation preparation, const Packed& packed,
                           int64_t index) {
  R* const first = packed.at<R>(index);
  const int64_t stride = packed.width();
  const int size = packed.dimensions;
  const bool padding = row >= rows.count;
  for (int k = 0; k < size; ++k) {
    const R value = padding ? 0 : element_as<R>(rows, row, k);
    first[k * stride] = preparation == Preparation::booleans ? (value != 0 ? 1 : 0) : value;
  }
  if constexpr (Floating<R>) {
    if (padding || preparation < Preparation::unit_length) return;
    const auto each = [&](auto use) {
      for (int k = 0; k < size; ++k) use(first[k * stride]);
    };
    const auto unit = UnitLength<R>::of(*first, size, preparation, each);
    each([&](R& value) { value = unit(value); });
  }
}

}  // namespace onefold::detail
