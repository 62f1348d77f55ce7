#include "support/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onefold::testing {
namespace {

using detail::Statistic, std::int64_t, std::uint64_t;
using Fields = std::array<std::string, detail::kStatisticCount>;

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool is_special(DType type, uint64_t bits) { return is_float(type) && !std::isfinite(value_of(type, bits)); }
bool is_nan(DType type, uint64_t bits) { return is_float(type) && std::isnan(value_of(type, bits)); }

uint64_t expected_norm(DType type, const std::vector<uint64_t>& elements, Ask ask) {
  mpz_class squares;
  double special = 0;
  for (const uint64_t bits : elements) {
    if (!is_special(type, bits)) {
      const mpz_class value = exact_of(type, bits);
      squares += value * value;
    } else if (!ask.skip_nan || !is_nan(type, bits)) {
      special += std::abs(value_of(type, bits));
    }
  }
  const int bytes = rounded_bytes(type, ask);
  return special != 0 ? float_bits(special, bytes) : nearest(squares, 2 * kExactScale, true, bytes);
}

Fields expected_fields(DType type, const Members& members, Ask ask) {
  Oracle oracle(type);
  for (const uint64_t bits : members.bits) oracle.add(bits);
  const Answers a = oracle.answers(ask);
  const auto index = [&](int64_t place) {
    return std::to_string(static_cast<uint64_t>(place < 0 ? -1 : members.indices[place]));
  };
  using std::to_string;
  return {to_string(a.count),
          to_string(a.missing),
          a.sum,
          to_string(a.mean),
          to_string(a.var),
          to_string(a.std),
          to_string(expected_norm(type, members.bits, ask)),
          to_string(a.min),
          to_string(a.max),
          index(a.argmin),
          index(a.argmax)};
}

// Runs `query`, and returns a description of the first wrong result.
std::string first_difference(const detail::ReducePlan& plan, DType type, int threads,
                             const std::vector<Fields>& expected) {
  const detail::Query& query = plan.query();
  std::vector<Int128> arrays[detail::kStatisticCount];
  detail::Targets targets{};
  for (int k = 0; k < detail::kStatisticCount; ++k) {
    arrays[k].assign(expected.size(), 0x5555555555555555);
    targets.of[k] = arrays[k].data();
  }
  plan.run(targets, detail::Context::on_host(threads));
  for (int k = 0; k < detail::kStatisticCount; ++k) {
    const bool is_rounded = k >= detail::kSum && k < detail::kMin;
    const int size = k == detail::kMin || k == detail::kMax ? size_of(type)
                                                            : (is_rounded ? size_of(query.rounded_type) : 8);
    for (std::size_t at = 0; query.wants(static_cast<Statistic>(k)) && at < expected.size(); ++at) {
      uint64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(targets.of[k]) + (at * size), size);
      const std::string found =
          k == detail::kSum && query.integer_sum ? arrays[k][at].to_string() : std::to_string(bits);
      if (found == expected[at][k]) continue;
      return "statistic " + std::to_string(k) + " of result " + std::to_string(at) + " is " + found +
             ", not " + expected[at][k];
    }
  }
  return "";
}

}  // namespace

detail::Elements Located::elements() const {
  const Slice& slice = placed_.all();
  return {slice.data, static_cast<int64_t>(slice.size), slice.type, slice.on_gpu};
}

std::vector<uint64_t> Located::read(const ArrayView& view) const {
  std::vector<uint64_t> bits(count_of(view.shape));
  for (int64_t k = 0; k < std::ssize(bits); ++k) {
    int64_t at = (static_cast<const char*>(view.data) - placed_.all().data) / size_of(view.type);
    int64_t rest = k;
    for (std::size_t axis = view.shape.size(); axis-- > 0; rest /= view.shape[axis])
      at += rest % view.shape[axis] * view.strides[axis];
    bits[k] = sample_.bits(at);
  }
  return bits;
}

std::vector<Members> members_along(const std::vector<uint64_t>& elements, const Shape& shape,
                                   const Shape& axes, const std::vector<uint64_t>& mask) {
  Shape kept = shape;
  for (const int64_t axis : axes) kept[axis] = 1;
  std::vector<Members> members(count_of(kept));
  for (int64_t k = 0; k < std::ssize(elements); ++k) {
    int64_t numbers[2] = {};  // of the result, and within it
    int64_t scales[2] = {1, 1};
    int64_t rest = k;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      const auto which = std::ranges::count(axes, axis);
      numbers[which] += rest % shape[axis] * scales[which];
      scales[which] *= shape[axis];
    }
    if (mask.empty() || mask[k] != 0) members[numbers[0]].add(elements[k], numbers[1]);
  }
  return members;
}

int rounded_bytes(DType type, Ask ask) {
  if (ask.rounded_bytes != 0) return ask.rounded_bytes;
  return is_float(type) && type != DType::float64 ? 4 : 8;
}

uint64_t float_bits(double value, int bytes) {
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  return bytes == 8 ? bits_of(value) : bits_of(static_cast<float>(value));
}

