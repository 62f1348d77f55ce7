// dot, histograms and quantiles, against the oracle.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Dot);
ON_EVERY_BACKEND(Histograms);
ON_EVERY_BACKEND(Quantiles);

bool is_special(DType type, uint64_t bits) { return is_float(type) && !std::isfinite(value_of(type, bits)); }

void check_dot(const Located& data, const ArrayView& x, const ArrayView& y, Ask ask) {
  const vector<uint64_t> a = data.read(x);
  const vector<uint64_t> b = data.read(y);
  mpz_class total;
  double special = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (is_special(x.type, a[k]) || is_special(x.type, b[k])) {
      const double product = value_of(x.type, a[k]) * value_of(x.type, b[k]);
      special += ask.skip_nan && std::isnan(product) ? 0 : product;
    } else {
      total += exact_of(x.type, a[k]) * exact_of(x.type, b[k]);
    }
  }
  const int bytes = rounded_bytes(x.type, ask);
  const auto type =
      ask.rounded_bytes == 0 ? std::nullopt : std::optional(bytes == 4 ? DType::float32 : DType::float64);
  const detail::Query query = detail::query_for("dot", "dot", x.type, y.type, type);
  Int128 found = 0;
  const auto run = [&] {
    detail::ReducePlan("dot", detail::two_vectors(x, y), all_axes(), query, {.skip_nan = ask.skip_nan})
        .run(detail::Targets::only(&found), Context::on_host(3));
  };
  const mpz_class whole = total >> (2 * kExactScale);
  if (query.integer_sum && mpz_sizeinbase(whole.get_mpz_t(), 2) > 127) {
    EXPECT_TRUE(contains(message_of<OverflowError>(run), "does not fit in 128 bits"));
    return;
  }
  run();
  const uint64_t rounded =
      special != 0 ? float_bits(special, bytes) : nearest(total, 2 * kExactScale, false, bytes);
  EXPECT_EQ(found.to_string(), query.integer_sum ? whole.get_str() : std::to_string(rounded))
      << a.size() << " of " << name_of(x.type);
}

TEST_P(Dot, EveryTypeAndKindOfData) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 5000, random), on_gpu());
      const auto size = static_cast<int64_t>(random() % (random() % 2 == 0 ? 4 : 2500));
      const Ask ask{random() % 2 == 0, 0, static_cast<int>(4 * (random() % 3))};
      check_dot(data, data.strided({size}, {1}, 1), data.strided({size}, {1}, 2500), ask);
      check_dot(data, data.strided({size}, {-2}, 4999), data.strided({size}, {size % 2}, 3), {});
    }
  }
}

TEST_P(Dot, OneOfEach) {
  Random random(2);
  for (const DType type : {DType::float32, DType::float64, DType::int64}) {
    const int64_t size = type == DType::float32 ? 300'000 : 5000;
    const Located data(
        make_sample(type, type == DType::float32 ? Kind::narrow : Kind::wide, 2 * size, random), on_gpu());
    check_dot(data, data.strided({size}, {1}, 0), data.strided({size}, {1}, size), {});
  }
}

// Large products cancel, and so does each small one with its rounded value, so only rounding errors are left.
TEST_P(Dot, OnlyTheErrorsOfSmallProductsRemain) {
  Random random(10);
  const auto near_one = [&] { return std::uniform_real_distribution(1.0, 2.0)(random); };
  for (const int top : {0, 990, -840, -870, -1000}) {
    for (int below = 20; below < 42; ++below) {
      vector<double> x, y;
      for (int k = 0; k < 100; ++k) {
        const bool small = k > 20 && k % 3 == 0;
        const double a = std::ldexp(near_one(), (top / 2) - (small ? below : 0));
        const double b = std::ldexp(near_one(), top / 2);
        x.insert(x.end(), {a, small ? a * b : a});
        y.insert(y.end(), {b, small ? -1 : -b});
      }
      x.insert(x.end(), y.begin(), y.end());
      const Located data(Sample::of(x), on_gpu());
      check_dot(data, data.strided({200}, {1}, 0), data.strided({200}, {1}, 200), {});
    }
  }
}

