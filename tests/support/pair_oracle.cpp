#include "support/pair_oracle.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::vector;

uint64_t bits_at(const ArrayView& view, int64_t row, int64_t coordinate) {
  const int64_t place = (row * view.strides.front()) + (coordinate * view.strides.back());
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(view.data) + (place * size_of(view.type)), size_of(view.type));
  return view.type == DType::boolean && bits != 0 ? 1 : bits;
}

mpz_class integer_of(DType type, uint64_t bits) {
  const int width = 8 * size_of(type);
  const bool negative = is_signed_integer(type) && bits >> (width - 1) != 0;
  return mpz_class(bits) - (mpz_class(negative ? 1 : 0) << width);
}

template <class R>
vector<vector<R>> points_of(const ArrayView& view, bool as_bits = false) {
  vector<vector<R>> points(view.shape[0]);
  for (int64_t row = 0; row < view.shape[0]; ++row) {
    for (int64_t k = 0; k < (view.shape.size() == 2 ? view.shape[1] : 1); ++k) {
      const uint64_t bits = bits_at(view, row, k);
      if (as_bits) {
        for (int bit = 0; bit < 8 * size_of(view.type); ++bit) points[row].push_back((bits >> bit) & 1);
      } else {
        points[row].push_back(is_float(view.type) ? value_of(view.type, bits)
                                                  : integer_of(view.type, bits).get_d());
      }
    }
  }
  return points;
}

