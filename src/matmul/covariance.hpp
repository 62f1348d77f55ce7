// Covariances and correlations as formulas over sums. With weights w = f a, of frequencies and reliabilities,
// they are the same for x less any constant. So the estimates take each line about a centre, as it is read.
#pragma once

#include "matmul/bounds.hpp"
#include "matmul/job.hpp"
#include "matmul/product_sum.hpp"

namespace onefold::detail {

// W times the sum of w (x - mean x) (y - mean y), from W and the sums of w x y, w x and w y.
template <class N>
ONEFOLD_INLINE constexpr N scatter_of(const N& weight, const N& products, const N& x, const N& y) {
  return (weight * products) - (x * y);
}

// A covariance is the scatter over this. `reliability` is the sum of w a.
template <class N>
ONEFOLD_INLINE constexpr N divisor_of(const N& weight, const N& reliability, const N& ddof) {
  return positive((weight * weight) - (ddof * reliability));
}

template <class N>
ONEFOLD_INLINE constexpr auto correlation_of(const N& xy, const N& xx, const N& yy) {
  return with_sign_of(xy, root(ratio(xy * xy, xx * yy)));
}

// Any centre is right, and one near the mean keeps the bounds small. This is the element nearest to the mean
// of a sample, so that a constant becomes zeros; or 0, which rounds nothing, if that is near enough.
ONEFOLD_INLINE double centre_of(const Side& side, int64_t offset, int64_t depth) {
  const int64_t count = lesser<int64_t>(depth, 16);
  const auto sample = [&](int64_t k) { return side.value(offset + (k * (depth / count) * side.step)); };
  double mean = 0;
  for (int64_t k = 0; k < count; ++k) mean += sample(k) / static_cast<double>(count);
  double nearest = infinity<double>();
  double farthest = 0;
  for (int64_t k = 0; k < count; ++k) {
    const double element = sample(k);
    if (absolute(element - mean) < absolute(nearest - mean)) nearest = element;
    farthest = greater(farthest, absolute(element - mean));
  }
  return is_finite(nearest) && 2 * absolute(mean) > farthest ? nearest : 0;
}

template <class V>
ONEFOLD_INLINE Estimated<V> centred(V element, V centre) {
  return normalized(Estimated<V>{element, -centre});
}

template <class V>
ONEFOLD_INLINE Estimated<V> weighed(const Estimated<V>& element, V frequency, V reliability) {
  return normalized((Exactly<V>{frequency} * Exactly<V>{reliability}) * element);
}

// What the finish needs to know of a line.
template <class V>
struct Spread {
  Estimated<V> sum;
  Estimated<V> scatter;  // with itself
  Estimated<V> weight;
  Estimated<V> divisor;
  V spoilt;  // NaN if an element or a weight is not finite, and else 0
};

template <class V>
struct CentredSurvey {
  LineSurvey<V> multiplied;  // what the tiles multiply
  Estimated<V> sum;
  ProductSum<V> squares;
  Estimated<V> weight;
  Estimated<V> reliability;
  V spoilt = {};
  V bad_weights = {};

  // A long integer reads as an infinity, and is none.
  ONEFOLD_INLINE void add(const ProductJob& job, const Side& side, V x, V centre) {
    if (is_float(side.type)) spoilt += x * 0;
    const Estimated<V> element = centred(x, centre);
    multiplied.add(element);
    add_terms(job, element, element);
  }

  ONEFOLD_INLINE void add_weighted(const ProductJob& job, bool of_columns, V x, V centre, V f, V a) {
    if (is_float(job.side(of_columns).type)) spoilt += x * 0;
    if (is_float(job.frequencies.type)) spoilt += f * 0;
    if (is_float(job.reliabilities.type)) spoilt += a * 0;
    bad_weights = f < 0 || f != LanesOf<V>::rint(f) || a < 0 ? LanesOf<V>::all(1) : bad_weights;
    const Estimated<V> w = Exactly<V>{f} * Exactly<V>{a};
    weight.merge(w);
    reliability.merge(w * Exactly<V>{a});
    const Estimated<V> element = centred(x, centre);
    const Estimated<V> heavy = weighed(element, f, a);
    of_columns ? multiplied.add(heavy) : multiplied.add(element);
    add_terms(job, element, heavy);
  }

  ONEFOLD_INLINE void merge(const CentredSurvey& other) {
    multiplied.merge(other.multiplied);
    sum.merge(other.sum);
    squares.merge(other.squares);
    weight.merge(other.weight);
    reliability.merge(other.reliability);
    spoilt += other.spoilt;
    bad_weights += other.bad_weights;
  }

  ONEFOLD_INLINE Spread<V> spread(const ProductJob& job) const {
    Estimate total = weight;
    Estimate reliable = reliability;
    if (!job.is_weighted()) total = reliable = {static_cast<double>(job.depth)};
    const Halves ddof = halves_of(job.ddof);
    return {sum, scatter_of(total, squares.estimate(), sum, sum), total,
            divisor_of(total, reliable, Estimate{ddof.high, ddof.low}), spoilt};
  }

 private:
  ONEFOLD_INLINE void add_terms(const ProductJob& job, const Estimated<V>& element,
                                const Estimated<V>& heavy) {
    sum.merge(heavy);
    if (job.finish == Finish::correlation) squares.add_product(element, heavy);
  }
};

template <class V>
ONEFOLD_INLINE Quotient<V> finish_centred(Finish finish, const Estimated<V>& products, const Spread<V>& row,
                                          const Spread<V>& column) {
  const Estimated<V> scatter = scatter_of(row.weight, products, row.sum, column.sum);
  Quotient<V> result = finish == Finish::covariance ? ratio(scatter, row.divisor)
                                                    : correlation_of(scatter, row.scatter, column.scatter);
  result.undefined = result.undefined || row.spoilt + column.spoilt != 0;
  return result;
}

}  // namespace onefold::detail
