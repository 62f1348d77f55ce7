// Every reduction against the oracle, bit for bit.
#include <cfenv>
#include <cfloat>
#include <cmath>

#include "support/backends.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(Reduce);

Ask random_ask(Random& random) {
  return {random() % 2 == 0, static_cast<std::int64_t>(random() % 4) - 1, static_cast<int>(random() % 3) * 4};
}

// With each result type, and with and without skipping.
::testing::AssertionResult always_agrees(const Sample& sample, bool on_gpu) {
  const Oracle oracle = oracle_of(sample);
  const Placed placed(sample, on_gpu);
  for (const Ask ask : {Ask{false, 0, 0}, Ask{true, 1, 4}, Ask{true, 0, 8}}) {
    if (auto result = agrees(placed.all(), ask, oracle.answers(ask)); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

// A GPU tile is at most 4 KiB. A CPU block is 8 KiB, or for floats up to 4096 elements.
TEST_P(Reduce, EveryLengthPastTwoTiles) {
  Random random(1);
  for (const DType type : all_types()) {
    const std::size_t cpu_tile = std::max(8192 / size_of(type), is_float(type) ? 4096 : 0);
    const std::size_t longest = (2 * (on_gpu() ? 4096 / size_of(type) : cpu_tile)) + 70;
    const Sample sample = make_sample(type, is_float(type) ? Kind::positive : Kind::wide, longest, random);
    const Placed placed(sample, on_gpu());
    Oracle oracle(type);
    for (std::size_t length = 0; length < longest; ++length) {
      ASSERT_TRUE(agrees(placed.all().sub(0, length), {}, oracle.answers({})));
      oracle.add(sample.bits(length));
    }
  }
}

TEST_P(Reduce, EveryMisalignment) {
  Random random(2);
  for (const DType type : all_types()) {
    const std::size_t offsets = 128 / size_of(type);
    const Sample sample = make_sample(type, Kind::outliers, offsets + (9000 / size_of(type)), random);
    const Placed placed(sample, on_gpu());
    for (std::size_t first = 0; first < offsets; ++first) {
      for (const std::size_t length : {std::size_t{1}, offsets - first, sample.size() - first}) {
        ASSERT_TRUE(agrees(placed.all().sub(first, length), {}, oracle_of(sample, first, length).answers({})))
            << "from " << first;
      }
    }
  }
}

TEST_P(Reduce, EveryKindOfData) {
  Random random(3);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      for (int round = 0; round < (is_float(type) ? 12 : 2); ++round) {
        const Sample sample = make_sample(type, kind, random() % (round % 2 == 0 ? 20000 : 40), random);
        const Ask ask = random_ask(random);
        ASSERT_TRUE(agrees(Placed(sample, on_gpu()).all(), ask, oracle_of(sample).answers(ask)))
            << "kind " << static_cast<int>(kind);
      }
    }
  }
}

// A GPU first tries these in doubles.
TEST_P(Reduce, SmallFloatSums) {
  Random random(6);
  for (const DType type : {DType::bfloat16, DType::float32, DType::float64}) {
    for (const Kind kind : all_kinds()) {
      for (const std::size_t size : {1, 2, 3, 33, 129, 1025, 4096, 4097, 8192, 8193, 70'001}) {
        const Sample sample = make_sample(type, kind, size, random);
        const Ask ask = random_ask(random);
        ASSERT_TRUE(agrees(Placed(sample, on_gpu()).all(), ask, oracle_of(sample).answers(ask)))
            << "kind " << static_cast<int>(kind) << ", size " << size;
      }
    }
  }
}

// On both sides of the limit of that kernel, whose counts of NaNs and digits these fill.
TEST_P(Reduce, LargestSmallFloatSums) {
  Random random(7);
  const std::size_t limit = on_gpu() ? 1 << 23 : 1 << 20;
  for (const DType type : {DType::float32, DType::float64}) {
    for (const Kind kind : {Kind::positive, Kind::cancelling, Kind::specials}) {
      const Sample sample = make_sample(type, kind, limit + 1, random);
      const Placed placed(sample, on_gpu());
      Oracle oracle = oracle_of(sample, 0, limit);
      const Ask ask{.skip_nan = true};
      ASSERT_TRUE(agrees(placed.all().sub(0, limit), ask, oracle.answers(ask)));
      oracle.add(sample.bits(limit));
      ASSERT_TRUE(agrees(placed.all(), ask, oracle.answers(ask)));
    }
  }
  std::vector<float> missing(limit, NAN);
  ASSERT_TRUE(always_agrees(Sample::of(missing), on_gpu()));
  missing.back() = 3;
  ASSERT_TRUE(always_agrees(Sample::of(missing), on_gpu()));
}

// Only some of a GPU's blocks add their values again, and each launch must leave nothing to the next.
TEST_P(Reduce, SmallSumsThatCancelInPlaces) {
  Random random(8);
  std::normal_distribution<float> normal;
  for (int round = 0; round < 24; ++round) {
    std::vector<float> values(9000 + (random() % 200'000));
    for (std::size_t k = 1; k < values.size(); k += 2) values[k] = -(values[k - 1] = normal(random));
    for (int pair = 0; pair < round % 4; ++pair) {
      const float large = std::ldexp(normal(random), 30 * (pair + 1));
      values[random() % values.size()] = large;
      values[random() % values.size()] = -large;
    }
    const Sample sample =
        round % 3 == 0 ? Sample::of(std::vector<double>(values.begin(), values.end())) : Sample::of(values);
    ASSERT_TRUE(agrees(Placed(sample, on_gpu()).all(), {}, oracle_of(sample).answers({}))) << round;
  }
}

TEST_P(Reduce, SeveralBlocksAndThreads) {
  Random random(4);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::drifting, Kind::repeated, Kind::sparse_nan}) {
      if (!is_float(type) && kind != Kind::drifting) continue;
      const Sample sample = make_sample(type, kind, (1'200'000 + (random() % 9999)) / size_of(type), random);
      const Placed placed(sample, on_gpu());
      const Ask ask = random_ask(random);
      const Answers expected = oracle_of(sample, 1).answers(ask);
      for (const int threads : {1, 2, 7}) {
        ASSERT_TRUE(agrees(placed.all().sub(1, sample.size() - 1), ask, expected, threads));
      }
    }
  }
}

// Small enough for compute-sanitizer, and through every path of every kernel.
TEST_P(Reduce, OneOfEach) {
  Random random(5);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::outliers, Kind::sparse_nan, Kind::cancelling}) {
      const Sample sample =
          make_sample(type, kind, (kind == Kind::sparse_nan ? 5001 : 150'001) / size_of(type), random);
      const Ask ask{.skip_nan = true};
      const Placed placed(sample, on_gpu());
      ASSERT_TRUE(agrees(placed.all().sub(3, sample.size() - 3), ask, oracle_of(sample, 3).answers(ask)));
    }
  }
}