::testing::AssertionResult agrees(const ArrayView& input, const Over& over,
                                  const std::vector<Members>& members, Ask ask, int threads) {
  const Over counted = detail::with_group_count("test", over, {});
  std::vector<Fields> expected;
  expected.reserve(members.size());
  for (const Members& each : members) expected.push_back(expected_fields(input.type, each, ask));

  const bool has_extremes = count_of(input.shape) > 0 || over.kind >= Over::Kind::segments;
  // The last round asks for all at once.
  for (int k = detail::kSum; k <= detail::kFormula; ++k) {
    if (!has_extremes && k >= detail::kMin && k < detail::kFormula) continue;
    detail::Query query;
    query.wanted = k < detail::kFormula ? 1U << k : (1U << k) - 1;
    query.rounded_type = rounded_bytes(input.type, ask) == 4 ? DType::float32 : DType::float64;
    query.integer_sum = query.wide_sum = !is_float(input.type) && ask.rounded_bytes == 0;
    const detail::ReducePlan plan("test", {input}, counted, query,
                                  {.skip_nan = ask.skip_nan, .ddof = ask.ddof});
    if (count_of(plan.shape()) != std::ssize(members))
      return ::testing::AssertionFailure() << "the shape is wrong";
    const std::string difference = first_difference(plan, input.type, threads, expected);
    if (difference.empty()) continue;
    return ::testing::AssertionFailure()
           << difference << " in round " << k << ": " << name_of(input.type) << ", shape "
           << ::testing::PrintToString(input.shape) << ", strides " << ::testing::PrintToString(input.strides)
           << ", axes " << ::testing::PrintToString(over.axes) << ", skip_nan " << ask.skip_nan << ", ddof "
           << ask.ddof << ", rounded to " << ask.rounded_bytes;
  }
  return ::testing::AssertionSuccess();
}

namespace {

// Where the quantile lies among n sorted elements, counted from 0.
double place_of(QuantileMethod method, double q, double n) {
  using enum QuantileMethod;
  const auto continuous = [&](double alpha, double beta) {
    return (n * q) + (alpha + (q * (1 - alpha - beta))) - 1;
  };
  const double h = q * (n - 1);
  switch (method) {
    case lower: return std::floor(h);
    case higher: return std::ceil(h);
    case nearest: return std::nearbyint(h);
    case midpoint: return (std::floor(h) + std::ceil(h)) / 2;
    case inverted_cdf: return std::ceil(n * q) - 1;
    case averaged_inverted_cdf: return (std::ceil(n * q) - 1 + std::floor(n * q)) / 2;
    case closest_observation: return std::nearbyint(n * q) - 1;
    case interpolated_inverted_cdf: return continuous(0, 1);
    case hazen: return continuous(0.5, 0.5);
    case weibull: return continuous(0, 0);
    case median_unbiased: return continuous(1.0 / 3, 1.0 / 3);
    case normal_unbiased: return continuous(3.0 / 8, 3.0 / 8);
    default: return h;
  }
}

}  // namespace

uint64_t expected_quantile(DType type, const std::vector<uint64_t>& elements, double q, Ask ask,
                           QuantileMethod method) {
  const int bytes = rounded_bytes(type, ask);
  std::vector<uint64_t> sorted;
  std::ranges::copy_if(elements, std::back_inserter(sorted),
                       [&](uint64_t bits) { return !is_nan(type, bits); });
  if (sorted.empty() || (sorted.size() < elements.size() && !ask.skip_nan)) return float_bits(NAN, bytes);
  const auto order = [&](uint64_t bits) {
    if (is_float(type))
      return std::pair<long double, bool>(value_of(type, bits), (bits & layout_of(type).sign) == 0);
    const bool negative = is_signed_integer(type) && bits >> ((8 * size_of(type)) - 1) != 0;
    const long double value = type == DType::boolean ? (bits != 0 ? 1 : 0) : static_cast<long double>(bits);
    return std::pair(negative ? value - std::ldexp(1.0L, 8 * size_of(type)) : value, true);
  };
  const auto count = static_cast<double>(sorted.size());
  const double h = std::clamp(place_of(method, q, count), 0.0, count - 1);
  const auto rank = static_cast<int64_t>(h);
  const double fraction = h - static_cast<double>(rank);
  std::ranges::nth_element(sorted, sorted.begin() + rank, {}, order);
  const uint64_t a = sorted[rank];
  const uint64_t b =
      fraction == 0 ? a : *std::ranges::min_element(sorted.begin() + rank + 1, sorted.end(), {}, order);
  if (is_float(type) && a == b) return float_bits(value_of(type, a), bytes);
  if (is_special(type, a) || is_special(type, b))
    return float_bits(value_of(type, a) + value_of(type, b), bytes);
  const mpz_class low = exact_of(type, a);
  return nearest(
      (low << kExactScale) + ((exact_of(type, b) - low) * exact_of(DType::float64, bits_of(fraction))),
      2 * kExactScale, false, bytes);
}

}  // namespace onefold::testing
