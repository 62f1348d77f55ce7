// What a distance is: one sequence of IEEE operations, for scalars and vectors on host and device.
//
// A Formula folds the coordinates of a pair into a State, which starts at zero, in kPasses passes:
//   step(parameters, state, pass, k, a, b)   takes coordinate k of both points
//   finish(parameters, state)                the distance, or a NaN for a pair that needs care
//   careful(parameters, a, b)                the distance of such a pair; a and b act as Points
#pragma once

#include "onefold/exact/lanes.hpp"

namespace onefold::detail {

inline constexpr int kMostBoxDimensions = 16;
inline constexpr int kImageCount = 13;  // the 26 neighbouring cells, up to sign

template <class R>
struct MetricParameters {
  R dimensions;
  R factor;  // of a sum of squares
  R p;
  R inverse_p;
  R lengths[kMostBoxDimensions];
  R inverse_lengths[kMostBoxDimensions];
  R basis[3][3];       // reduced lattice vectors, one a row
  R reciprocal[3][3];  // row k dotted with a vector gives its k-th fractional coordinate
  R images[kImageCount][3];
  R inner_square;  // a vector whose square is no more is its own shortest image
};

// What most formulas share.
template <class L>
struct FormulaBase {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  using Parameters = MetricParameters<R>;
  using State = Real;
  static constexpr int kPasses = 1;
  static constexpr bool kHeavy = false;  // so much work a pair that a large register tile gains nothing
  static constexpr bool kHasFloat32 = true;

  ONEFOLD_INLINE static Real finish(const Parameters& /*parameters*/, Real state) { return state; }
  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const Parameters& /*parameters*/, Coordinates /*a*/, Coordinates /*b*/) {
    return L::all(quiet_nan<R>());
  }
};

// A sum of squares that overflowed, or that may have lost terms to underflow, is redone with the
// differences scaled by a power of two. A formula that has difference(parameters, k, a, b) and
// unscaled(parameters, sum, back) lets the CPU redo a whole tile at once.
template <class L>
struct SquaresBase : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr int kLeastInRange = sizeof(R) == 4 ? -100 : -960;
  static constexpr int kRescale = sizeof(R) == 4 ? 100 : 600;

  ONEFOLD_INLINE static Real if_in_range(Real squares, Real result) {
    const auto large_enough = squares >= power_of_two<R>(kLeastInRange);
    const auto finite = squares < infinity<R>();
    return (large_enough & finite) ? result : L::all(quiet_nan<R>());
  }

  ONEFOLD_INLINE static Real root_if_in_range(Real squares) {
    return if_in_range(squares, unchecked_root(squares));
  }

  // Right only for squares that if_in_range() lets through.
  ONEFOLD_INLINE static Real unchecked_root(Real squares) {
#ifdef __CUDA_ARCH__
    // sqrt's own steps for that range, without its branch for the rest, which would keep a tile's
    // roots from overlapping. Tests compare the two for every float, and for doubles beside a tie.
    if constexpr (sizeof(R) == 4) {
      float inverse;
      asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(squares));
      const float root = squares * inverse;
      return L::fma(L::fma(-root, root, squares), inverse * 0.5F, root);
    } else {
      double rough;
      asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(squares));
      rough =
          __hiloint2double(__double2hiint(rough), static_cast<int>(__double2hiint(squares) + 0xfcb00000U));
      const double error = L::fma(-(rough * rough), squares, 1);
      const double inverse = L::fma(L::fma(error, 0.375, 0.5), rough * error, rough);
      const double root = squares * inverse;
      return L::fma(L::fma(-root, root, squares), inverse * 0.5, root);
    }
#else
    return L::sqrt(squares);
#endif
  }

  // The root, or else `factor` times the sum, of the squares of `difference(k)`.
  template <class Difference>
  ONEFOLD_INLINE static Real rescaled(int count, Difference difference, bool root, R factor = 1) {
    // Four at a time, so that their loads overlap.
    auto large = Real{} != 0;
    auto apart = large;
    for (int first = 0; first < count && L::any(!large); first += 4) {
      ONEFOLD_UNROLL
      for (int k = first; k < first + 4; ++k) {
        const Real size = L::abs(difference(lesser(k, count - 1)));
        large |= size > 1;
        apart |= size != 0;
      }
    }
    if (!L::any(apart)) return Real{};  // duplicate points are the usual case here
    const Real scale = scale_for(large);
    Real sum = {};
    for (int k = 0; k < count; ++k) sum = L::fma(difference(k) * scale, difference(k) * scale, sum);
    return scaled_back(sum, large, root, factor);
  }

  // The first and the last step of rescaled(). `large` holds where some difference is above 1.
  template <class Mask>
  ONEFOLD_INLINE static Real scale_for(Mask large) {
    return large ? L::all(power_of_two<R>(-kRescale)) : L::all(power_of_two<R>(kRescale));
  }
  template <class Mask>
  ONEFOLD_INLINE static Real scaled_back(Real sum, Mask large, bool root, R factor) {
    const Real result = from_scaled(sum, scale_for(!large), root, factor);
    return sum >= 0 ? result : L::all(quiet_nan<R>());
  }

  // From the sum of the squares of differences that were divided by `back`.
  ONEFOLD_INLINE static Real from_scaled(Real sum, Real back, bool root, R factor) {
    return root ? L::sqrt(sum) * back : sum * factor * back * back;
  }
};

}  // namespace onefold::detail
