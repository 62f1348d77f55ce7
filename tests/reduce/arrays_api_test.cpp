// The typed calls on strided arrays: their forms, the faults of other libraries, and bad input.
#include <cmath>
#include <numeric>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::uint8_t, std::vector;

ON_EVERY_BACKEND(ArrayCalls);
ON_EVERY_BACKEND(ArrayFaults);

#define EXPECT_REFUSAL(call, cause) \
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { (void)(call); }), cause))

TEST_P(ArrayCalls, ShapesAndTypesOfResults) {
  const Data<int> x(on_gpu(), {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -12});
  const Array<int64_t> sums = sum(x({2, 3, 2}), axes(0, -1));
  EXPECT_EQ(sums.shape(), Shape{3});
  EXPECT_EQ(sums.on_device(), on_gpu());
  EXPECT_EQ(to_host(sums), (vector<int64_t>{18, 26, 10}));
  EXPECT_EQ(sum(sums), 54);
  EXPECT_EQ(sum(x({2, 3, 2}), axes(0, -1).keepdims()).shape(), (Shape{1, 3, 1}));
  EXPECT_EQ(max(x({6, 2}), all_axes()).shape(), Shape{});
  EXPECT_EQ(to_host(mean<float>(x({2, 6}), axes(1))), (vector<float>{3.5F, 5.5F}));
  EXPECT_EQ(to_host(var(x({6, 2}), axes(0), {.ddof = 1}))[0], 14.0);
  EXPECT_EQ(to_host(norm(x({6, 2}), axes(1)))[1], 5.0);
  EXPECT_EQ(to_host(min(x({2, 6}), axes(1), {.initial = 0})), (vector<int>{0, -12}));
  EXPECT_EQ(argmin(transpose(x({3, 4}))), 11);
  EXPECT_EQ(argmax(transpose(x({3, 4}))), 8);
  EXPECT_EQ(sum(slice(x(), 0, 10, -1, -2)), 36);
  EXPECT_EQ(describe(slice(x({3, 4}), 1, 1, 3)).sum, 39);

  const Descriptions<int> all = describe(x({4, 3}), axes(0));
  EXPECT_EQ(to_host(all.count), (vector<int64_t>{4, 4, 4}));
  EXPECT_EQ(to_host(all.sum), (vector<int64_t>{22, 26, 6}));
  EXPECT_EQ(to_host(all.mean), (vector<double>{5.5, 6.5, 1.5}));
  EXPECT_EQ(to_host(all.max), (vector<int>{10, 11, 9}));
  EXPECT_EQ(to_host(all.argmin), (vector<int64_t>{0, 0, 3}));

  const Array<double> mine = mean(x({2, 6}), axes(1));
  sum(x({2, 6}), axes(1), into(mine.data()));
  EXPECT_EQ(to_host(mine), (vector<double>{21, 33}));
}

TEST_P(ArrayCalls, TheExtremeOfNoIntegersIsAnError) {
  const Data<int> x(on_gpu(), {INT32_MIN, 2, 3, 4, 5, 6});
  const Data<uint8_t> none(on_gpu(), {0, 0, 0});
  const Over nothing = all_axes().where(none());
  EXPECT_REFUSAL(max(x({2, 3}), nothing), "max: every element is masked");
  EXPECT_REFUSAL(min(x({2, 3}), all_axes().keepdims().where(none())), "min: every element is masked");
  EXPECT_EQ(to_host(max(x({2, 3}), nothing, {.initial = 7})), vector<int>{7});
  EXPECT_EQ(to_host(argmax(x({2, 3}), nothing)), vector<int64_t>{-1});
  EXPECT_EQ(to_host(describe(x({2, 3}), nothing).max), vector<int>{INT32_MIN});
  EXPECT_EQ(to_host(min(x({2, 3}), axes(1).where(none()))), (vector<int>{INT32_MAX, INT32_MAX}));
  EXPECT_TRUE(std::isnan(to_host(max(Data<float>(on_gpu(), {1, 2, 3})(), all_axes().where(none())))[0]));

  // The far end of the type is an answer like any other, and so is a negative byte in a mask.
  const Data<std::int8_t> first(on_gpu(), {-1, 0, 0, 0, 0, 0});
  EXPECT_EQ(to_host(max(x(), all_axes().where(first()))), vector<int>{INT32_MIN});
}