TEST_P(Dot, ProductsThatRoundToZeroCount) {
  vector<double> x(64, 1), y(64, 1);
  std::fill_n(x.begin(), 16, -1);
  std::fill_n(x.begin() + 32, 32, 0x1p-540);
  std::fill_n(y.begin() + 32, 32, 0x1p-539);
  EXPECT_EQ(dot(Data<double>(on_gpu(), x)(), Data<double>(on_gpu(), y)()), 0x1p-1074);
}

TEST_P(Dot, ProductsMayOverflowAndUnderflow) {
  const Data<double> x(on_gpu(), {1e300, 3, 1e300, 0x1p-600, 0x1p-537});
  const Data<double> y(on_gpu(), {1e300, 0, -1e300, 0x1p-600, 0x1p-538});
  EXPECT_EQ(dot(x(), y()), 0x1p-1074);  // half of it, and a little more
  EXPECT_EQ(norm(Data<double>(on_gpu(), {0x3p1000, 0x4p1000})()), 0x5p1000);
  EXPECT_EQ(norm(Data<double>(on_gpu(), {0x3p-1074, -0x4p-1074})()), 0x5p-1074);
  EXPECT_EQ(norm(Data<float>(on_gpu(), {-INFINITY, INFINITY})()), INFINITY);
  EXPECT_EQ(norm(Data<int>(on_gpu(), {1, 1})()), std::sqrt(2.0));
  EXPECT_TRUE(std::isnan(dot(Data<float>(on_gpu(), {INFINITY})(), Data<float>(on_gpu(), {0})())));
}

// The sign of element - edge.
int compare(DType type, uint64_t bits, double edge) {
  if (is_float(type)) return (value_of(type, bits) > edge ? 1 : 0) - (value_of(type, bits) < edge ? 1 : 0);
  return std::isinf(edge) ? (edge > 0 ? -1 : 1)
                          : cmp(exact_of(type, bits), exact_of(DType::float64, bits_of(edge)));
}

int64_t bin_of(DType type, uint64_t bits, const vector<double>& edges) {
  if (is_float(type) && std::isnan(value_of(type, bits))) return -1;
  const int64_t passed =
      std::ranges::partition_point(edges, [&](double edge) { return compare(type, bits, edge) >= 0; }) -
      edges.begin();
  if (passed < std::ssize(edges)) return passed - 1;
  return compare(type, bits, edges.back()) == 0 ? passed - 2 : -1;
}

// Returns the counts, after comparing them, and the sums of random weights, with the oracle's.
vector<int64_t> check_histogram(const Located& data, const ArrayView& view, const BinRule& rule,
                                Random& random) {
  const Options options{.skip_nan = true, .threads = 3};
  const vector<double> edges = detail::edges_for(view, rule, options, nullptr);
  const vector<uint64_t> elements = data.read(view);
  const DType weight_type = all_types()[random() % 2 == 0 ? 11 : random() % kDTypeCount];
  const Located weights(
      make_sample(weight_type, all_kinds()[random() % all_kinds().size()], elements.size(), random),
      view.on_device);
  vector<int64_t> expected(edges.size() - 1);
  std::map<int64_t, Oracle> weighed;
  for (std::size_t k = 0; k < elements.size(); ++k) {
    const int64_t bin = bin_of(view.type, elements[k], edges);
    if (bin < 0) continue;
    ++expected[bin];
    weighed.try_emplace(bin, weight_type).first->second.add(weights.sample().bits(k));
  }
  vector<int64_t> counts(expected.size(), -1);
  detail::count_bins(view, edges, options, counts.data(), Context::on_host());
  EXPECT_EQ(counts, expected) << name_of(view.type) << " from " << edges.front() << " to " << edges.back();
  vector<double> sums(expected.size(), -1);
  detail::weigh_bins(view, weights.shaped(view.shape), edges, options, sums.data(), Context::on_host());
  for (int64_t bin = 0; bin < std::ssize(sums); ++bin) {
    const std::string exact = weighed.contains(bin) ? weighed.at(bin).answers({true, 0, 8}).sum : "0";
    if (sum_text(sums[bin]) == exact) continue;
    ADD_FAILURE() << "bin " << bin << " of " << name_of(view.type) << " by " << name_of(weight_type)
                  << " weighs " << sums[bin];
    break;
  }
  return counts;
}

