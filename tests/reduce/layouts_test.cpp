// Contiguous arrays of several axes, which the CPU reads in place, against the oracle.
#include <numeric>

#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Layouts);

int64_t size_of_shape(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

::testing::AssertionResult agrees_over(const Located& data, const Shape& shape, const Shape& list,
                                       bool masked, Ask ask, Random& random, int threads = 0) {
  vector<std::uint8_t> flags(size_of_shape(shape));
  for (auto& flag : flags) flag = random() % 3 * 127;
  const Located mask(Sample::of(flags), data.all().on_device);
  const auto members = members_along(data.read(data.all()), shape, list,
                                     masked ? mask.read(mask.all()) : vector<std::uint64_t>{});
  const Over over = masked ? axes(list).where(View<std::uint8_t>(mask.shaped(shape))) : axes(list);
  return agrees(data.shaped(shape), over, members, ask, threads) << ::testing::PrintToString(shape);
}

TEST_P(Layouts, AnyAxesOfFour) {
  Random random(1);
  for (int round = 0; round < 140; ++round) {
    Shape shape;
    Shape list;
    for (int axis = 0; axis < 4; ++axis) {
      shape.push_back(axis == round % 4 ? pick<int64_t>({8, 17, 40}, random)
                                        : pick<int64_t>({1, 2, 3, 5}, random));
      if ((((round % 14) + 1) >> axis & 1) != 0) list.push_back(axis);
    }
    const auto type = pick<DType>(
        {DType::float32, DType::float32, DType::float64, DType::float64, DType::float16, DType::bfloat16},
        random);
    const Kind kind = round % 3 == 0 ? Kind::narrow : pick(all_kinds(), random);
    const Located data(make_sample(type, kind, size_of_shape(shape), random), on_gpu());
    ASSERT_TRUE(agrees_over(data, shape, list, random() % 4 == 0, any_ask(random), random))
        << "round " << round;
  }
}

// Long rows in several pieces, short ones turned, columns in several blocks and tiles, and narrow matrices
// taken several rows at a time.
TEST_P(Layouts, PastOneBlock) {
  Random random(2);
  for (const auto& [shape, list] : vector<std::pair<Shape, Shape>>{{{2, 3, 4200}, {0, 2}},
                                                                   {{2100, 5}, {0}},
                                                                   {{2, 300, 3}, {2}},
                                                                   {{3, 20, 7, 7}, {0, 2}},
                                                                   {{300, 3, 5}, {0, 2}},
                                                                   {{2, 530, 3}, {1}},
                                                                   {{2, 2, 270, 4}, {0, 2}},
                                                                   {{9, 1030}, {0}}}) {
    for (const DType type : {DType::float32, DType::float64}) {
      const bool skips = random() % 3 == 0;
      const Located data(
          make_sample(type, skips ? Kind::sparse_nan : Kind::band, size_of_shape(shape), random), on_gpu());
      ASSERT_TRUE(agrees_over(data, shape, list, random() % 2 == 0, {.skip_nan = skips}, random));
    }
  }
}

// Searches and sums of integers: past a block of rows, past a tile of columns, stacked, and turned.
TEST_P(Layouts, ColumnsOfEveryType) {
  Random random(5);
  for (const DType type : all_types()) {
    for (const auto& [shape, list] : vector<std::pair<Shape, Shape>>{
             {{261, 9}, {0}}, {{2, 1030}, {0}}, {{3, 2, 5, 70}, {0, 2}}, {{300, 3}, {0}}, {{90, 3}, {1}}}) {
      const Kind kind = pick<Kind>({Kind::wide, Kind::repeated, Kind::specials, Kind::sparse_nan}, random);
      const Located data(make_sample(type, kind, size_of_shape(shape), random), on_gpu());
      ASSERT_TRUE(agrees_over(data, shape, list, false, any_ask(random), random));
    }
  }
}

TEST_P(Layouts, ColumnsWithAnInitialValueOrOnlyNans) {
  vector<float> values(2 * 20);
  std::iota(values.begin(), values.end(), -25);
  values[3] = values[23] = values[4] = NAN;
  const Data<float> x(on_gpu(), values);
  const vector<float> greatest = to_host(max(x({2, 20}), axes(0), {.skip_nan = true}));
  EXPECT_TRUE(std::isnan(greatest[3]));
  EXPECT_EQ(greatest[4], -1);

  vector<std::uint8_t> flags(3 * 20);
  for (int k = 0; k < 20; ++k) {
    for (int row = 0; row < k % 4; ++row) flags[(row * 20) + k] = 1;
  }
  const Located bools(Sample{DType::boolean, {flags.begin(), flags.end()}}, on_gpu());
  const View<bool> matrix(bools.shaped({3, 20}));
  const auto some = to_host(any(matrix, axes(0)));
  const auto each = to_host(all(matrix, axes(0)));
  for (int k = 0; k < 20; ++k) {
    EXPECT_EQ(some[k], k % 4 > 0);
    EXPECT_EQ(each[k], k % 4 == 3);
  }
}

TEST_P(Layouts, ColumnsOfIntegersSumTo64BitsOrAreRefused) {
  vector<int64_t> values(3 * 40);
  for (int k = 0; k < 3 * 40; ++k) values[k] = k % 40 < 16 ? k - 70 : (int64_t{k - 60} << 55) + k;
  vector<int64_t> sums(40);
  for (int k = 0; k < 3 * 40; ++k) sums[k % 40] += values[k];
  EXPECT_EQ(to_host(sum(Data<int64_t>(on_gpu(), values)({3, 40}), axes(0))), sums);
  values[1] = values[41] = int64_t{1} << 62;
  values[81] = 0;
  EXPECT_THROW(to_host(sum(Data<int64_t>(on_gpu(), values)({3, 40}), axes(0))), OverflowError);
}

TEST_P(Layouts, LongMaskedVectors) {
  Random random(3);
  for (const DType type : {DType::int8, DType::int64, DType::float16, DType::float64}) {
    const Located data(make_sample(type, Kind::cancelling, 9000, random), on_gpu());
    ASSERT_TRUE(agrees_over(data, {9000}, {0}, true, {}, random));
  }
}

// Each sum is a tie that only its last element breaks. That lies ever further below the others, until the
// doubles that add them lose it.
template <class T>
void check_ties_at_each_distance(bool on_gpu, int length) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  constexpr int kLines = 90;
  vector<T> rows(kLines * length, 0);
  vector<T> columns(rows.size());
  for (int line = 0; line < kLines; ++line) {
    rows[line * length] = 1;
    rows[(line * length) + (length / 2)] = std::ldexp(T{1}, -kDigits);
    rows[((line + 1) * length) - 1] = std::ldexp(T{1}, -kDigits - 1 - line);
    for (int k = 0; k < length; ++k) columns[(k * kLines) + line] = rows[(line * length) + k];
  }
  const vector<T> above(kLines, 1 + std::numeric_limits<T>::epsilon());
  EXPECT_EQ(to_host(sum(Data<T>(on_gpu, rows)({kLines, length}), axes(1))), above);
  EXPECT_EQ(to_host(sum(Data<T>(on_gpu, columns)({length, kLines}), axes(0))), above);
  const Data<T> ones(on_gpu, vector<T>(length, 1));
  EXPECT_EQ(to_host(vecdot(Data<T>(on_gpu, rows)({kLines, length}), ones())), above);
  EXPECT_EQ(to_host(vecdot(Data<T>(on_gpu, columns)({length, kLines}), ones(), 0)), above);
}

