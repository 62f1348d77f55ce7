// Each metric's Formula, and the list of them all.
#pragma once

#include "onefold/detail/powers.hpp"
#include "onefold/point.hpp"
#include "pairs/metrics/angles.hpp"
#include "pairs/metrics/formula.hpp"
#include "pairs/metrics/periodic.hpp"
#include "pairs/packing.hpp"

namespace onefold::detail {

template <class L, bool kRoot>
struct SquaredDifferences : SquaresBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, Real& sum, int, int, Real a, Real b) {
    sum = L::fma(a - b, a - b, sum);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>& parameters, Real sum) {
    return kRoot ? SquaresBase<L>::root_if_in_range(sum)
                 : SquaresBase<L>::if_in_range(sum, sum * parameters.factor);
  }
  ONEFOLD_INLINE static Real difference(const MetricParameters<R>&, int, Real a, Real b) { return a - b; }

  ONEFOLD_INLINE static Real unscaled(const MetricParameters<R>& parameters, Real sum, Real back) {
    return SquaresBase<L>::from_scaled(sum, back, kRoot, parameters.factor);
  }

  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const MetricParameters<R>& parameters, Coordinates a, Coordinates b) {
    return SquaresBase<L>::rescaled(a.size(), [&](int k) { return a[k] - b[k]; }, kRoot, parameters.factor);
  }
};

template <class L>
using Euclidean = SquaredDifferences<L, true>;

// Also cosine and correlation, whose points are normalised when they are packed.
template <class L>
using SquaredEuclidean = SquaredDifferences<L, false>;

template <class L>
struct Cityblock : FormulaBase<L> {
  using Real = typename L::Real;

  ONEFOLD_INLINE static void step(const MetricParameters<typename L::Scalar>&, Real& sum, int, int, Real a,
                                  Real b) {
    sum += L::abs(a - b);
  }
};

template <class L>
struct Chebyshev : FormulaBase<L> {
  using Real = typename L::Real;

  // Compared as bits, where a NaN is the greatest.
  ONEFOLD_INLINE static void step(const MetricParameters<typename L::Scalar>&, Real& most, int, int, Real a,
                                  Real b) {
    const auto difference = bit_cast<typename L::Bits>(a - b) & (FloatLayout<typename L::Scalar>::kSign - 1);
    const auto before = bit_cast<typename L::Bits>(most);
    most = bit_cast<Real>(difference > before ? difference : before);
  }
};

// m (sum of (|d| / m)^p)^(1/p), where m is the largest |d|. The quotient is taken between logarithms, since
// with a small p even one that underflows counts.
template <class L>
struct Minkowski : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  using P = Powers<L>;
  static constexpr int kPasses = 2;
  static constexpr bool kHeavy = true;

  struct State {
    Real most;
    Real most_log;  // of its mantissa
    Real sum;
  };

  ONEFOLD_INLINE static void step(const MetricParameters<R>& parameters, State& state, int pass, int k,
                                  Real a, Real b) {
    if (pass == 0) return Chebyshev<L>::step(parameters, state.most, pass, k, a, b);
    const auto most = P::split(state.most);
    if (k == 0) state.most_log = P::log2(most.mantissa);
    const Real difference = L::abs(a - b);
    const auto part = P::split(difference);
    const Real log = (part.exponent - most.exponent) + (P::log2(part.mantissa) - state.most_log);
    const Real term = P::exp2(parameters.p * (log < 0 ? log : L::all(0)));
    state.sum += difference > 0 ? term : L::all(0);
  }

  ONEFOLD_INLINE static Real finish(const MetricParameters<R>& parameters, const State& state) {
    const auto most = P::split(state.most);
    const auto sum = P::split(state.sum);
    const Real root =
        P::exp2((sum.exponent + P::log2(sum.mantissa)) * parameters.inverse_p, most.mantissa, most.exponent);
    const auto positive = state.most > 0;
    const auto finite = state.most < infinity<R>();
    return (positive & finite) ? root : state.most;
  }
};

template <class L>
struct Hamming : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, Real& differing, int, int, Real a, Real b) {
    differing += a != b ? L::all(1) : L::all(0);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>& parameters, Real differing) {
    return differing / parameters.dimensions;
  }
};