TEST_P(Histograms, EdgesTakenFromTheData) {
  Random random(3);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 400, random), on_gpu());
      vector<double> edges;
      for (int k = 0; k < 12; ++k) {
        const uint64_t bits = data.sample().bits(random() % 400);
        const double edge = is_float(type)
                                ? value_of(type, bits)
                                : std::bit_cast<double>(nearest(exact_of(type, bits), kExactScale, false, 8));
        if (!std::isnan(edge))
          edges.push_back(random() % 3 == 0 ? std::nextafter(edge, random() % 2 == 0 ? HUGE_VAL : -HUGE_VAL)
                                            : edge);
      }
      if (edges.size() < 2 || random() % 4 == 0) edges.insert(edges.end(), {-HUGE_VAL, HUGE_VAL});
      std::ranges::sort(edges);
      check_histogram(data, random() % 2 == 0 ? data.all() : data.strided({10, 19}, {-1, 20}, 9), edges,
                      random);
    }
  }
}

TEST_P(Histograms, TheAutomaticRangeHoldsEveryValue) {
  Random random(4);
  for (const DType type : all_types()) {
    for (const int bins : {1, 10, 256}) {
      const Located data(make_sample(type, Kind::wide, 1000, random), on_gpu());
      const vector<int64_t> counts = check_histogram(data, data.all(), bins, random);
      EXPECT_EQ(std::reduce(counts.begin(), counts.end()), 1000);
    }
  }
}

template <class T>
void check_values_at_edges(bool on_gpu, int bins, double low, double high, Random& random) {
  vector<T> values;
  const vector<double> edges = histogram(values, even_bins(bins, low, high)).edges;
  for (std::size_t k = 0; k < edges.size(); k += 1 + (bins / 500)) {
    const auto edge = static_cast<T>(edges[k]);
    values.insert(values.end(),
                  {edge, std::nextafter(edge, T{INFINITY}), std::nextafter(edge, -T{INFINITY})});
  }
  const Located data(Sample::of(values), on_gpu);
  check_histogram(data, data.all(), even_bins(bins, low, high), random);
}

TEST_P(Histograms, ValuesOnAndBesideEvenEdges) {
  Random random(5);
  for (const int bins : {1, 49, 256, 3000, 20'000, 100'000}) {
    for (const auto& [low, high] : vector<std::pair<double, double>>{
             {0, 49}, {-0.1, 0.7}, {1e6, 1e6 + 1}, {-1.7e308, 1.7e308}, {0, 1e-42}}) {
      check_values_at_edges<float>(on_gpu(), bins, low, high, random);
      check_values_at_edges<double>(on_gpu(), bins, low, high, random);
    }
  }
}

