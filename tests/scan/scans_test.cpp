// Prefix sums and rolling statistics, against the oracle.
#include <algorithm>
#include <cmath>

#include "support/partitions.hpp"
#include "support/paths.hpp"
#include "support/scan_oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Scans);

vector<std::string> rolling_statistics() { return {"sum", "mean", "var", "std", "min", "max"}; }

bool chance(Random& random, int one_in = 2) { return random() % one_in == 0; }

ScanAsk any_cumsum(Random& random) {
  return {.exclusive = chance(random, 3),
          .as_float64 = chance(random, 4),
          .options = {.skip_nan = chance(random), .threads = 3}};
}

ScanAsk any_rolling(const std::string& statistic, int64_t length, Random& random) {
  ScanAsk ask = any_cumsum(random);
  ask.statistic = statistic;
  ask.window = {.length = length, .center = chance(random, 3)};
  if (!chance(random, 4)) ask.window.min_count = random() % (std::min<int64_t>(length, 4) + 1);
  ask.options.ddof = static_cast<int64_t>(random() % 4) - 1;
  return ask;
}

TEST_P(Scans, PrefixSumsOfEveryTypeAndKindOfData) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 300 + (random() % 400), random), on_gpu());
      ASSERT_TRUE(scan_agrees(data, data.all(), any_cumsum(random))) << "kind " << static_cast<int>(kind);
    }
  }
}

TEST_P(Scans, WindowsOfEveryTypeAndKindOfData) {
  Random random(2);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 420, random), on_gpu());
      for (const std::string& statistic : rolling_statistics()) {
        if (type != DType::float32 && type != DType::float64 && !chance(random, 4)) continue;
        const auto length = pick<int64_t>({1, 2, 3, 4, 10, 63, 64, 130, 257, 1000}, random);
        ASSERT_TRUE(scan_agrees(data, data.all(), any_rolling(statistic, length, random)))
            << "kind " << static_cast<int>(kind);
      }
    }
  }
}

TEST_P(Scans, AnyShapeStridesAndMask) {
  Random random(3);
  for (int round = 0; round < 150; ++round) {
    Shape shape(1 + (random() % 3));
    for (int64_t& length : shape) length = pick<int64_t>({1, 2, 3, 9}, random);
    shape[random() % shape.size()] = pick<int64_t>({0, 5, 33, 70, 200}, random);
    int64_t count = 1;
    for (const int64_t length : shape) count *= length;
    if (count > 2000) continue;
    const DType type = pick<DType>({DType::float32, DType::float64, pick(all_types(), random)}, random);
    const Located data(make_sample(type, pick<Kind>({Kind::narrow, Kind::sparse_nan}, random), count, random),
                       on_gpu());
    ArrayView view = data.shaped(shape);
    if (chance(random)) view = detail::transposed(view, {});
    if (chance(random, 3)) view = detail::sliced(view, 0, view.shape[0] - 1, -1, -1);

    const auto axis = static_cast<int64_t>(random() % shape.size());
    ScanAsk ask = chance(random) ? any_cumsum(random)
                                 : any_rolling(pick(rolling_statistics(), random),
                                               pick<int64_t>({2, 7, 80}, random), random);
    ask.window.axis = axis;
    if (!chance(random, 3)) ask.over = axes(axis);
    vector<std::uint8_t> admitted(count);
    std::ranges::generate(admitted, [&] { return random() % 4; });
    const Located mask(Sample::of(admitted), on_gpu());
    if (chance(random, 3)) ask.over.mask = mask.shaped(view.shape);
    ASSERT_TRUE(scan_agrees(data, view, ask, ask.over.mask ? mask.read(*ask.over.mask) : vector<uint64_t>{}))
        << "round " << round;
  }
}

TEST_P(Scans, SumsStartAgainInEachSegment) {
  Random random(4);
  for (const int longest : {2, 10, 64, 700, 5000}) {
    for (const DType type : {DType::float32, DType::float64, DType::int32, DType::uint64}) {
      const Kind kind = pick<Kind>({Kind::narrow, Kind::wide, Kind::sparse_nan, Kind::specials}, random);
      const Located data(make_sample(type, kind, 2000, random), on_gpu());
      ScanAsk ask = any_cumsum(random);
      ask.offsets = random_offsets(
          2000, [&] { return chance(random, 5) ? 0 : longest - (random() % 2 * (random() % longest)); });
      const Data<int64_t> offsets(on_gpu(), ask.offsets);
      ask.over = segments(offsets());
      ASSERT_TRUE(scan_agrees(data, data.all(), ask)) << longest;
      ask.over.axes = {1};
      ASSERT_TRUE(scan_agrees(data, data.strided({2, 2000}, {0, 1}, 0), ask)) << longest;
    }
  }
}

