// Reductions along axes, against the oracle.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Axes);

const vector<DType> kFloats = {DType::float32, DType::float64};

::testing::AssertionResult agrees_along(const Located& data, const ArrayView& view, const Shape& list,
                                        Ask ask = {}, int threads = 0) {
  return agrees(view, axes(list), members_along(data.read(view), view.shape, list), ask, threads);
}

::testing::AssertionResult agrees_both_ways(const Located& data, int64_t columns, Ask ask = {},
                                            int threads = 0) {
  const ArrayView matrix = data.shaped({-1, columns});
  const auto down = agrees_along(data, matrix, {0}, ask, threads);
  return down ? agrees_along(data, matrix, {1}, ask, threads) : down;
}

TEST_P(Axes, EveryPermutationAndSubset) {
  Random random(1);
  for (const Shape& shape : vector<Shape>{{}, {37}, {5, 19}, {3, 7, 4}, {2, 3, 4, 5}}) {
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    const int64_t size = std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
    do {
      for (const DType type : {DType::float32, pick(all_types(), random)}) {
        const Located data(make_sample(type, pick(all_kinds(), random), size, random), on_gpu());
        const ArrayView view = detail::transposed(data.shaped(shape), order);
        for (unsigned subset = 0; subset < 1U << shape.size(); ++subset) {
          Shape list;
          std::ranges::copy_if(order, std::back_inserter(list),
                               [&](int64_t axis) { return ((subset >> axis) & 1) != 0; });
          ASSERT_TRUE(agrees_along(data, view, list, any_ask(random)));
        }
      }
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_P(Axes, SlicedReversedBroadcastAndMasked) {
  Random random(2);
  for (int round = 0; round < 300; ++round) {
    const Located data(make_sample(pick(all_types(), random), pick(all_kinds(), random), 20000, random),
                       on_gpu());
    Sample flags{DType::boolean, {}};
    for (int k = 0; k < 20000; ++k) flags.push(random() % 3);
    const Located mask(flags, on_gpu());
    Shape shape, strides, mask_strides, list;
    for (int64_t axis = 0, rank = 1 + (round % 4); axis < rank; ++axis) {
      shape.push_back(rank < 3 ? pick<int64_t>({0, 1, 2, 7, 33, axis == 0 ? 150 : 9}, random)
                               : pick<int64_t>({1, 2, 3, 6}, random));
      strides.push_back(pick<int64_t>({0, 1, 1, -1, 2, -3, 6, 18, -40}, random));
      mask_strides.push_back(pick<int64_t>({0, 1, -1, 6, 33}, random));
      if (random() % 2 == 0) list.push_back(axis);
    }
    const ArrayView view = data.strided(shape, strides, 10001);
    Over over = axes(list);
    if (round % 3 == 0) over.mask = mask.strided(shape, mask_strides, 10000);
    const auto members = members_along(data.read(view), shape, list,
                                       over.mask ? mask.read(*over.mask) : vector<std::uint64_t>{});
    ASSERT_TRUE(agrees(view, over, members, any_ask(random))) << "round " << round;
  }
}

TEST_P(Axes, EveryWidthOfMatrixAndKindOfData) {
  Random random(3);
  for (const Kind kind : all_kinds()) {
    for (const int columns : {2, 3, 4, 15, 16, 33, 64, 100, 1000}) {
      const DType type = columns % 3 == 0 ? pick(all_types(), random)
                                          : (random() % 3 == 0 ? DType::float64 : DType::float32);
      const Located data(make_sample(type, kind, (2500 / columns + 19) * columns, random), on_gpu());
      ASSERT_TRUE(agrees_both_ways(data, columns, any_ask(random))) << "kind " << static_cast<int>(kind);
    }
  }
}

// More lines than one block of a GPU takes, along rows, across planes and backwards.
TEST_P(Axes, LinesOfTwoToFourFloats) {
  constexpr int64_t kLines = 2100;
  Random random(23);
  int length = 2;
  for (const Kind kind : all_kinds()) {
    const Located data(make_sample(DType::float32, kind, kLines * 4, random), on_gpu());
    const Ask ask{.rounded_bytes = pick<int>({0, 8}, random)};
    ASSERT_TRUE(agrees_along(data, data.strided({kLines, length}, {length, 1}, 0), {1}, ask));
    ASSERT_TRUE(agrees_along(data, data.strided({length, kLines}, {kLines, -1}, kLines - 1), {0}, ask));
    length = length == 4 ? 2 : length + 1;
  }
}

// A GPU has kernels for each size of element: for very short lines, for whole 16-byte words and for others.
// It cuts few long lines into pieces.
TEST_P(Axes, EveryTypeInEveryLayout) {
  Random random(17);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::positive, Kind::repeated, Kind::wide, Kind::specials}) {
      const Located data(make_sample(type, kind, 9600, random), on_gpu());
      const int columns = pick<int>({5, 25, 4800}, random);
      ASSERT_TRUE(agrees_both_ways(data, 48, any_ask(random)));
      ASSERT_TRUE(agrees_along(data, data.strided({9600 / columns / 2, columns}, {columns, 1}, 0), {1},
                               any_ask(random)));
      ASSERT_TRUE(agrees_along(data, data.shaped({-1, 2}), {0}, any_ask(random)));
      ASSERT_TRUE(agrees_along(data, data.strided({3, 5, 32}, {800, 48, 1}, 16), {2}, any_ask(random)));
    }
  }
}

