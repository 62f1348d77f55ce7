// Histograms, against the oracle.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Histograms);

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

bool is_special(DType type, uint64_t bits) { return is_float(type) && !std::isfinite(value_of(type, bits)); }

// The exact counts or weights of the bins that have any.
struct Masses {
  std::map<int64_t, mpz_class> of_bin;
  mpz_class total;
  bool has_infinity = false;

  void add(int64_t bin, DType type, uint64_t bits) {
    if (is_special(type, bits)) {
      has_infinity |= std::isinf(value_of(type, bits));
    } else {
      const mpz_class mass = exact_of(type, bits);
      of_bin[bin] += mass;
      total += mass;
    }
  }

  uint64_t density(int64_t bin, double low, double high) const {
    if (has_infinity || total == 0 || low == high) return float_bits(NAN, 8);
    if (!of_bin.contains(bin) || std::isinf(low) || std::isinf(high)) return 0;
    return nearest(mpq_class(of_bin.at(bin)) / total / (mpq_class(high) - mpq_class(low)), false, 8);
  }
};

template <class T>
vector<T> run(const detail::Operands& operands, const BinRule& rule, detail::BinValue value,
              vector<double>& edges) {
  detail::HistogramCall call(operands, rule, value, {.skip_nan = true});
  vector<T> found(call.bins(), static_cast<T>(-1));
  edges = std::move(call).run(found.data(), Context::on_host(3));
  return found;
}

void check_densities(const detail::Operands& operands, const BinRule& rule, const Masses& masses) {
  vector<double> edges;
  const vector<uint64_t> found = run<uint64_t>(operands, rule, detail::BinValue::density, edges);
  for (int64_t bin = 0; bin < std::ssize(found); ++bin) {
    ASSERT_EQ(found[bin], masses.density(bin, edges[bin], edges[bin + 1]))
        << "bin " << bin << " of " << name_of(operands.input.type) << (operands.second ? ", weighted" : "");
  }
}

// Returns the counts, after comparing them, the sums of random weights, and the densities of both with the
// oracle's. `mask` is that of the rule, in C order.
vector<int64_t> check_histogram(const Located& data, const ArrayView& view, const BinRule& rule,
                                Random& random, const vector<uint64_t>& mask = {}) {
  vector<double> edges;
  vector<int64_t> counts = run<int64_t>({view}, rule, detail::BinValue::total, edges);
  const vector<uint64_t> elements = data.read(view);
  const DType weight_type = all_types()[random() % 2 == 0 ? 11 : random() % kDTypeCount];
  const Located weights(
      make_sample(weight_type, all_kinds()[random() % all_kinds().size()], elements.size(), random),
      view.on_device);
  vector<int64_t> expected(edges.size() - 1);
  std::map<int64_t, Oracle> weighed;
  Masses of_counts;
  Masses of_weights;
  for (std::size_t k = 0; k < elements.size(); ++k) {
    const int64_t bin = bin_of(view.type, elements[k], edges);
    if (bin < 0 || (!mask.empty() && mask[k] == 0)) continue;
    ++expected[bin];
    weighed.try_emplace(bin, weight_type).first->second.add(weights.sample().bits(k));
    of_counts.add(bin, DType::uint8, 1);
    of_weights.add(bin, weight_type, weights.sample().bits(k));
  }
  EXPECT_EQ(counts, expected) << name_of(view.type) << " from " << edges.front() << " to " << edges.back();
  const detail::Operands both{view, weights.shaped(view.shape)};
  const vector<double> sums = run<double>(both, rule, detail::BinValue::total, edges);
  for (int64_t bin = 0; bin < std::ssize(sums); ++bin) {
    const std::string exact = weighed.contains(bin) ? weighed.at(bin).answers({true, 0, 8}).sum : "0";
    if (sum_text(sums[bin]) == exact) continue;
    ADD_FAILURE() << "bin " << bin << " of " << name_of(view.type) << " by " << name_of(weight_type)
                  << " weighs " << sums[bin];
    break;
  }
  check_densities({view}, rule, of_counts);
  check_densities(both, rule, of_weights);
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

TEST_P(Histograms, BytesThatStartAndEndAnywhere) {
  Random random(12);
  for (const DType type : {DType::boolean, DType::int8, DType::uint8}) {
    const Located data(make_sample(type, Kind::wide, 140'000, random), on_gpu());
    for (const int64_t length : {1, 14, 16, 31, 700, 139'980})
      check_histogram(data, data.strided({length}, {1}, length % 17), even_bins(37, -100, 200), random);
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

TEST_P(Histograms, AMaskLeavesElementsOutOfTheBinsAndOfTheRange) {
  Random random(7);
  for (const DType type : all_types()) {
    const Located data(make_sample(type, Kind::wide, 40'000, random), on_gpu());
    vector<std::uint8_t> flags(200);
    for (std::uint8_t& flag : flags) flag = random() % 2;
    const Located mask(Sample::of(flags), on_gpu());
    const Shape shape{type == DType::float32 ? 200 : 5, 200};
    const vector<uint64_t> spread = mask.read(mask.strided(shape, {0, 1}, 0));
    const vector<int64_t> counts =
        check_histogram(data, data.strided(shape, {1, 200}, 0),
                        BinRule(7).where(View<std::uint8_t>(mask.all())), random, spread);
    EXPECT_EQ(std::reduce(counts.begin(), counts.end()), std::ranges::count(spread, 1));
  }
  const Data<std::uint8_t> some(on_gpu(), {1, 0, 1});
  const Data<std::uint8_t> none(on_gpu(), {0});
  const Data<double> reals(on_gpu(), {2, NAN, 4});
  const Data<int> integers(on_gpu(), {2, 90, 4});
  EXPECT_EQ(histogram(reals(), BinRule(2).where(some())).edges, (vector<double>{2, 3, 4}));
  EXPECT_EQ(histogram(integers(), BinRule(2).where(some())).edges, (vector<double>{2, 3, 4}));
  EXPECT_EQ(histogram(reals(), BinRule(1).where(none())).edges, (vector<double>{0, 1}));
  EXPECT_EQ(histogram(integers(), BinRule(1).where(none())).edges, (vector<double>{0, 1}));
}

TEST_P(Histograms, ADensityHasNoRoundedStep) {
  const Data<double> x(on_gpu(), {-1, 1, 1, 1});
  const Data<double> weights(on_gpu(), {1e308, 1e308, 1e308, 1e308});
  EXPECT_EQ(density_histogram(weighted(x(), weights()), 2).densities, (vector{0.25, 0.75}));
  EXPECT_EQ(density_histogram(x(), even_bins(1, -0x1p1023, 0x1p1023)).densities, vector{0x1p-1024});
  EXPECT_TRUE(
      std::isnan(density_histogram(weighted(x(), Data<float>(on_gpu(), {1, NAN, 1, 1})()), 2).densities[0]));
}

TEST_P(Histograms, AReversedRangeIsRefusedBesideEdgesToo) {
  BinRule rule(vector<double>{0, 1});
  rule.range = {2, 1};
  EXPECT_EQ(message_of<ArgumentError>([&] { histogram(Data<int>(on_gpu(), {1})(), rule); }),
            "histogram: the range [2, 1] ends before it starts");
}

}  // namespace
}  // namespace onefold::testing