TEST_P(Reduce, Every16BitFloat) {
  for (const DType type : {DType::float16, DType::bfloat16}) {
    for (std::uint64_t start = 0; start < 65536; start += 128) {
      Sample sample{type, {}};
      for (std::uint64_t bits = start; bits < start + 128; ++bits) sample.push(bits);
      ASSERT_TRUE(always_agrees(sample, on_gpu()));
    }
  }
}

// Sums at, just under and just over a tie, with an even and an odd neighbour, from subnormal to overflow.
template <class T>
void check_ties(bool on_gpu) {
  using Limits = std::numeric_limits<T>;
  const T least = Limits::denorm_min();
  for (const T large : {T{1}, T{1} + Limits::epsilon(), T{2} - Limits::epsilon(), Limits::max(),
                        std::nextafter(Limits::max(), T{0}), 4 * Limits::min()}) {
    const T half_step = (large - std::nextafter(large, T{0})) / (large == 1 || large < 1 ? 1 : 2);
    for (const T nudge : {T{0}, least, -least}) {
      for (const T sign : {T{1}, T{-1}}) {
        ASSERT_TRUE(always_agrees(Sample::of<T>({sign * large, sign * half_step, nudge}), on_gpu));
        ASSERT_TRUE(always_agrees(Sample::of<T>({sign * large, sign * half_step, nudge, 0}), on_gpu));
      }
    }
  }
  for (const T odd : {least, 3 * least, -least, -3 * least}) {
    ASSERT_TRUE(always_agrees(Sample::of<T>({odd, 0}), on_gpu));
    ASSERT_TRUE(always_agrees(Sample::of<T>({odd, 0, 0}), on_gpu));
  }
}

TEST_P(Reduce, RoundsTiesToEven) {
  check_ties<float>(on_gpu());
  check_ties<double>(on_gpu());
  // Its std is exactly 2^53 + 1, a tie in the root.
  ASSERT_TRUE(always_agrees(Sample::of<std::int64_t>({0, (std::int64_t{1} << 54) + 2}), on_gpu()));
  ASSERT_TRUE(always_agrees(Sample::of<std::int64_t>({0, (std::int64_t{1} << 54) + 6}), on_gpu()));
}