// Of points packed as 0 and 1.
template <class L>
struct Jaccard : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  struct State {
    Real differing;
    Real both;
  };

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, State& state, int, int, Real a, Real b) {
    state.differing += L::abs(a - b);
    state.both += a * b;
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>&, const State& state) {
    return state.differing > 0 ? state.differing / (state.differing + state.both) : L::all(0);
  }
};

// Where |a| + |b| overflows, both are halved.
template <class L>
struct Canberra : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, Real& sum, int, int, Real a, Real b) {
    const Real scale = L::abs(a) + L::abs(b) < infinity<R>() ? L::all(1) : L::all(0.5);
    const Real size = L::abs(a * scale) + L::abs(b * scale);
    sum += size == 0 ? L::all(0) : L::abs((a * scale) - (b * scale)) / size;
  }
};

template <class L>
struct BrayCurtis : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  struct State {
    Real differences;
    Real sums;
  };

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, State& state, int, int, Real a, Real b) {
    state.differences += L::abs(a - b);
    state.sums += L::abs(a + b);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>&, const State& state) {
    const auto finite = (state.differences < infinity<R>()) & (state.sums < infinity<R>());
    return finite ? (state.differences > 0 ? state.differences / state.sums : L::all(0))
                  : L::all(quiet_nan<R>());
  }

  // The scale leaves room for the most coordinates that a point may have.
  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const MetricParameters<R>& parameters, Coordinates a, Coordinates b) {
    State state{};
    for (int k = 0; k < a.size(); ++k) step(parameters, state, 0, k, a[k] * R{0x1p-27}, b[k] * R{0x1p-27});
    return finish(parameters, state);
  }
};

// Times `factor`, which a search sets to -1 so that the greatest is the nearest. Adding 0 turns -0 into 0.
template <class L>
struct DotProduct : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr int kRescale = sizeof(R) == 4 ? 80 : 540;  // so that no sum of products overflows

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, Real& sum, int, int, Real a, Real b) {
    sum = L::fma(a, b, sum);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>& parameters, Real sum) {
    return L::abs(sum) < infinity<R>() ? (sum * parameters.factor) + R{0} : L::all(quiet_nan<R>());
  }
  template <class Coordinates>
  ONEFOLD_INLINE static Real careful(const MetricParameters<R>& parameters, Coordinates a, Coordinates b) {
    const R down = power_of_two<R>(-kRescale);
    const R up = power_of_two<R>(kRescale);
    Real sum = {};
    for (int k = 0; k < a.size(); ++k) sum = L::fma(a[k] * down, b[k] * down, sum);
    return L::abs(sum) >= 0 ? (sum * up * up * parameters.factor) + R{0} : L::all(quiet_nan<R>());
  }
};

// The angle between unit vectors. |a - b| and |a + b| are twice the sine and the cosine of half of it, and
// the lesser is measured, so that points nearly opposite are as accurate as near ones.
template <class L>
struct Haversine : FormulaBase<L> {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  static constexpr bool kHasFloat32 = false;

  struct State {
    Real apart;
    Real together;
  };

  ONEFOLD_INLINE static void step(const MetricParameters<R>&, State& state, int, int, Real a, Real b) {
    state.apart = L::fma(a - b, a - b, state.apart);
    state.together = L::fma(a + b, a + b, state.together);
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<R>&, const State& state) {
    const Real apart = L::sqrt(state.apart);
    const Real together = L::sqrt(state.together);
    const auto acute = apart <= together;
    const Real tangent_of_quarter = (acute ? apart : together) / (2 + (acute ? together : apart));
    const Real angle = 4 * Angles<L>::atan_near_zero(tangent_of_quarter);
    return acute ? angle : (2 * kHalfPi) - angle;
  }
};

