// Weighted quantiles, against the oracle.
#include <algorithm>
#include <cmath>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(WeightedQuantiles);

bool is_special(DType type, uint64_t bits) { return is_float(type) && !std::isfinite(value_of(type, bits)); }
bool is_nan(DType type, uint64_t bits) { return is_float(type) && std::isnan(value_of(type, bits)); }

// The elements of a line that have any weight, in order, with the exact weight up to each. None where the
// quantiles are NaN.
class Distribution {
 public:
  Distribution(DType type, const Members& values, DType weight_type, const Members& weights, Ask ask)
      : type_(type), ask_(ask) {
    for (std::size_t k = 0; k < values.bits.size(); ++k) {
      const uint64_t bits = values.bits[k];
      const bool has_nan = is_nan(type, bits) || is_nan(weight_type, weights.bits[k]);
      if (has_nan && ask.skip_nan) continue;
      if (has_nan || is_special(weight_type, weights.bits[k])) {
        steps_.clear();
        return;
      }
      if (const mpz_class weight = exact_of(weight_type, weights.bits[k]); weight != 0)
        steps_.push_back({order_of(bits), bits, weight});
    }
    std::ranges::sort(steps_, {}, &Step::order);
    for (std::size_t k = 1; k < steps_.size(); ++k) steps_[k].weight += steps_[k - 1].weight;
  }

  uint64_t quantile(double q) const {
    const auto found =
        std::ranges::partition_point(steps_, [&](const Step& step) { return share_of(step) < q; });
    return expected_quantile(type_, found == steps_.end() ? vector<uint64_t>{} : vector{found->bits}, 0,
                             ask_);
  }

  // The share of a random element: a q on which the answer turns.
  double some_share(Random& random) const {
    return steps_.empty() ? 0.5 : share_of(steps_[random() % steps_.size()]);
  }

 private:
  struct Step {
    mpz_class order;
    uint64_t bits;
    mpz_class weight;
  };

  mpz_class order_of(uint64_t bits) const {
    if (!is_float(type_)) return exact_of(type_, bits);
    const uint64_t sign = layout_of(type_).sign;
    return (bits & sign) == 0 ? mpz_class(bits) : -1 - mpz_class(bits - sign);
  }

  double share_of(const Step& step) const {
    return std::bit_cast<double>(nearest(mpq_class(step.weight) / steps_.back().weight, false, 8));
  }

  DType type_;
  Ask ask_;
  vector<Step> steps_;
};

Sample make_weights(DType type, Kind kind, std::size_t size, Random& random) {
  const Sample signed_ones = make_sample(type, kind, size, random);
  const bool has_sign = is_float(type) || is_signed_integer(type);
  const uint64_t sign = has_sign ? uint64_t{1} << ((8 * size_of(type)) - 1) : 0;
  Sample weights{type, {}};
  for (std::size_t k = 0; k < size; ++k) weights.push(random() % 8 == 0 ? 0 : signed_ones.bits(k) & ~sign);
  return weights;
}

// `spread` is the weights in the values' shape, and `given` is what the call gets.
void check(const Located& data, const ArrayView& values, const Located& weights, const ArrayView& spread,
           const ArrayView& given, const Over& over, const vector<uint64_t>& mask, Ask ask, Random& random,
           int more = 0) {
  const vector<Members> members = members_along(data.read(values), values.shape, over.axes, mask);
  const vector<Members> weighing = members_along(weights.read(spread), values.shape, over.axes, mask);
  vector<Distribution> lines;
  lines.reserve(members.size());
  for (std::size_t k = 0; k < members.size(); ++k)
    lines.emplace_back(values.type, members[k], spread.type, weighing[k], ask);
  const double share = lines[0].some_share(random);
  vector<double> q{0.5,
                   0,
                   1,
                   share,
                   std::nextafter(share, 0.0),
                   std::nextafter(share, 1.0),
                   0x1p-1074,
                   std::uniform_real_distribution()(random)};
  for (int k = 0; k < more; ++k) q.push_back(lines[0].some_share(random));
  const int bytes = rounded_bytes(values.type, ask);
  Sample found{bytes == 4 ? DType::float32 : DType::float64, vector<char>(q.size() * lines.size() * bytes)};
  detail::ReducePlan("test", {values, given}, over, {.rounded_type = found.type}, {.skip_nan = ask.skip_nan})
      .select(q, found.bytes.data(), Context::on_host(3), QuantileMethod::inverted_cdf);
  for (std::size_t k = 0; k < found.size(); ++k) {
    ASSERT_EQ(found.bits(k), lines[k % lines.size()].quantile(q[k / lines.size()]))
        << "q " << q[k / lines.size()] << " of line " << k % lines.size() << " of " << name_of(values.type)
        << " by " << name_of(spread.type) << ", shape " << ::testing::PrintToString(values.shape)
        << ", skip_nan " << ask.skip_nan;
  }
}

void check(bool on_gpu, Sample values, Sample weights, const Shape& shape, int64_t axis, Ask ask,
           Random& random) {
  const Located data(std::move(values), on_gpu);
  const Located weighing(std::move(weights), on_gpu);
  const ArrayView spread = weighing.shaped(shape);
  check(data, data.shaped(shape), weighing, spread, spread, axes(axis), {}, ask, random);
}

