// Searches in many dimensions: a float32 matrix product rules out most pairs, and only the rest get their
// float64 distance.
//
// The proof. A block of rows has a centre, which is one of them. Points are taken from it and scaled by a
// power of two, in float64; a and b are a row and a column after that, A = |a|^2, B = |b|^2 and u = 2^-24.
// Rounding them to float32 and summing D <= 2^16 products, fused or not, gives p = -2 a.b to within
//
//   1.004 (D + 2) u 2 |a| |b|  <=  1.004 (D + 2) u (A + B).
//
// Rounding A, B, the limit and the one sum below adds under 8u (A + B), and float64 far less. So with
// h = (1.1 D + 16) u, the square d^2 = A + B - 2 a.b lies between
//
//   p + (1 - h) B + (1 - h) A   and   p + (1 + h) B + (1 + h) A.
//
// Since B <= 2 (A + d^2), the doubt is small beside d^2 wherever the block is not much wider than d. That is
// why rows are sorted so that a tight cluster's lie together, and why no offset or outlier matters.
//
// For `dot` the centre is the origin, p = -a.b, and the doubt is h |a| |b|.
//
// A limit is loosened by 2^-20 of itself, for the rounding of a float64 distance, and by kFloor, for all that
// underflows in float32. A point whose square reaches kMostSquare might overflow, so all its pairs are in
// doubt.
#pragma once

#include "pairs/scaled_distances.hpp"

namespace onefold::detail {

class ProductFilter {
 public:
  static constexpr int kMostDimensions = 1 << 16;

  // A pair's measures are p + weight * low and p + weight * high, with its row's weight and its column's
  // ends.
  struct ColumnEnds {
    float low;
    float high;
  };

  // A pair is past the row's radius if its low measure is above `outer`, and within it if its high measure is
  // at most `inner`.
  struct RowLimits {
    float outer;
    float inner;
  };

  ONEFOLD_INLINE ProductFilter(const MetricPlan& metric, int dimensions, double scale)
      : distances_(metric, scale, 0x1p-20),
        margin_(((1.1 * dimensions) + 16) * 0x1p-24),
        most_square_(dimensions <= kMostDimensions ? kMostSquare : 0) {}

  ONEFOLD_INLINE bool is_centred() const { return distances_.is_centred(); }
  ONEFOLD_INLINE double scale() const { return distances_.scale(); }

  // What a row's coordinates are multiplied by, so that the product is p.
  ONEFOLD_INLINE float row_factor() const { return is_centred() ? -2 : -1; }

  // If not, the point's float32 coordinates must be zeros. `square` is its A or B, here and below.
  ONEFOLD_INLINE bool in_range(double square) const { return square < most_square_; }

  ONEFOLD_INLINE float row_weight(double square) const {
    return is_centred() || !in_range(square) ? 1 : static_cast<float>(__builtin_sqrt(square + kFloor));
  }

  ONEFOLD_INLINE ColumnEnds column_ends(double square) const {
    if (!in_range(square)) return {-infinity<float>(), infinity<float>()};
    const double middle = is_centred() ? square : 0;
    const double doubt = margin_ * (is_centred() ? square : __builtin_sqrt(square + kFloor));
    return {static_cast<float>(middle - doubt), static_cast<float>(middle + doubt)};
  }

  ONEFOLD_INLINE RowLimits row_limits(double square, double radius) const {
    if (!in_range(square)) return {infinity<float>(), -infinity<float>()};
    const double own = is_centred() ? square : 0;
    const double above = distances_.outer(radius) + kFloor - ((1 - margin_) * own);
    const double below = distances_.inner(radius) - kFloor - ((1 + margin_) * own);
    return {static_cast<float>(above), static_cast<float>(lesser<double>(below, FLT_MAX))};
  }

  // No less than the distance of a pair that has this high measure, if its row is in range.
  ONEFOLD_INLINE double radius_above(double square, float high) const {
    return distances_.radius_above(high + (is_centred() ? (1 + margin_) * square : 0) + kFloor);
  }

 private:
  static constexpr double kMostSquare = 0x1p100;
  static constexpr double kFloor = 0x1p-100;

  ScaledDistances distances_;
  double margin_;  // h
  double most_square_;
};

}  // namespace onefold::detail