// The bits of the nearest value of a float type, or of its positive quiet NaN.
uint64_t nearest(DType type, double value) {
  const auto [fraction_bits, top_field, sign] = layout_of(type);
  const uint64_t infinity = static_cast<uint64_t>(top_field) << fraction_bits;
  if (std::isnan(value)) return infinity | (uint64_t{1} << (fraction_bits - 1));
  uint64_t magnitude = infinity;
  if (std::isfinite(value)) {
    const int least = 1 - (top_field / 2);
    const int exponent = value == 0 ? least : std::max(std::ilogb(value), least);
    const auto units =
        static_cast<uint64_t>(std::rint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    magnitude = std::min((static_cast<uint64_t>(exponent - least) << fraction_bits) + units, infinity);
  }
  return magnitude | (std::signbit(value) ? sign : 0);
}

template <class R>
class Distances {
  using Coordinates = vector<R>;
  static constexpr bool kSingle = sizeof(R) == 4;

 public:
  explicit Distances(Metric metric) : metric_(std::move(metric)) {}

  void prepare(Coordinates& x) const {
    if (metric_.kind == MetricKind::haversine) x = {cos(x[0]) * cos(x[1]), cos(x[0]) * sin(x[1]), sin(x[0])};
    if (metric_.kind == MetricKind::correlation) centre(x);
    if (metric_.kind != MetricKind::correlation && metric_.kind != MetricKind::cosine) return;
    const R most = largest(x);
    for (R& value : x) value /= most;
    const R norm = std::sqrt(squares(x, 0));
    for (R& value : x) value /= norm;
  }

  R operator()(const Coordinates& a, const Coordinates& b) const {
    Coordinates d(a.size());
    R differing = 0;
    R one_set = 0;
    R either_set = 0;
    for (std::size_t k = 0; k < d.size(); ++k) {
      d[k] = a[k] - b[k];
      if (metric_.box.dimensions() > 0) {
        const auto length = static_cast<R>(metric_.box.vectors()[k][k]);
        d[k] = std::fma(-std::rint(d[k] * (1 / length)), length, d[k]);
      }
      differing += a[k] != b[k];
      one_set += (a[k] != 0) != (b[k] != 0);
      either_set += a[k] != 0 || b[k] != 0;
    }
    switch (metric_.kind) {
      case MetricKind::euclidean: return of_order(2, d);
      case MetricKind::cityblock: return of_order(1, d);
      case MetricKind::chebyshev: return largest(d);
      case MetricKind::minkowski: return of_order(metric_.p, d);
      case MetricKind::hamming: return differing / static_cast<R>(d.size());
      case MetricKind::jaccard:
      case MetricKind::tanimoto: return either_set == 0 ? 0 : one_set / either_set;
      case MetricKind::canberra: return canberra(a, b);
      case MetricKind::braycurtis: return bray_curtis(a, b, 0);
      case MetricKind::dot: return dot(a, b, 0);
      case MetricKind::haversine: return angle(a, b);
      default: {
        const int shift = shift_for(d);
        const R half = metric_.kind == MetricKind::sqeuclidean ? 1 : 0.5;
        return std::ldexp(std::ldexp(squares(d, shift) * half, -shift), -shift);
      }
    }
  }

 private:
  static R canberra(const Coordinates& a, const Coordinates& b) {
    R sum = 0;
    for (std::size_t k = 0; k < a.size(); ++k) {
      const R by = std::isfinite(std::abs(a[k]) + std::abs(b[k])) ? 1 : 2;
      if (a[k] != 0 || b[k] != 0)
        sum += std::abs((a[k] / by) - (b[k] / by)) / (std::abs(a[k] / by) + std::abs(b[k] / by));
    }
    return sum;
  }

  static R bray_curtis(const Coordinates& a, const Coordinates& b, int shift) {
    R above = 0;
    R below = 0;
    for (std::size_t k = 0; k < a.size(); ++k) {
      above += std::abs(std::ldexp(a[k], shift) - std::ldexp(b[k], shift));
      below += std::abs(std::ldexp(a[k], shift) + std::ldexp(b[k], shift));
    }
    if (std::isfinite(above) && std::isfinite(below)) return above == 0 ? 0 : above / below;
    return shift == 0 ? bray_curtis(a, b, -27) : NAN;
  }

  static R dot(const Coordinates& a, const Coordinates& b, int shift) {
    R sum = 0;
    for (std::size_t k = 0; k < a.size(); ++k)
      sum = std::fma(std::ldexp(a[k], shift), std::ldexp(b[k], shift), sum);
    if (shift == 0 && !std::isfinite(sum)) return dot(a, b, kSingle ? -80 : -540);
    return sum == 0 ? 0 : std::ldexp(sum, -2 * shift);
  }

  // In float64, of x moved on by so many quarter turns.
  static R sin(double x, int quarters = 0) {
    if (std::isnan(x)) return NAN;
    const double n = std::rint(x * (1 / (std::numbers::pi / 2)));
    const double r = std::fma(-n, 6.123233995736766e-17, std::fma(-n, std::numbers::pi / 2, x));
    const int quadrant = (static_cast<int>(n) + quarters) & 3;
    const int lowest = quadrant % 2 == 0 ? 1 : 0;
    double terms[18] = {1, 1};
    for (int k = 2; k < 18; ++k) terms[k] = -terms[k - 2] / ((k - 1) * k);
    double series = 0;
    for (int k = lowest + 16; k >= 0; k -= 2) series = std::fma(series, r * r, terms[k]);
    return static_cast<R>((quadrant < 2 ? 1 : -1) * (lowest == 1 ? r * series : series));
  }
  static R cos(double x) { return sin(x, 1); }

  static R angle(const Coordinates& a, const Coordinates& b) {
    const R near = std::sqrt(squares({a[0] - b[0], a[1] - b[1], a[2] - b[2]}, 0));
    const R far = std::sqrt(squares({a[0] + b[0], a[1] + b[1], a[2] + b[2]}, 0));
    const R t = std::min(near, far) / (2 + std::max(near, far));
    R series = 0;
    for (int k = 39; k >= 1; k -= 2) series = std::fma(series, -t * t, R{1} / static_cast<R>(k));
    return near <= far ? 4 * (t * series) : std::numbers::pi_v<R> - (4 * (t * series));
  }

  static R largest(const Coordinates& x) {
    R most = 0;
    for (const R value : x) most = std::isnan(value) || std::abs(value) > most ? std::abs(value) : most;
    return most;
  }

  static R squares(const Coordinates& x, int shift) {
    R sum = 0;
    for (const R value : x) sum = std::fma(std::ldexp(value, shift), std::ldexp(value, shift), sum);
    return sum;
  }

  static int shift_for(const Coordinates& d) {
    const R unscaled = squares(d, 0);
    if (std::isinf(unscaled)) return kSingle ? -100 : -600;
    return unscaled < (kSingle ? 0x1p-100 : 0x1p-960) ? (kSingle ? 100 : 600) : 0;
  }

  static void centre(Coordinates& x) {
    const R most = largest(x);
    for (R& value : x) value = std::ldexp(value, most > 0x1p60 ? -60 : (most < 0x1p-60 ? 80 : 0));
    const R first = x[0];
    R sum = 0;
    for (R& value : x) sum += value -= first;
    for (R& value : x) value -= sum / static_cast<R>(x.size());
  }

  struct Parts {
    R mantissa;
    int exponent = 0;
    R log;  // of the mantissa

    explicit Parts(R x) {
      mantissa = std::frexp(x, &exponent);
      if (mantissa < static_cast<R>(std::sqrt(0.5))) mantissa *= 2, --exponent;
      const R s = (mantissa - 1) / (mantissa + 1);
      R series = 0;
      for (int k = kSingle ? 9 : 21; k >= 1; k -= 2) {
        series = std::fma(series, s * s, static_cast<R>(2 * std::numbers::log2e / k));
      }
      log = s * series;
    }
  };

  // factor * 2^(exponent + x).
  static R power(R x, R factor, int exponent) {
    double terms[14] = {1};
    for (int k = 1; k < 14; ++k) terms[k] = terms[k - 1] * std::numbers::ln2 / k;
    x = std::clamp<R>(x, -9999, 9999);
    R series = 0;
    for (int k = kSingle ? 7 : 13; k >= 0; --k)
      series = std::fma(series, x - std::rint(x), static_cast<R>(terms[k]));
    return std::ldexp(factor * series, exponent + static_cast<int>(std::rint(x)));
  }

  static R of_order(double p, const Coordinates& d) {
    R sum = 0;
    if (p == 2) return std::ldexp(std::sqrt(squares(d, shift_for(d))), -shift_for(d));
    if (p == 1) {
      for (const R value : d) sum += std::abs(value);
      return sum;
    }
    const R most = largest(d);
    if (std::isinf(p) || most == 0 || !std::isfinite(most)) return most;
    const Parts top(most);
    for (const R value : d) {
      if (value == 0) continue;
      const Parts part(std::abs(value));
      const R log = static_cast<R>(part.exponent - top.exponent) + (part.log - top.log);
      sum += power(static_cast<R>(p) * std::min<R>(log, 0), 1, 0);
    }
    const Parts total(sum);
    return power((static_cast<R>(total.exponent) + total.log) * static_cast<R>(1 / p), top.mantissa,
                 top.exponent);
  }

  Metric metric_;
};

template <class Number>
Number operate(Op operation, const Number& a, const Number& b, bool a_is_less) {
  switch (operation) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::absdiff: return a_is_less ? Number(b - a) : Number(a - b);
    case Op::min: return a_is_less ? a : b;
    default: return a_is_less ? b : a;
  }
}

