// Reductions along axes, by segment and by group, against the oracle.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Axes);
ON_EVERY_BACKEND(Segments);
ON_EVERY_BACKEND(Groups);

const vector<DType> kFloats = {DType::float32, DType::float64};

template <class T>
T pick(const vector<T>& choices, Random& random) {
  return choices[random() % choices.size()];
}

Ask any_ask(Random& random) {
  return {random() % 2 == 0, static_cast<int64_t>(random() % 3), pick<int>({0, 0, 4, 8}, random)};
}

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

::testing::AssertionResult agrees_by_segment(const Located& data, const ArrayView& view,
                                             const vector<int64_t>& offsets, Ask ask = {}) {
  const vector<std::uint64_t> elements = data.read(view);
  vector<Members> members(offsets.size() - 1);
  for (std::size_t k = 0; k < members.size(); ++k) {
    for (int64_t at = offsets[k]; at < offsets[k + 1]; ++at) members[k].add(elements[at], at);
  }
  const Data<int64_t> placed(view.on_device, offsets);
  return agrees(view, segments(placed()), members, ask, 3);
}

template <class Label>
::testing::AssertionResult agrees_by_group(const Located& data, int count, Random& random, Ask ask = {}) {
  vector<Label> labels(data.sample().size());
  vector<Members> members(count);
  for (std::size_t k = 0; k < labels.size(); ++k) {
    labels[k] = static_cast<Label>(random() % count);
    members[labels[k]].add(data.sample().bits(k), static_cast<int64_t>(k));
  }
  const Data<Label> placed(data.all().on_device, labels);
  return agrees(data.all(), groups(placed(), count), members, ask, 3);
}

vector<int64_t> random_offsets(int64_t size, const std::function<int64_t()>& length) {
  vector<int64_t> offsets{0};
  while (offsets.back() < size) offsets.push_back(std::min(size, offsets.back() + length()));
  return offsets;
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

TEST_P(Segments, EveryMixOfLengths) {
  Random random(8);
  const vector<std::function<int64_t()>> mixes = {
      [&] { return random() % 4; },
      [&] { return random() % 9; },
      [&] { return random() % 33; },
      [&] { return random() % 130; },
      [&] { return random() % 700; },
      [&] { return random() % 5000; },
      [&] { return random() % 40 == 0 ? random() % 3000 : random() % 3; },
      [&] { return random() % 1500 == 0 ? 3000 : 0; }};
  for (const auto& mix : mixes) {
    for (const DType type : {DType::float32, DType::float32, DType::float64, pick(all_types(), random)}) {
      const Located data(
          make_sample(type, random() % 2 == 0 ? Kind::narrow : pick(all_kinds(), random), 6000, random),
          on_gpu());
      ASSERT_TRUE(agrees_by_segment(data, data.all(), random_offsets(6000, mix), any_ask(random)));
    }
  }
}

TEST_P(Segments, EveryTypeAndKindOfData) {
  Random random(16);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 3200, random), on_gpu());
      // Around the width of a vector, and one that is summed in pieces.
      vector<int64_t> offsets =
          random_offsets(1000, [&] { return random() % (random() % 2 == 0 ? 10 : 140); });
      offsets.push_back(3200);
      ASSERT_TRUE(agrees_by_segment(data, data.all(), offsets, any_ask(random)))
          << "kind " << static_cast<int>(kind);
    }
  }
}

TEST_P(Segments, OneHugeAmongTiny) {
  Random random(9);
  const Located data(make_sample(DType::float32, Kind::narrow, 1'200'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_segment(data, data.all(), {3, 5, 5, 1'100'000, 1'100'001, 1'199'000}));
}

template <class Offset>
void check_offsets_of_type(bool on_gpu, int size, Random& random) {
  vector<float> values(size);
  std::iota(values.begin(), values.end(), 0);
  const vector<int64_t> offsets = random_offsets(size, [&] { return random() % 3 / 2; });
  vector<Offset> spaced;  // backwards, with a wrong one between each two
  vector<float> expected;
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    spaced.insert(spaced.begin(), {static_cast<Offset>(offsets[k]), static_cast<Offset>(-1)});
    if (k > 0) expected.push_back(offsets[k] > offsets[k - 1] ? values[offsets[k - 1]] : 0);
  }
  const Data<float> x(on_gpu, values);
  const auto by_offsets = [&] {
    const Data<Offset> placed(on_gpu, spaced);
    return to_host(sum(x(), segments(slice(placed(), 0, std::ssize(spaced) - 2, -1, -2))));
  };
  EXPECT_EQ(by_offsets(), expected);
  for (const int place : {288, 257, 256, 255, 64, 33}) {
    spaced[spaced.size() - 2 - (2 * place)] = 0;
    EXPECT_TRUE(contains(message_of<ArgumentError>(by_offsets), "to 0 at offset " + std::to_string(place)));
  }
}

TEST_P(Segments, OffsetsOneOfEach) {
  Random random(15);
  check_offsets_of_type<std::uint8_t>(on_gpu(), 250, random);
  check_offsets_of_type<std::int16_t>(on_gpu(), 3000, random);
  check_offsets_of_type<int>(on_gpu(), 3000, random);
  check_offsets_of_type<std::uint64_t>(on_gpu(), 3000, random);
  check_offsets_of_type<int64_t>(on_gpu(), 3000, random);
}

TEST_P(Segments, StridedInputAndNoSegments) {
  Random random(10);
  const Located data(make_sample(DType::float32, Kind::narrow, 9000, random), on_gpu());
  ASSERT_TRUE(agrees_by_segment(data, data.strided({3000}, {-3}, 8999),
                                random_offsets(3000, [&] { return random() % 50; })));
  ASSERT_TRUE(agrees_by_segment(data, data.all(), {7}));
  ASSERT_TRUE(agrees_by_segment(data, data.strided({0}, {1}, 0), {0, 0, 0}));
}

TEST_P(Groups, EveryTypeAndKindOfData) {
  Random random(11);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 500, random), on_gpu());
      ASSERT_TRUE(random() % 2 == 0
                      ? agrees_by_group<int>(data, pick<int>({1, 7, 150}, random), random, any_ask(random))
                      : agrees_by_group<std::uint8_t>(data, 30, random, any_ask(random)))
          << "kind " << static_cast<int>(kind);
    }
  }
}

TEST_P(Groups, ManyElementsOrManyGroups) {
  Random random(12);
  const Located many(make_sample(DType::float32, Kind::narrow, 600'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_group<int64_t>(many, 1000, random));
  const Located few(make_sample(DType::float64, Kind::narrow, 30'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_group<unsigned>(few, 12'000, random));
}

}  // namespace
}  // namespace onefold::testing