TEST_P(ArrayCalls, MasksSegmentsAndGroups) {
  const Data<float> x(on_gpu(), {1, 2, 4, 8, 16, 32});
  const Data<uint8_t> mask(on_gpu(), {1, 0, 7});
  EXPECT_EQ(to_host(sum(x({2, 3}), axes(1).where(mask()))), (vector<float>{5, 40}));
  EXPECT_EQ(to_host(argmax(x({2, 3}), axes(0).where(mask()))), (vector<int64_t>{1, -1, 1}));
  const Data<int> offsets(on_gpu(), {1, 3, 3, 6});
  EXPECT_EQ(to_host(sum(x(), segments(offsets()))), (vector<float>{6, 0, 56}));
  EXPECT_EQ(to_host(max(x(), segments(offsets()), {.initial = 5})), (vector<float>{5, 5, 32}));
  const Data<std::int16_t> labels(on_gpu(), {3, 0, 3, 1, 0, 3});
  EXPECT_EQ(to_host(sum(x(), groups(labels()))), (vector<float>{18, 8, 0, 37}));
  EXPECT_EQ(to_host(argmin(x({2, 3}), groups(labels({2, 3}), 5))), (vector<int64_t>{1, 3, -1, 0, -1}));
  EXPECT_EQ(sum(slice(x(), 0, 0, 0), groups(slice(labels(), 0, 0, 0))).size(), 0U);
}

TEST_P(ArrayCalls, QuantilesAndHistograms) {
  const Data<int> x(on_gpu(), {7, 1, 4, 2, 10, 3});
  EXPECT_EQ(median(x()), 3.5);
  EXPECT_EQ(quantile<float>(x(), 0.25), 2.25F);
  EXPECT_EQ(quantiles(x(), {1, 0}), (vector<double>{10, 1}));
  EXPECT_EQ(to_host(median(x({2, 3}), axes(1))), (vector<double>{4, 3}));
  const Array<double> both = quantiles(x({2, 3}), {0, 0.5}, axes(0).keepdims());
  EXPECT_EQ(both.shape(), (Shape{2, 1, 3}));
  EXPECT_EQ(to_host(both), (vector<double>{2, 1, 3, 4.5, 5.5, 3.5}));

  const Histogram found = histogram(x(), 3);
  EXPECT_EQ(found.edges, (vector<double>{1, 4, 7, 10}));
  EXPECT_EQ(found.counts, (vector<int64_t>{3, 1, 2}));
  EXPECT_EQ(histogram(x(), vector<double>{2, 2, 4}).counts, (vector<int64_t>{0, 3}));
  EXPECT_EQ(histogram(slice(x(), 0, 0, 0), 2).edges, (vector<double>{0, 0.5, 1}));
  EXPECT_EQ(histogram(slice(x(), 0, 0, 1), 2).edges, (vector<double>{6.5, 7, 7.5}));
  const Data<double> weights(on_gpu(), {1e300, 1e100, 5, 1, -1e300, -1e100});
  EXPECT_EQ(weighted_histogram(x(), weights(), even_bins(3, 1, 10)).sums, (vector<double>{1, 5, 0}));
}

TEST_P(ArrayCalls, OnlyTheFinalIntegerSumCanOverflow) {
  const Data<int64_t> x(on_gpu(), {INT64_MAX, INT64_MAX, -INT64_MAX, INT64_MIN, -1, 0});
  EXPECT_EQ(to_host(sum(slice(x({2, 3}), 0, 0, 1), axes(1)))[0], INT64_MAX);
  const Data<int> keys(on_gpu(), {0, 0, 0, 1, 1, 1, 0, 3, 6});
  for (const Over& over : {segments(slice(keys(), 0, 6, 9)), groups(slice(keys(), 0, 0, 6))}) {
    EXPECT_TRUE(
        contains(message_of<OverflowError>([&] { sum(x(), over); }), "index 1 does not fit in int64"));
  }
  EXPECT_THROW(sum(x({2, 3}), axes(1)), OverflowError);
  EXPECT_EQ(to_host(sum<double>(x({2, 3}), axes(1)))[1], -0x1p63);
  const Data<uint64_t> large(on_gpu(), {UINT64_MAX - 1, 1, 1});
  EXPECT_EQ(to_host(sum(slice(large(), 0, 0, 2), axes(0)))[0], UINT64_MAX);
  EXPECT_THROW(sum(large(), axes(0)), OverflowError);
  EXPECT_EQ(sum(slice(large(), 0, 2, -1, -1)).to_string(), "18446744073709551616");
}