TEST_P(Scans, LinesOfManyRunsOnSeveralThreads) {
  Random random(5);
  const Located data(make_sample(DType::float32, Kind::outliers, 140'000, random), on_gpu());
  ASSERT_TRUE(scan_agrees(data, data.all(), any_cumsum(random)));
  ASSERT_TRUE(scan_agrees(data, data.all(), {"max", {}, {}, {50'001, 0, 1, true}}));
  ASSERT_TRUE(
      scan_agrees(data, detail::sliced(data.shaped({-1, 10}), 0, 0, 3000, 1), {"std", {}, {}, {700, 0}}));
}

// Small enough for compute-sanitizer.
TEST_P(Scans, OneOfEach) {
  Random random(10);
  for (const DType type : {DType::float32, DType::float64, DType::int16}) {
    const Located data(make_sample(type, Kind::outliers, 1350, random), on_gpu());
    for (const Shape& shape : {Shape{-1, 1}, Shape{-1, 9}}) {
      ASSERT_TRUE(scan_agrees(data, data.shaped(shape), {.over = axes(0), .exclusive = true}));
      for (const char* statistic : {"mean", "std", "max"})
        ASSERT_TRUE(scan_agrees(data, data.shaped(shape), {statistic, {}, {}, {140, 0, 1, true}}));
    }
  }
}

// Each result is a tie, or beside one by what only the digits hold.
template <class T>
void check_ties(bool on_gpu) {
  constexpr T kHalf = std::numeric_limits<T>::epsilon() / 2;
  constexpr T kLeast = std::numeric_limits<T>::denorm_min();
  Random random(6);
  vector<T> values(900);
  const vector<T> choices{1,       -1,         kHalf,      -kHalf,      3 * kHalf, kLeast,
                          -kLeast, T{0x1p-60}, T{0x1p100}, T{-0x1p100}, 0};
  std::ranges::generate(values, [&] { return pick(choices, random); });
  const Located data(Sample::of(values), on_gpu);
  ASSERT_TRUE(scan_agrees(data, data.all(), {}));
  ASSERT_TRUE(scan_agrees(data, data.shaped({-1, 6}), {.over = axes(1)}));
  for (const char* statistic : {"sum", "mean", "var", "std"}) {
    for (const int64_t length : {2, 3, 4, 200})
      ASSERT_TRUE(scan_agrees(data, data.all(), {statistic, {}, {}, {length}}));
  }
}

TEST_P(Scans, Ties) {
  check_ties<float>(on_gpu());
  check_ties<double>(on_gpu());
}

TEST_P(Scans, AnOutlierLeavesNoTrace) {
  const Data<double> x(on_gpu(), {1e17, 0.1, 0.1, 0.1, NAN, 2, 4, INFINITY, 1, 3});
  const vector<double> means = to_host(rolling_mean(x(), {2}));
  const vector<double> variances = to_host(rolling_var(x(), {2}));
  EXPECT_EQ(means[2], 0.1);
  EXPECT_EQ(variances[2], 0);
  EXPECT_EQ(variances[3], 0);
  EXPECT_TRUE(std::isnan(means[0]) && std::isnan(means[5]) && std::isnan(variances[8]));
  EXPECT_EQ(means[6], 3);
  EXPECT_EQ(means[8], INFINITY);
  EXPECT_EQ(variances[9], 1);
}

TEST_P(Scans, ConstantStretchesAndOffsets) {
  Random random(7);
  vector<double> values(1500);
  for (size_t k = 0; k < values.size(); ++k)
    values[k] = k % 500 < 300 ? 1e9 + 0.1 : 1e9 + (1e-4 * static_cast<double>(random() % 9));
  const Located doubles(Sample::of(values), on_gpu());
  const Located singles(Sample::of(vector<float>(values.begin(), values.end())), on_gpu());
  for (const Located* data : {&doubles, &singles}) {
    for (const int64_t length : {3, 250})
      ASSERT_TRUE(scan_agrees(*data, data->all(), {"std", {}, {}, {length}}));
  }
}

TEST_P(Scans, DoublesFarFromZero) {
  Random random(10);
  std::normal_distribution<double> normal;
  for (const int offset : {24, 31, 40, 47, 52}) {
    vector<double> values(600);
    std::ranges::generate(values, [&] { return std::ldexp(0.7, offset) + normal(random); });
    const Located data(Sample::of(values), on_gpu());
    ASSERT_TRUE(scan_agrees(data, data.all(), {"var", {}, {}, {7}})) << offset;
    ASSERT_TRUE(scan_agrees(data, data.all(), {"std", {}, {}, {130}})) << offset;
    if (offset <= 40) {
      const Data<double> x(on_gpu(), values);
      EXPECT_EQ(paths_of(on_gpu(), [&] { rolling_std(x(), {130}); }), Paths{}) << offset;
    }
  }
}

TEST_P(Scans, AWindowMayBeFarLongerThanItsLine) {
  const Data<float> x(on_gpu(), {3, 1, 2});
  EXPECT_EQ(to_host(rolling_min(x(), {.length = INT64_MAX, .min_count = 1})), (vector<float>{3, 1, 1}));
  EXPECT_EQ(to_host(rolling_sum(x(), {INT64_MAX, 0, 1, true})), (vector<float>{6, 6, 6}));
}

TEST_P(Scans, UsualDataNeedsNoExactFinish) {
  Random random(8);
  std::normal_distribution<double> normal(100, 1);
  vector<double> values(5000);
  std::ranges::generate(values, [&] { return normal(random); });
  const Data<double> doubles(on_gpu(), values);
  const Data<float> singles(on_gpu(), {values.begin(), values.end()});
  const auto scan_all = [](const auto& x) {
    cumsum(x);
    rolling_mean(x, {3});
    rolling_std(x, {1000});
  };
  EXPECT_EQ(paths_of(on_gpu(), [&] { scan_all(doubles()); }), Paths{});
  EXPECT_EQ(paths_of(on_gpu(), [&] { scan_all(singles()); }), Paths{});
  const Data<double> huge(on_gpu(), {1e300, -1e300, 1e299});
  EXPECT_EQ(paths_of(on_gpu(), [&] { rolling_std(huge(), {2}); }), Paths{Path::exact});
}

TEST_P(Scans, InPlace) {
  Random random(9);
  for (const DType type : {DType::float32, DType::float64}) {
    for (const bool exclusive : {false, true}) {
      const Located data(make_sample(type, Kind::cancelling, 3000, random), on_gpu());
      const ScanAsk ask{.exclusive = exclusive};
      const vector<uint64_t> expected = scanned(data.all(), ask);
      plan_of(data.all(), ask).run(const_cast<void*>(data.all().data), {});
      EXPECT_EQ(scanned(data.all(), {.statistic = "max"}), expected);
    }
  }
}

TEST_P(Scans, AnOverflowInPlaceLosesNothing) {
  vector<int64_t> values(3000, 1);
  for (const int64_t place : {127, 128, 2047, 2999}) {
    values[place] = INT64_MAX;
    const Array<int64_t> x = cumsum(Data<int64_t>(on_gpu(), values)({-1, 1}), axes(1));
    const std::string message = message_of<OverflowError>([&] { cumsum(x, all_axes(), into(x.data())); });
    EXPECT_TRUE(contains(message, "index " + std::to_string(place) + " does not fit in int64"));
    EXPECT_EQ(to_host(x), values);
    const Located data(Sample::of(values), on_gpu());
    EXPECT_TRUE(scan_agrees(data, data.all(), {.exclusive = true}));
    values[place] = 1;
  }
  const Array<int64_t> x = cumsum(Data<int64_t>(on_gpu(), values)());
  exclusive_cumsum(x, all_axes(), into(x.data()));
  EXPECT_EQ(to_host(x).back(), 2999 * 3000 / 2);
}

TEST_P(Scans, BadArgumentsAreNamed) {
  const Array<float> x = cumsum(Data<float>(on_gpu(), {1, 1, 1, 1})());
  const auto refusal = [](const auto& call) { return message_of<ArgumentError>(call); };
  EXPECT_TRUE(contains(refusal([&] { rolling_mean(x, {0}); }), "the window is 0"));
  EXPECT_TRUE(contains(refusal([&] { rolling_mean(x, {.length = 2, .min_count = 3}); }), "min_count is 3"));
  EXPECT_TRUE(contains(refusal([&] { rolling_mean(x, {2, 1}); }), "axis 1"));
  EXPECT_TRUE(contains(refusal([&] { rolling_mean(x, {2}, into(x.data())); }), "overlaps the input"));
  EXPECT_TRUE(contains(refusal([&] { cumsum(slice(x, 0, 0, 3), axes(0), into(x.data() + 1)); }),
                       "overlaps the input"));
  EXPECT_TRUE(contains(refusal([&] { cumsum(slice(x, 0, 0, 4, 2), axes(0), into(x.data())); }),
                       "overlaps the input"));
  const Data<int> offsets(on_gpu(), {0, 3, 2, 4});
  EXPECT_TRUE(
      contains(refusal([&] { cumsum(x, segments(offsets()), into(x.data())); }), "decrease, from 3 to 2"));
  EXPECT_TRUE(contains(refusal([&] { cumsum(x, groups(offsets())); }), "not by group"));
  EXPECT_TRUE(contains(message_of<DTypeError>([&] { cumsum<float>(offsets()); }), "int64 or float64"));
  EXPECT_EQ(to_host(x), (vector<float>{1, 2, 3, 4}));
}

}  // namespace
}  // namespace onefold::testing