TEST_P(WeightedQuantiles, EveryTypeAndKindOfValuesAndOfWeights) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      for (const bool is_of_weights : {false, true}) {
        const int64_t length = vector<int64_t>{1, 2, 5, 17, 64, 300, 1500}[random() % 7];
        const int64_t lines = length < 20 ? 9 : 2;
        const DType other = random() % 2 == 0 ? DType::float64 : all_types()[random() % kDTypeCount];
        const Kind other_kind = all_kinds()[random() % all_kinds().size()];
        Sample values = make_sample(is_of_weights ? other : type, is_of_weights ? other_kind : kind,
                                    lines * length, random);
        Sample weights = make_weights(is_of_weights ? type : other, is_of_weights ? kind : other_kind,
                                      lines * length, random);
        const Ask ask{random() % 3 != 0, 0, static_cast<int>(4 * (random() % 3))};
        const auto axis = static_cast<int64_t>(random() % 2);
        check(on_gpu(), std::move(values), std::move(weights),
              axis == 0 ? Shape{length, lines} : Shape{lines, length}, axis, ask, random);
      }
    }
  }
}

TEST_P(WeightedQuantiles, LinesThatThreadsAndBlocksShare) {
  Random random(2);
  vector<std::int16_t> sparse(1'050'000);  // which spares the oracle most of its work
  for (int k = 0; k < 20'000; ++k) sparse[random() % sparse.size()] = static_cast<std::int16_t>(k);
  check(on_gpu(), make_sample(DType::float32, Kind::sparse_nan, 1'050'000, random), Sample::of(sparse),
        {1'050'000}, 0, {.skip_nan = true}, random);
  check(on_gpu(), make_sample(DType::float64, Kind::drifting, 140'000, random),
        make_weights(DType::float64, Kind::wide, 140'000, random), {70'000, 2}, 0, {}, random);
}

// More than share the passes on the CPU.
TEST_P(WeightedQuantiles, ManyAtOnce) {
  Random random(5);
  for (const DType type : {DType::float32, DType::float64}) {
    const Located data(make_sample(type, Kind::drifting, 5000, random), on_gpu());
    const Located weights(make_weights(type, Kind::positive, 5000, random), on_gpu());
    check(data, data.all(), weights, weights.all(), weights.all(), axes(0), {}, {}, random, 150);
  }
}

TEST_P(WeightedQuantiles, MasksAndWeightsThatBroadcast) {
  Random random(3);
  const Shape shape{2, 600, 5};
  const Located data(make_sample(DType::float32, Kind::narrow, 6000, random), on_gpu());
  const Located weights(make_weights(DType::float64, Kind::positive, 600, random), on_gpu());
  vector<std::uint8_t> flags(6000);
  for (std::size_t k = 100; k < flags.size(); ++k) flags[k] = random() % 2;
  const Located mask(Sample::of(flags), on_gpu());
  const ArrayView reversed = data.strided(shape, {3000, -5, 1}, 2995);
  for (const Shape& list : vector<Shape>{{2}, {1}, {0, 2}, {1, 2}, {0, 1, 2}}) {
    const ArrayView given = list == Shape{1} ? weights.all() : weights.shaped({600, 1});
    const ArrayView spread = weights.strided(shape, {0, 1, 0}, 0);
    check(data, reversed, weights, spread, given, axes(list), {}, {}, random);
    check(data, reversed, weights, spread, given, axes(list).where(View<std::uint8_t>(mask.shaped(shape))),
          mask.read(mask.all()), {}, random);
  }
}

TEST_P(WeightedQuantiles, AShareIsRoundedOnce) {
  const Data<int> x(on_gpu(), {1, 2, 3, 4, 5});
  const auto with = [&](const vector<double>& weights, const vector<double>& q) {
    return quantiles(weighted(x(), Data<double>(on_gpu(), weights)()), q);
  };
  EXPECT_EQ(with({0.1, 0.1, 0.1, 0.1, 0.1}, {0.2, 0.4, 0.6, 0.8}), (vector<double>{1, 2, 3, 4}));
  EXPECT_EQ(with({0, 1e308, 1e308, 1e308, 0}, {0, 0.5, 1}), (vector<double>{2, 3, 4}));
  // The shares of the second element are 1/2 + 2^-54 and 1/2 + 3 * 2^-54: ties, which go to even.
  EXPECT_EQ(with({0.5, 0x1p-54, 0.5 - 0x1p-54, 0, 0}, {0.5 + 0x1p-53}), vector<double>{3});
  EXPECT_EQ(with({0.5, 0x3p-54, 0.5 - 0x3p-54, 0, 0}, {0.5 + 0x1p-52}), vector<double>{2});
  EXPECT_TRUE(std::isnan(with({0, 0, -0.0, 0, 0}, {0.5})[0]));
  const Data<int> nothing(on_gpu(), {});
  EXPECT_TRUE(std::isnan(median(weighted(nothing(), nothing()))));
}

TEST_P(WeightedQuantiles, BadInput) {
  const Data<float> x(on_gpu(), {1, 2, 3, 4, 5, 6});
  const Data<int> weights(on_gpu(), {1, 1, 1, 1, -1, 1});
  const Data<std::uint8_t> mask(on_gpu(), {1, 0, 1});
  const auto rows = weighted(x({2, 3}), weights({2, 3}));
  EXPECT_EQ(message_of<ArgumentError>([&] { median(rows, axes(1)); }),
            "median: a weight is negative for the result at index 1; a quantile takes none");
  EXPECT_EQ(to_host(median(rows, axes(1).where(mask()))), (vector<float>{1, 4}));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { quantile(rows, 0.5, QuantileMethod::linear); }),
                       "the method is linear; only inverted_cdf takes weights"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { median(weighted(x({2, 3}), weights({3, 2}))); }),
                       "does not broadcast"));
}

}  // namespace
}  // namespace onefold::testing