TEST_P(ArrayCalls, BadInputOneOfEach) {
  const Data<float> x(on_gpu(), {1, 2, 3, 4, 5, NAN});
  const auto by_offsets = [&](const vector<int64_t>& list) { sum(x(), segments(Data(on_gpu(), list)())); };
  const auto by_labels = [&](const vector<int>& list) { argmax(x(), groups(Data(on_gpu(), list)(), 3)); };
  EXPECT_REFUSAL(sum(x({2, 3}), axes(2)), "sum: axis 2 is out of range for an array of 2 dimensions");
  EXPECT_REFUSAL(sum(x({2, 3}), axes(-3)), "axis -3 is out of range");
  EXPECT_REFUSAL(mean(x({2, 3}), axes(1, -1)), "mean: axis 1 is repeated");
  EXPECT_REFUSAL(sum(x({2, 3}), axes(0).where(Data<uint8_t>(on_gpu(), {1, 1})())), "the mask has shape (2,)");
  EXPECT_REFUSAL(sum(x(), axes(0).where(x())), "the mask is float32");
  EXPECT_REFUSAL(max(slice(x({2, 3}), 1, 0, 0), axes(1)), "max: the input is empty along");
  EXPECT_REFUSAL(by_offsets({0, 4, 2, 6}), "the offsets decrease, from 4 to 2 at offset 2");
  EXPECT_REFUSAL(by_offsets({0, 7}), "offset 1 is 7, outside the input's 6 elements");
  EXPECT_REFUSAL(by_offsets({INT64_MIN, 3, INT64_MAX}), "offset 0 is -9223372036854775808");
  EXPECT_REFUSAL(by_offsets({9}), "offset 0 is 9");
  EXPECT_REFUSAL(by_offsets({}), "one offset more than there are segments");
  EXPECT_REFUSAL(by_labels({0, 1, 2, 3, 0, -1}), "the label of element 3 is 3, outside [0, 3)");
  EXPECT_REFUSAL(by_labels({0, INT32_MIN, 2, 1, 0, 1}), "the label of element 1 is -2147483648");
  EXPECT_REFUSAL(by_labels({0, 1}), "each element needs one label");
  EXPECT_REFUSAL(sum(x(), groups(Data<int>(on_gpu(), vector<int>(6, -4))())), "the label of element 0 is -4");
  EXPECT_REFUSAL(sum(x(), groups(Data<uint64_t>(on_gpu(), vector<uint64_t>(6, -1))())),
                 "18446744073709551615");
  EXPECT_REFUSAL(sum(x(), groups(x())), "the labels are float32");
  EXPECT_REFUSAL(quantile(x(), 1.5), "the quantile 1.5 is outside [0, 1]");
  EXPECT_REFUSAL(quantiles(x(), {0.5, NAN}), "is outside [0, 1]");
  EXPECT_REFUSAL(histogram(x(), vector<double>{0, 2, 1}), "the edges decrease, from 2 to 1");
  EXPECT_REFUSAL(histogram(x(), 4), "the data has a NaN");
  EXPECT_REFUSAL(histogram(x(), 0), "there are 0 bins");
  EXPECT_REFUSAL(weighted_histogram(x(), x({2, 3}), even_bins(2, 0, 1)), "and the weights (2, 3)");
  EXPECT_REFUSAL(dot(x(), slice(x(), 0, 0, 5)), "the shapes are (6,) and (5,)");
  EXPECT_REFUSAL(sum(x(), axes(0), into<float>(nullptr)), "the target of into() is null");
  if (!on_gpu()) return;
  const vector<int> on_host{0, 6};
  EXPECT_REFUSAL(sum(x(), segments(on_host)), "the input is on a GPU and the offsets on the host");
  EXPECT_REFUSAL(sum(x(), segments(device_view(on_host.data(), 2))), "is not GPU memory");
  EXPECT_REFUSAL(sum(x(), axes(0))[0], "to_host()");
}

TEST(Views, CannotReachOutside) {
  const vector<int> x{1, 2, 3, 4, 5, 6};
  EXPECT_EQ(sum(view(x, {1000, 2}, {0, -5}, 5)), 7000);
  EXPECT_EQ(sum(x, axes(0))[0], 21);
  EXPECT_REFUSAL(view(x, {2, 3}, {3, 1}, 1), "reaches outside the 6 elements");
  EXPECT_REFUSAL(view(x, {2}, {-1}), "reaches outside");
  EXPECT_REFUSAL(view(x, {3}, {INT64_MAX}), "no memory has shape");
  EXPECT_REFUSAL(view(x, {2, 3}, {1}), "differ in length");
  EXPECT_REFUSAL(transpose(view(x, {2, 3}), {1, 1}), "(1, 1) is no order of 2 axes");
  EXPECT_REFUSAL(transpose(view(x, {2, 3}), {0}), "is no order");
  EXPECT_REFUSAL(slice(x, 0, 2, 7), "has no slice from 2 to 7");
  EXPECT_REFUSAL(slice(x, 0, 2, 2, 0), "by 0");
  EXPECT_REFUSAL(sum(on(nullptr), x, axes(0)), "the input is on the host");
  EXPECT_THROW(sum(view(x, {int64_t{1} << 50, 2}, {0, 1}), axes(1)), OutOfMemory);
}

