// The bound by which a float16 matrix product rules out pairs.
//
// Points are taken from a centre and scaled by a power of two, in float64; by `dot` the rows keep their
// origin. A row a is then kept as a float32 length m >= |a|, and the direction a / m times 2^14 in float16; a
// column b likewise, with the length n. So no value overflows float16, and an outlier costs the other points
// no bits.
//
// Rounding moves a direction by under 2^-11 + 2^-19, with the float16 subnormals set to zero here. Of the
// sum, PTX promises only single precision, in any order and with any rounding. So each of the D terms is
// allowed an error of 2^-22 of the sum of their sizes, which is twice what truncation costs. With
//
//   h = 1.01 2^-10 + 1.05 D 2^-22,
//
// the tensor cores' c is within h of a.b / mn, with 2^-18 to spare for the float32 steps below.
//
// A row's base is its d^2 from the centre, or for `dot` minus their product. A pair's measure is what the
// column adds to that: |b|^2 - 2 a.b over 2m, or for `dot` -a.b over m. It grows as lengths do, and not as
// their squares, so float32 spans points that are 2^200 apart in size. It lies between
//
//   n (n (1 - 2^-19) / 2m - h - c)   and   n (n (1 + 2^-19) / 2m + h - c),
//
// without the first terms for `dot`, and to within kFloor, which covers underflow and the least length. The
// doubt in d^2 is thus 2h |a| |b|.
//
// A point that is too long has an infinite length. Such a column is past any finite limit of a row that is in
// range. By `dot`, or in a row that is too long, a measure is NaN, and the pair is in doubt.
//
// Only the centre itself has the length 0, so its copies are known to be at no distance from each other.
//
// A column's unit vector may be estimated, with its squares summed in any order. That moves it by less than
// looseness_of(), which is within what the bounds spare if it is under 2^-24 of the column's length. A column
// that lies nearer to the centre, or whose squares are out of range, gets NaN as its length, and is in doubt.
#pragma once

#include "cuda/pairs/product/steps.hpp"
#include "pairs/scaled_distances.hpp"

namespace onefold::cuda {

inline constexpr float kDirectionScale = 0x1p14F;
inline constexpr float kLeastLength = 0x1p-100F;

// Far above the relative error of a float64 sum over the coordinates, with the centring and a few steps more.
__device__ inline double looseness_of(int dimensions) { return (dimensions + 16.0) * 0x1p-51; }

// Of a point whose float64 square is given.
__device__ inline float length_above(double square) {
  const float length = __double2float_ru(sqrt(square) * (1 + 0x1p-30));
  return length < 0x1p120F ? fmaxf(length, kLeastLength) : infinity<float>();
}

// Of a column whose unit vector is estimated from that sum of squares.
__device__ inline float length_if_estimated(float length, double squares, double scale, int dimensions) {
  const bool is_good = squares > 0x1p-900 && squares < 0x1p900 && is_finite(length) &&
                       length > 0x1p24 * looseness_of(dimensions) * scale;
  return is_good ? length : quiet_nan<float>();
}

// The bounds on the measures of one row's pairs, from a column's length and their product.
class RowMeasures {
 public:
  __device__ RowMeasures(float weight, int dimensions)
      : low_weight_(weight * (1 - 0x1p-19F)),
        high_weight_(weight * (1 + 0x1p-19F)),
        margin_(dimensions > 1 << 16 ? 4 : 0x1.03p-10F + (0x1.0dp-22F * static_cast<float>(dimensions))) {}

  __device__ float low(float length, float product) const {
    return length * fmaf(product, kUnit, fmaf(length, low_weight_, -margin_));
  }

  __device__ float high(float length, float product) const {
    return length * fmaf(product, kUnit, fmaf(length, high_weight_, margin_));
  }

 private:
  static constexpr float kUnit = -1 / (kDirectionScale * kDirectionScale);

  float low_weight_;
  float high_weight_;
  float margin_;  // h
};

// Between one row's measures and distances.
class RowScale {
 public:
  __device__ RowScale(const Product& product, int64_t position)
      : distances_(product.metric, *product.rounded_rows.scale, looseness_of(product.rows.dimensions)),
        length_(product.rounded_rows.lengths[position]),
        base_(product.rounded_rows.bases[position]) {}

  __device__ RowLimits limits(double radius, uint32_t index) const {
    const float far = infinity<float>();
    if (length_ > 0x1p110 || !is_finite(base_.high)) return {quiet_nan<float>(), far, -far, index};
    const double outer = ((distances_.outer(radius) - base_.low) / unit()) + kFloor;
    double inner = ((distances_.inner(radius) - base_.high) / unit()) - kFloor;
    if (length_ == 0 && distances_.is_centred() && radius >= 0) inner = greater(inner, 0.0);
    return {distances_.is_centred() ? static_cast<float>(1 / unit()) : 0,
            outer > kMostLimit ? far : __double2float_ru(outer), __double2float_rd(lesser(inner, kMostLimit)),
            index};
  }

  __device__ bool may_be_the_row(float low) const {
    return distances_.is_centred() && low <= limits(0, 0).outer;
  }

  // No less than the distance of a pair that has this high measure.
  __device__ double radius_above(float high) const {
    return distances_.radius_above(base_.high + ((high + kFloor) * unit()));
  }

 private:
  static constexpr double kFloor = 0x1p-98;
  static constexpr double kMostLimit = 0x1p126;  // below any measure that overflows

  __device__ double unit() const {
    return (distances_.is_centred() ? 2.0 : 1.0) * fmaxf(length_, kLeastLength);
  }

  ScaledDistances distances_;
  float length_;
  RowBase base_;
};

}  // namespace onefold::cuda