TEST_P(Reduce, SpecialValues) {
  const double inf = INFINITY;
  const double nan = NAN;
  const std::vector<std::vector<double>> cases = {{-0.0},
                                                  {-0.0, -0.0},
                                                  {0.0, -0.0},
                                                  {-0.0, 0.0},
                                                  {inf},
                                                  {-inf, 1},
                                                  {inf, -inf},
                                                  {nan},
                                                  {-nan, nan},
                                                  {1, nan, inf},
                                                  {nan, -inf},
                                                  {nan, inf},
                                                  {5, -5},
                                                  {DBL_MAX, DBL_MAX},
                                                  {DBL_MAX, DBL_MAX, -DBL_MAX},
                                                  {1e300, 1e-300, -1e300}};
  for (const std::vector<double>& values : cases) {
    for (const int copies : {1, 3000}) {
      std::vector<double> doubles;
      for (int k = 0; k < copies; ++k) doubles.insert(doubles.end(), values.begin(), values.end());
      ASSERT_TRUE(always_agrees(Sample::of(doubles), on_gpu()));
      ASSERT_TRUE(always_agrees(Sample::of(std::vector<float>(doubles.begin(), doubles.end())), on_gpu()));
    }
  }
}

// One sign and full fractions at the top of a window, with the last bit of a value far below: for each
// distance, the hardest case for the exactness of the fast path.
template <class T>
void check_window_edges(bool on_gpu) {
  const T large = std::nextafter(T{8}, T{0});
  for (int distance = 14; distance < 44; ++distance) {
    for (const T sign : {T{1}, T{-1}}) {
      std::vector<T> values(8192, sign * large);
      const T small = std::ldexp(T{1} + std::numeric_limits<T>::epsilon(), 3 - distance);
      values[8191] = values[5] = small;
      // The second half cancels all but the small values, so that a lost bit shows.
      values.insert(values.end(), 8190, -sign * large);
      ASSERT_TRUE(always_agrees(Sample::of(values), on_gpu)) << distance;
    }
  }
}

TEST_P(Reduce, WindowEdges) {
  check_window_edges<float>(on_gpu());
  check_window_edges<double>(on_gpu());
}

// Too many outliers for a window, while the other values all meet in one cell of the tables.
template <class T>
void check_full_cells(bool on_gpu) {
  std::vector<T> values(300'000, std::nextafter(T{-2}, T{0}));
  for (std::size_t k = 0; k < values.size(); k += 16) values[k] = std::numeric_limits<T>::min();
  const Sample sample = Sample::of(values);
  ASSERT_TRUE(agrees(Placed(sample, on_gpu).all(), {}, oracle_of(sample).answers({}), 1));
}

// The same for bfloat16, whose blocks a CPU first adds in plain doubles.
TEST_P(Reduce, EdgesOfPlainSums) {
  for (int distance = 28; distance < 44; ++distance) {
    Sample sample{DType::bfloat16, {}};
    for (int k = 0; k < 8192; ++k) sample.push(k == 5 ? 0x4081 - (distance << 7) : 0x40ff);
    for (int k = 0; k < 8191; ++k) sample.push(0xc0ff);
    ASSERT_TRUE(always_agrees(sample, on_gpu())) << distance;
  }
}

TEST_P(Reduce, FullCellsOfWideData) {
  check_full_cells<float>(on_gpu());
  check_full_cells<double>(on_gpu());
}

TEST_P(Reduce, ExtremeDegreesOfFreedom) {
  const Sample sample = Sample::of<double>({1, 2, 4.5});
  const Placed placed(sample, on_gpu());
  for (const std::int64_t ddof :
       {INT64_MIN, std::int64_t{-1} << 40, std::int64_t{2}, std::int64_t{3}, INT64_MAX}) {
    ASSERT_TRUE(agrees(placed.all(), {.ddof = ddof}, oracle_of(sample).answers({.ddof = ddof})));
  }
}

TEST_P(Reduce, IgnoresTheCallersRoundingMode) {
  Random random(6);
  const Sample sample = make_sample(DType::float64, Kind::positive, 200'000, random);
  const Placed placed(sample, on_gpu());
  const Answers expected = oracle_of(sample).answers({});
  const Answers expected_short = oracle_of(sample, 0, 5000).answers({});
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    EXPECT_TRUE(agrees(placed.all(), {}, expected, 3));
    EXPECT_TRUE(agrees(placed.all().sub(0, 5000), {}, expected_short));
    EXPECT_EQ(std::fegetround(), mode);
  }
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace onefold::testing