TEST(Functors, SumExactlyAndFoldOnTheCpu) {
  EXPECT_EQ(index_sum(5'000'000, [](int64_t i) { return (2 * i) + (i * i); }).to_string(),
            "41666679166662500000");
  const auto alternating = [](int64_t i) {
    return (i % 2 == 0 ? 1.0 : -1.0) * static_cast<double>(i * 7919 % 10007) / 7;
  };
  EXPECT_EQ(index_sum(100'000, alternating, {.threads = 3}), 996.571428571429);
  EXPECT_EQ(index_sum(0, alternating), 0.0);
  EXPECT_REFUSAL(index_sum(-1, alternating), "there are -1 terms");

  vector<int> x(100'000);
  std::iota(x.begin(), x.end(), -5);
  EXPECT_EQ(transform_sum(x, [](int value) { return value < 0; }), 5);
  EXPECT_EQ(transform_sum<double>(x, [](int value) { return value == 0 ? NAN : 0.5F; }, {.skip_nan = true}),
            49999.5);
  EXPECT_EQ(fold(x, int64_t{7}, std::plus(), {.threads = 3}), sum(x).to<int64_t>() + 7);
  EXPECT_EQ(fold(vector<int>{}, 3, std::plus()), 3);
  const auto gcd = [](int64_t a, int64_t b) { return std::gcd(a, b); };
  EXPECT_EQ(transform_fold(x, int64_t{0}, gcd, [](int64_t value) { return 6 * value * (value + 1); }), 12);
  EXPECT_THROW(transform_sum(x, [](int value) { return vector<int>(9).at(value + 5); }), std::out_of_range);
}

TEST_P(ArrayFaults, Float32ColumnsDoNotStall) {
  const Data<float> x(on_gpu(), vector<float>(2 * ((1 << 24) + (1 << 22)), 1));
  EXPECT_EQ(to_host(sum(x({-1, 2}), axes(0))), (vector<float>{20971520, 20971520}));
  EXPECT_EQ(to_host(mean(x({-1, 2}), axes(0))), (vector<float>{1, 1}));
}

TEST_P(ArrayFaults, ConstantColumnsHaveNoSpread) {
  vector<float> values;
  for (int row = 0; row < 300'000; ++row) values.insert(values.end(), {273.15F, -40.7F});
  const Data<float> x(on_gpu(), values);
  EXPECT_EQ(to_host(mean(x({-1, 2}), axes(0))), (vector<float>{273.15F, -40.7F}));
  EXPECT_EQ(to_host(onefold::std(x({-1, 2}), axes(0))), (vector<float>{0, 0}));
}

TEST_P(ArrayFaults, TheSignOfAZeroExtremeIsFixed) {
  const Data<double> x(on_gpu(), {0.0, -0.0, -0.0, 0.0});
  for (const double least : to_host(min(x({2, 2}), axes(1)))) EXPECT_EQ(bits_of(least), bits_of(-0.0));
  for (const double greatest : to_host(max(x({2, 2}), axes(1)))) EXPECT_EQ(bits_of(greatest), 0U);
}

TEST_P(ArrayFaults, AValueOnAnEdgeIsInTheBinAbove) {
  vector<double> values(49);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_EQ(histogram(Data(on_gpu(), values)(), even_bins(49, 0, 49)).counts, vector<int64_t>(49, 1));
}

TEST_P(ArrayFaults, CountsGoOnPastFloat32) {
  vector<float> values((1 << 24) + 3, 0.25F);
  values.insert(values.end(), 2, 0.75F);
  EXPECT_EQ(histogram(Data(on_gpu(), values)(), even_bins(2, 0, 1)).counts, (vector<int64_t>{16777219, 2}));
}

TEST_P(ArrayFaults, AnIntegerDotDoesNotWrap) {
  const Data<int> x(on_gpu(), vector<int>(3, 2'000'000'000));
  EXPECT_EQ(dot(x(), x()).to_string(), "12000000000000000000");
}

}  // namespace
}  // namespace onefold::testing