TEST_P(Histograms, MoreElementsThanTheTypeHasValues) {
  Random random(11);
  for (const DType type : all_types()) {
    if (size_of(type) > 2) continue;
    const Kind kind = type == DType::bfloat16 ? Kind::specials : Kind::wide;
    const Located data(make_sample(type, kind, size_of(type) == 1 ? 9001 : 66'000, random), on_gpu());
    check_histogram(data, data.all(), vector<double>{-HUGE_VAL, -100, -1e-40, 0, 1, 1, 7.5, 100, 30'000},
                    random);
  }
}

TEST_P(Histograms, OneOfEach) {
  Random random(6);
  for (const DType type : {DType::float32, DType::float64, DType::int8}) {
    const Located data(make_sample(type, Kind::positive, type == DType::float32 ? 300'000 : 3000, random),
                       on_gpu());
    check_histogram(data, data.all(), 256, random);
    check_histogram(data, data.strided({999}, {1}, 0), 50'000, random);
  }
}

void check_quantiles(const Located& data, const ArrayView& view, const Over& over,
                     const vector<Members>& members, const vector<double>& q, Ask ask) {
  const int bytes = rounded_bytes(view.type, ask);
  Sample found{bytes == 4 ? DType::float32 : DType::float64, vector<char>(q.size() * members.size() * bytes)};
  detail::ReducePlan("test", {view}, over, {.rounded_type = found.type}, {.skip_nan = ask.skip_nan})
      .select(q, found.bytes.data(), Context::on_host(3));
  for (std::size_t k = 0; k < found.size(); ++k) {
    ASSERT_EQ(found.bits(k),
              expected_quantile(view.type, members[k % members.size()].bits, q[k / members.size()], ask))
        << "q " << q[k / members.size()] << " of line " << k % members.size() << " of "
        << name_of(data.sample().type) << ", shape " << ::testing::PrintToString(view.shape) << ", skip_nan "
        << ask.skip_nan;
  }
}

void check_quantiles(const Located& data, const Shape& shape, const Shape& list, const vector<double>& q,
                     Ask ask = {}) {
  const ArrayView view = data.shaped(shape);
  check_quantiles(data, view, axes(list), members_along(data.read(view), view.shape, list), q, ask);
}

TEST_P(Quantiles, EveryTypeAndKindOfData) {
  Random random(7);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const int64_t length = vector<int64_t>{1, 2, 5, 16, 17, 64, 300, 1024, 2100, 8200}[random() % 10];
      const int64_t lines = length < 20 ? 35 : 2;
      const Located data(make_sample(type, kind, lines * length, random), on_gpu());
      const vector<double> q{
          0.5, std::uniform_real_distribution()(random), 0, 1, 0.1, 0x1p-1060, std::nextafter(1.0, 0.0)};
      const Ask ask{random() % 3 != 0, 0, static_cast<int>(4 * (random() % 3))};
      random() % 2 == 0 ? check_quantiles(data, {lines, length}, {1}, q, ask)
                        : check_quantiles(data, {length, lines}, {0}, q, ask);
    }
  }
}

TEST_P(Quantiles, FewOrManyOfALongLine) {
  Random random(12);
  vector<double> many(30);
  for (double& q : many) q = std::uniform_real_distribution()(random);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::narrow, Kind::wide, Kind::tiny, Kind::specials}) {
      const Located data(make_sample(type, kind, 2333, random), on_gpu());
      for (const vector<double>& q : {vector<double>{0}, {0.5}, {1}, many})
        check_quantiles(data, {-1}, {0}, q, {.skip_nan = true});
    }
  }
}

TEST_P(Quantiles, LongLinesMasksAndNothing) {
  Random random(8);
  for (const auto& [type, kind] : vector<std::pair<DType, Kind>>{{DType::float32, Kind::sparse_nan},
                                                                 {DType::float64, Kind::repeated},
                                                                 {DType::int16, Kind::wide}}) {
    const Located data(make_sample(type, kind, type == DType::float32 ? 1'100'000 : 140'000, random),
                       on_gpu());
    check_quantiles(data, {-1}, {0}, {0.5, 0.99}, {.skip_nan = true});
    check_quantiles(data, {-1, 2}, {0}, {0.25});
  }
  const Located data(make_sample(DType::float32, Kind::narrow, 6000, random), on_gpu());
  vector<std::uint8_t> flags(6000);
  for (std::size_t k = 100; k < flags.size(); ++k) flags[k] = random() % 2;
  const Located mask(Sample::of(flags), on_gpu());
  const Shape shape{2, 600, 5};
  for (const Shape& list : vector<Shape>{{2}, {1}, {0, 2}, {1, 2}}) {
    check_quantiles(data, data.shaped(shape), axes(list).where(View<std::uint8_t>(mask.shaped(shape))),
                    members_along(data.read(data.all()), shape, list, mask.read(mask.all())), {0.5, 0.3}, {});
  }
  check_quantiles(data, data.strided({3, 0}, {1, 1}, 0), axes(1), vector<Members>(3), {0.5}, {});
}

TEST_P(Quantiles, OneOfEach) {
  Random random(9);
  for (const DType type : {DType::float32, DType::float64, DType::uint8}) {
    const Located data(make_sample(type, Kind::wide, 66'000, random), on_gpu());
    check_quantiles(data, {-1}, {0}, {0.5, 0.3});
    for (const Shape& shape : vector<Shape>{{40, 6}, {3, 100}, {2, 4100}}) {
      const ArrayView view = data.strided(shape, {shape[1], 1}, 0);
      check_quantiles(data, view, axes(1), members_along(data.read(view), shape, {1}), {0.5, 0x1p-1060}, {});
    }
  }
}

}  // namespace
}  // namespace onefold::testing