ONEFOLD_INLINE int set_bits(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

// A coordinate is no number, but 64 bits of a point. The first has the count of all that are set, in its
// upper half. So one word of state holds both points' counts, and below them that of the bits which they
// share.
template <class L>
struct Tanimoto : FormulaBase<L> {
  using Real = typename L::Real;
  using Bits = typename L::Bits;
  using State = Bits;
  static constexpr bool kHasFloat32 = false;

  ONEFOLD_INLINE static void step(const MetricParameters<double>&, Bits& state, int, int k, Real a, Real b) {
    const Bits shared = bit_cast<Bits>(a) & bit_cast<Bits>(b);
    if (k == 0) {
      state = bit_cast<Bits>(a) + bit_cast<Bits>(b);
    } else if constexpr (std::is_integral_v<Bits>) {
      state += set_bits(shared);
    } else {
      state += L::popcount(shared);
    }
  }
  ONEFOLD_INLINE static Real finish(const MetricParameters<double>&, Bits state) {
    const Real both = whole(state & UINT32_MAX);
    const Real either = whole(state >> 32) - both;
    return either > both ? (either - both) / either : L::all(0);
  }

 private:
  ONEFOLD_INLINE static Real whole(Bits count) {
    return bit_cast<Real>(count | bit_cast<uint64_t>(0x1p52)) - 0x1p52;
  }
};

enum class FormulaId : uint8_t {
  euclidean,
  squared,
  cityblock,
  chebyshev,
  minkowski,
  hamming,
  jaccard,
  orthorhombic,
  triclinic,
  canberra,
  braycurtis,
  dot,
  haversine,
  tanimoto
};

struct NamedMetric {
  const char* name;
  FormulaId formula;  // unless a box or p chooses another
  Preparation preparation = Preparation::none;
};

// In the order of MetricKind.
inline constexpr NamedMetric kMetrics[] = {
    {"euclidean", FormulaId::euclidean},
    {"sqeuclidean", FormulaId::squared},
    {"cityblock", FormulaId::cityblock},
    {"chebyshev", FormulaId::chebyshev},
    {"minkowski", FormulaId::minkowski},
    {"cosine", FormulaId::squared, Preparation::unit_length},
    {"correlation", FormulaId::squared, Preparation::centred_unit_length},
    {"hamming", FormulaId::hamming},
    {"jaccard", FormulaId::jaccard, Preparation::booleans},
    {"canberra", FormulaId::canberra},
    {"braycurtis", FormulaId::braycurtis},
    {"dot", FormulaId::dot},
    {"haversine", FormulaId::haversine, Preparation::unit_vectors},
    {"tanimoto", FormulaId::tanimoto, Preparation::bit_words},
};

// Calls `function.operator()<Formula>()`, which may be for the host or for the device alone.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Function>
ONEFOLD_INLINE decltype(auto) visit(FormulaId id, Function&& function) {
  switch (id) {
    case FormulaId::euclidean: return function.template operator()<Euclidean>();
    case FormulaId::squared: return function.template operator()<SquaredEuclidean>();
    case FormulaId::cityblock: return function.template operator()<Cityblock>();
    case FormulaId::chebyshev: return function.template operator()<Chebyshev>();
    case FormulaId::minkowski: return function.template operator()<Minkowski>();
    case FormulaId::hamming: return function.template operator()<Hamming>();
    case FormulaId::jaccard: return function.template operator()<Jaccard>();
    case FormulaId::orthorhombic: return function.template operator()<Orthorhombic>();
    case FormulaId::canberra: return function.template operator()<Canberra>();
    case FormulaId::braycurtis: return function.template operator()<BrayCurtis>();
    case FormulaId::dot: return function.template operator()<DotProduct>();
    case FormulaId::haversine: return function.template operator()<Haversine>();
    case FormulaId::tanimoto: return function.template operator()<Tanimoto>();
    default: return function.template operator()<Triclinic>();
  }
}

// One pair, start to finish.
template <template <class> class Formula, class R>
ONEFOLD_INLINE R distance(const MetricParameters<R>& parameters, Point<R> a, Point<R> b) {
  using F = Formula<ScalarLanes<R>>;
  typename F::State state{};
  for (int pass = 0; pass < F::kPasses; ++pass) {
    for (int k = 0; k < a.size(); ++k) F::step(parameters, state, pass, k, a[k], b[k]);
  }
  const R quick = F::finish(parameters, state);
  return is_nan(quick) ? F::careful(parameters, a, b) : quick;
}

}  // namespace onefold::detail