// Large enough for every way in which a GPU lays threads over lines: in teams, across lines, and in pieces.
TEST_P(Axes, RandomShapesOfManyBlocks) {
  Random random(21);
  for (int round = 0; round < (on_gpu() ? 200 : 10); ++round) {
    Shape shape(2 + (random() % 4));
    Shape order(shape.size());
    Shape list;
    int64_t size = 1;
    for (int64_t& length : shape) {
      length = pick<int64_t>({2, 3, 4, 7, 8, 16, 24, 49, 64, 130, 512, 1000, 4096, 9001}, random);
      size *= length = std::min(length, std::max<int64_t>(60'000 / size, 1));
    }
    std::ranges::shuffle(shape, random);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::copy_if(order, std::back_inserter(list),
                         [&](int64_t /*axis*/) { return random() % 2 == 0; });
    std::ranges::shuffle(order, random);
    const DType type = round % 2 == 0 ? DType::float32 : pick(all_types(), random);
    const Kind kind = round % 3 == 0 ? pick(all_kinds(), random)
                                     : pick<Kind>({Kind::positive, Kind::drifting, Kind::sparse_nan}, random);
    const Located data(make_sample(type, kind, size, random), on_gpu());
    vector<std::uint8_t> flags(size);
    for (auto& flag : flags) flag = random() % 5 * 60;
    const Located mask(Sample::of(flags), on_gpu());
    const ArrayView view = detail::transposed(data.shaped(shape), order);
    Over over = axes(list);
    if (random() % 3 == 0) over.mask = detail::transposed(mask.shaped(shape), order);
    const auto members = members_along(data.read(view), view.shape, list,
                                       over.mask ? mask.read(*over.mask) : vector<std::uint64_t>{});
    ASSERT_TRUE(agrees(view, over, members, any_ask(random))) << "round " << round;
  }
}

template <class T>
void check_lines_of_one_value(bool on_gpu, T value) {
  const Located data(Sample::of(vector<T>(9600, value)), on_gpu);
  for (const int columns : {4, 32, 4800}) {
    for (const bool skip_nan : {false, true})
      EXPECT_TRUE(agrees_along(data, data.shaped({-1, columns}), {1}, {.skip_nan = skip_nan}));
  }
}

TEST_P(Axes, LinesOfOneExtremeValue) {
  check_lines_of_one_value<std::int8_t>(on_gpu(), INT8_MIN);
  check_lines_of_one_value<std::uint16_t>(on_gpu(), UINT16_MAX);
  check_lines_of_one_value<std::uint32_t>(on_gpu(), 0);
  check_lines_of_one_value<int64_t>(on_gpu(), INT64_MIN);
  check_lines_of_one_value<std::uint64_t>(on_gpu(), UINT64_MAX);
  check_lines_of_one_value<float>(on_gpu(), NAN);
  check_lines_of_one_value<float>(on_gpu(), -INFINITY);
  for (const double value : {0.1, -1.1e300, 1.1e-300}) check_lines_of_one_value(on_gpu(), value);
}

template <class T>
void check_sums_as_64_bits(bool on_gpu, Random& random) {
  using Sum = std::conditional_t<std::is_signed_v<T>, int64_t, std::uint64_t>;
  for (const int length : {3, 48, 5000}) {
    vector<T> values;
    vector<Sum> expected(7);
    for (int k = 0; k < 7 * length; ++k)
      expected[k / length] += values.emplace_back(static_cast<T>(random()));
    const Data<T> x(on_gpu, values);
    const Data<int64_t> offsets(on_gpu, random_offsets(std::ssize(values), [&] { return length; }));
    EXPECT_EQ(to_host(sum(x({7, length}), axes(1))), expected);
    EXPECT_EQ(to_host(sum(x(), segments(offsets()))), expected);
  }
}

TEST_P(Axes, NarrowIntegersSumAs64Bits) {
  Random random(18);
  check_sums_as_64_bits<std::int8_t>(on_gpu(), random);
  check_sums_as_64_bits<std::uint16_t>(on_gpu(), random);
  check_sums_as_64_bits<int>(on_gpu(), random);
  check_sums_as_64_bits<unsigned>(on_gpu(), random);
}

// A row for each binade, so the results pass through overflow and the subnormals. Few bits make ties.
TEST_P(Axes, SpreadsAtEveryScale) {
  Random random(19);
  vector<double> values;
  for (int binade = -1074; binade < 1020; ++binade) {
    const double base = random() % 3 == 0 ? 0 : 1;
    const int below = pick<int>({0, 3, 30}, random);
    const int bits = pick<int>({3, 27, 52}, random);
    for (int k = 0; k < 4; ++k) {
      const double part = std::ldexp(static_cast<double>(random() >> (64 - bits)), -bits - below);
      values.push_back(random() % 40 == 0 ? 0x1p-1074 : std::ldexp(base - part, binade));
    }
  }
  const Located doubles(Sample::of(values), on_gpu());
  const Located floats(Sample::of(vector<float>(&values[4 * (1074 - 150)], &values[4 * (1074 + 126)])),
                       on_gpu());
  for (const Ask ask : {Ask{}, Ask{.ddof = 1, .rounded_bytes = 4}}) {
    ASSERT_TRUE(agrees_along(doubles, doubles.shaped({-1, 4}), {1}, ask));
    ASSERT_TRUE(agrees_along(doubles, doubles.strided({160, 300}, {48, 1}, 0), {1}, ask));
    for (const int columns : {2, 4, 16})
      ASSERT_TRUE(agrees_along(floats, floats.shaped({-1, columns}), {1}, ask));
  }
}

// The norm of a power of two and a far smaller one is all but a tie, and so gets a second try.
TEST_P(Axes, NormsOfIntegersNearATie) {
  for (const DType type : {DType::int32, DType::uint32, DType::int64, DType::uint64}) {
    Sample sample{type, {}};
    for (int large = 0; large < (8 * size_of(type)) - 1; ++large) {
      for (int small = 0; small <= large; ++small) {
        sample.push(std::uint64_t{1} << large);
        sample.push(std::uint64_t{1} << small);
      }
    }
    const Located data(sample, on_gpu());
    for (const int bytes : {4, 8})
      ASSERT_TRUE(agrees_along(data, data.shaped({-1, 2}), {1}, {.rounded_bytes = bytes}));
  }
}

TEST_P(Axes, LongLinesThatStartAnywhere) {
  Random random(22);
  for (const DType type : all_types()) {
    for (const Shape& shape : {Shape{17, 1031}, Shape{2, 40'001}}) {
      const Kind kind = pick<Kind>({Kind::positive, Kind::repeated, Kind::sparse_nan}, random);
      const Located data(make_sample(type, kind, shape[0] * shape[1], random), on_gpu());
      const auto first = static_cast<int64_t>(random() % 4);
      ASSERT_TRUE(agrees_along(data, detail::sliced(data.shaped(shape), 1, first, shape[1], 1), {1},
                               any_ask(random)));
    }
  }
}

TEST_P(Axes, FewLongLinesOnManyThreads) {
  Random random(4);
  for (const auto& [type, kind] : vector<std::pair<DType, Kind>>{{DType::float32, Kind::narrow},
                                                                 {DType::float32, Kind::sparse_nan},
                                                                 {DType::float64, Kind::huge},
                                                                 {DType::int64, Kind::wide}}) {
    const int64_t size = kind == Kind::narrow ? 1'200'000 : 120'000;
    const Located data(make_sample(type, kind, size, random), on_gpu());
    ASSERT_TRUE(agrees_along(data, data.shaped({-1, 3}), {0}, {.skip_nan = kind == Kind::sparse_nan}, 4));
    ASSERT_TRUE(agrees_along(data, data.shaped({kind == Kind::narrow ? 1 : 4, -1}), {1}, {}, 4));
  }
}

TEST_P(Axes, LongMaskedLines) {
  Random random(5);
  const Located data(make_sample(DType::float32, Kind::cancelling, 90'000, random), on_gpu());
  vector<std::uint8_t> flags(90'000);
  for (auto& flag : flags) flag = random() % 4;
  const Located mask(Sample::of(flags), on_gpu());
  for (const Shape& list : vector<Shape>{{1}, {0, 1}, {0, 2}}) {
    const Shape shape{3, 6000, 5};
    const auto members = members_along(data.read(data.all()), shape, list, mask.read(mask.all()));
    ASSERT_TRUE(
        agrees(data.shaped(shape), axes(list).where(View<std::uint8_t>(mask.shaped(shape))), members));
  }
}

// Each row is a tie that only a far smaller term breaks, hidden among terms that cancel, over more binades
// than two doubles hold.
template <class T>
Sample hostile_rows(int rows, int length, Random& random) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  constexpr int kReach = std::numeric_limits<T>::max_exponent - 4;
  vector<T> values;
  for (int row = 0; row < rows; ++row) {
    const auto first = static_cast<int64_t>(values.size());
    const T sign = random() % 2 == 0 ? 1 : -1;
    values.push_back(sign * (1 + std::ldexp(T(random() % 4), 1 - kDigits)));
    values.push_back(sign * std::ldexp(T{1}, -kDigits));
    values.push_back(std::ldexp(T(static_cast<int>(random() % 3) - 1),
                                -kDigits - 1 - static_cast<int>(random() % (kReach - 30))));
    while (std::ssize(values) + 2 <= first + length) {
      values.push_back(
          std::ldexp(T(random() % (1 << 24)), static_cast<int>(random() % (2 * kReach)) - kReach - 24));
      values.push_back(-values.back());
    }
    values.resize(first + length);
    std::shuffle(values.begin() + first, values.end(), random);
  }
  return Sample::of(values);
}

Sample hostile_rows(DType type, int rows, int length, Random& random) {
  return type == DType::float32 ? hostile_rows<float>(rows, length, random)
                                : hostile_rows<double>(rows, length, random);
}

TEST_P(Axes, TiesAndCancellationThatDefeatTwoDoubles) {
  Random random(6);
  for (const DType type : kFloats) {
    for (const auto& [rows, length] :
         vector<std::pair<int, int>>{{600, 3}, {300, 4}, {300, 9}, {100, 64}, {20, 1000}, {3, 20000}}) {
      const Located by_row(hostile_rows(type, rows, length, random), on_gpu());
      ASSERT_TRUE(agrees_along(by_row, by_row.shaped({rows, length}), {1}));
      ASSERT_TRUE(agrees_by_segment(
          by_row, by_row.all(), random_offsets(int64_t{rows} * length, [size = length] { return size; })));
      Sample columns{type, {}};
      for (const std::uint64_t bits : by_row.read(detail::transposed(by_row.shaped({rows, length}), {})))
        columns.push(bits);
      const Located by_column(columns, on_gpu());
      ASSERT_TRUE(agrees_along(by_column, by_column.shaped({length, rows}), {0}));
    }
  }
}

TEST_P(Axes, ShortLinesFarFromZero) {
  Random random(13);
  for (const int columns : {2, 5, 100}) {
    vector<double> reals;
    vector<int64_t> nanoseconds;
    for (int k = 0; k < 40 * columns; ++k) {
      const int row = k / columns;
      const auto offset = static_cast<int64_t>(row % 3 == 0 ? 0 : random() >> (row % 3 == 1 ? 54 : 9));
      reals.push_back(k % 97 == 0 ? NAN
                                  : (row % 2 == 0 ? 1.7e9 : -0.1) + (1e-6 * static_cast<double>(offset)));
      nanoseconds.push_back(1'700'000'000'000'000'000 + offset);
    }
    ASSERT_TRUE(agrees_both_ways(Located(Sample::of(reals), on_gpu()), columns, {.skip_nan = true}));
    ASSERT_TRUE(agrees_both_ways(Located(Sample::of(nanoseconds), on_gpu()), columns, {.ddof = 1}));
  }
}

// The first element is far from the rest, or all are far from zero.
TEST_P(Axes, SpreadsOfLongColumns) {
  Random random(20);
  std::normal_distribution<float> normal;
  vector<float> values;
  for (int row = 0; row < 20'000; ++row) {
    values.insert(values.end(), {normal(random), 1e6F + normal(random), row == 0 ? 1e9F : normal(random),
                                 0.1F, static_cast<float>(row % 2), row == 9999 ? INFINITY : 1});
  }
  const Located data(Sample::of(values), on_gpu());
  for (const int64_t ddof : {0, 1})
    ASSERT_TRUE(agrees_along(data, data.shaped({-1, 6}), {0}, {.ddof = ddof}));
}

TEST_P(Axes, HalfPrecisionSums) {
  Random random(14);
  for (const DType type : {DType::float16, DType::bfloat16}) {
    for (const Kind kind : {Kind::narrow, Kind::wide, Kind::sparse_nan}) {
      const Located data(make_sample(type, kind, 6000, random), on_gpu());
      for (const int columns : {3, 40, 3000}) ASSERT_TRUE(agrees_both_ways(data, columns, any_ask(random)));
      ASSERT_TRUE(agrees_by_segment(data, data.all(), random_offsets(6000, [&] { return random() % 200; })));
    }
  }
}

TEST_P(Axes, OneOfEach) {
  Random random(7);
  for (const DType type : {DType::float32, DType::float64, DType::int16, DType::bfloat16}) {
    const Located data(size_of(type) > 2 ? hostile_rows(type, 2, 18000, random)
                                         : make_sample(type, Kind::wide, 36000, random),
                       on_gpu());
    ASSERT_TRUE(agrees_along(data, data.shaped({2, -1}), {1}));
    ASSERT_TRUE(agrees_along(data, data.strided({3000, 3}, {3, 1}, 0), {0}));
    ASSERT_TRUE(agrees_along(data, data.strided({40, 3}, {3, 1}, 1), {1}));
    ASSERT_TRUE(agrees_along(data, data.strided({9, 64}, {64, 1}, 0), {1}));
    ASSERT_TRUE(
        agrees_by_segment(data, data.all(), {1, 1, 4, 9, 9, 10, 12, 13, 15, 16, 19, 20, 22, 200, 201, 4000}));
    const Located few(make_sample(type, Kind::huge, 700, random), on_gpu());
    ASSERT_TRUE(agrees_by_group<int>(few, 5, random));
    ASSERT_TRUE(agrees_by_group<int>(few, 2500, random));
  }
  const Located narrow(make_sample(DType::float32, Kind::narrow, 5000, random), on_gpu());
  ASSERT_TRUE(agrees_by_segment(narrow, narrow.strided({4999}, {1}, 1),
                                random_offsets(4999, [&] { return random() % 30; })));
}

}  // namespace
}  // namespace onefold::testing