TEST_P(Layouts, TiesAtEachDistance) {
  for (const int length : {3, 33, 600}) {
    check_ties_at_each_distance<float>(on_gpu(), length);
    check_ties_at_each_distance<double>(on_gpu(), length);
  }
}

template <class T>
void check_broadcast_weights(bool on_gpu, Random& random) {
  constexpr int kRows = 21;
  constexpr int kColumns = 19;
  std::uniform_real_distribution<T> uniform(0, 1);
  vector<T> values(kRows * kColumns);
  vector<T> weights(kRows);
  vector<T> repeated;
  for (T& value : values) value = uniform(random);
  for (T& weight : weights) repeated.insert(repeated.end(), kColumns, weight = uniform(random));
  const Data<T> x(on_gpu, values);
  const Data<T> few(on_gpu, weights);
  const Data<T> all(on_gpu, repeated);
  for (const Over& over : {axes(0), axes(1), axes(Shape{0, 1})}) {
    EXPECT_EQ(to_host(var(weighted(x({kRows, kColumns}), few({kRows, 1})), over)),
              to_host(var(weighted(x({kRows, kColumns}), all({kRows, kColumns})), over)));
  }
}

TEST_P(Layouts, BroadcastWeightsAreAsRepeatedOnes) {
  Random random(4);
  check_broadcast_weights<float>(on_gpu(), random);
  check_broadcast_weights<double>(on_gpu(), random);
}

}  // namespace
}  // namespace onefold::testing