double operate_on_floats(Op operation, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return operate(operation, a, b, a < b || (a == b && std::signbit(a)));
}

// `bits_of(i, j)` gives none for an overflow.
template <class Function>
std::optional<Sample> tabulate(const detail::PairJob& job, Function bits_of) {
  const auto [from, to] = job.rows.value_or(Pair{0, job.a.shape[0]});
  Sample results{job.result, {}};
  for (int64_t i = from; i < to; ++i) {
    for (int64_t j = job.upper || !job.b ? i + 1 : 0; j < (job.b ? *job.b : job.a).shape[0]; ++j) {
      const std::optional<uint64_t> bits = bits_of(i, j);
      if (!bits) return std::nullopt;
      results.push(*bits);
    }
  }
  return results;
}

template <class R>
std::optional<Sample> expected_distances(const detail::PairJob& job) {
  const Distances<R> distance(std::get<Metric>(job.function));
  const bool as_bits = std::get<Metric>(job.function).kind == MetricKind::tanimoto;
  vector<vector<R>> a = points_of<R>(job.a, as_bits);
  vector<vector<R>> b = points_of<R>(job.b.value_or(job.a), as_bits);
  for (vector<R>& point : a) distance.prepare(point);
  for (vector<R>& point : b) distance.prepare(point);
  return tabulate(job, [&](int64_t i, int64_t j) { return nearest(job.result, distance(a[i], b[j])); });
}

}  // namespace

std::optional<Sample> expected_pairs(const detail::PairJob& job) {
  const DType type = job.a.type;
  if (std::holds_alternative<Metric>(job.function)) {
    const bool single = job.result == DType::float32 && is_float(type) && type != DType::float64 &&
                        std::get<Metric>(job.function).kind != MetricKind::haversine;
    return single ? expected_distances<float>(job) : expected_distances<double>(job);
  }
  const Op operation = std::get<Op>(job.function);
  const ArrayView second = job.b.value_or(job.a);
  if (is_float(job.result)) {
    const auto a = points_of<double>(job.a);
    const auto b = points_of<double>(second);
    return tabulate(job, [&](int64_t i, int64_t j) {
      return nearest(job.result, operate_on_floats(operation, a[i][0], b[j][0]));
    });
  }
  const mpz_class span = mpz_class(1) << (job.result == DType::boolean ? 1 : 8 * size_of(job.result));
  const mpz_class least = is_signed_integer(job.result) ? mpz_class(-span / 2) : mpz_class(0);
  return tabulate(job, [&](int64_t i, int64_t j) -> std::optional<uint64_t> {
    const mpz_class a = integer_of(type, bits_at(job.a, i, 0));
    const mpz_class b = integer_of(type, bits_at(second, j, 0));
    const mpz_class result = operate(operation, a, b, a < b);
    if (result < least || result >= least + span) return std::nullopt;
    return result < 0 ? static_cast<uint64_t>(result.get_si()) : result.get_ui();
  });
}

}  // namespace onefold::testing
