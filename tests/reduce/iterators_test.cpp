// Iterators and pointers on the host give what their containers do.
#include <deque>
#include <list>
#include <ranges>

#include "support/backends.hpp"

namespace onefold::testing {
namespace {

TEST(Iterators, ContiguousOrNot) {
  const std::vector<double> x = {1e100, 3, -1e100, 5};
  const std::deque<double> queue(x.begin(), x.end());
  const std::list<double> list(x.begin(), x.end());
  EXPECT_EQ(sum(x.begin(), x.end()), 8);
  EXPECT_EQ(sum(x.data(), 3), 3);
  EXPECT_EQ(sum<float>(queue.begin(), queue.end()), 8.0F);
  EXPECT_EQ(sum(list.begin(), list.end()), 8);
  EXPECT_EQ(mean(queue.begin(), queue.size()), 2);
  EXPECT_EQ(argmax(x.rbegin(), x.rend()), 3);
  EXPECT_EQ(onefold::std(list.begin(), list.end(), {.ddof = 1}), onefold::std(x, {.ddof = 1}));
  EXPECT_EQ(describe(x.data(), x.data() + 2).min, 3);
  EXPECT_EQ(dot(x.begin() + 1, x.end(), list.begin()), dot(std::span(x).last(3), std::span(x).first(3)));
  const std::vector<bool> flags = {true, false, true};
  EXPECT_EQ(count_nonzero(flags.begin(), flags.end()), 2);
}

TEST(Iterators, WithFunctors) {
  const auto numbers = std::views::iota(1, 100'001);
  const auto square = [](std::int64_t k) { return k * k; };
  EXPECT_EQ(transform_sum(numbers.begin(), numbers.end(), square), 333'338'333'350'000);
  EXPECT_EQ(transform_fold(numbers.begin(), numbers.end(), std::int64_t{1}, std::plus{}, square),
            333'338'333'350'001);
  const int few[] = {1, 2, 4};
  EXPECT_EQ(transform_sum(few, 2, square), 5);
  EXPECT_EQ(fold(few, few + 3, 8, std::bit_or{}), 15);
  EXPECT_EQ(fold(few, 8, std::bit_or{}, Options{}), 15);
}

TEST(Iterators, EmptyAndReversedRanges) {
  const std::vector<float> x = {1, 2};
  EXPECT_EQ(sum(x.end(), x.end()), 0);
  EXPECT_EQ(sum(static_cast<const float*>(nullptr), 0), 0);
  EXPECT_THROW(sum(static_cast<const float*>(nullptr), 1), ArgumentError);
  EXPECT_THROW(onefold::max(x.begin(), x.begin()), ArgumentError);
  EXPECT_TRUE(
      contains(message_of<ArgumentError>([&] { mean(x.end(), x.begin()); }), "mean: the range has -2"));
}

TEST(Iterators, AnIntegerSumNarrowsWithACheck) {
  const std::vector<int> counts(3, INT32_MAX);
  const long long total = sum(counts.begin(), counts.end());
  EXPECT_EQ(total, 3LL * INT32_MAX);
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { [[maybe_unused]] const int narrow = sum(counts); }),
                       "6442450941 does not fit in int32"));
}

}  // namespace
}  // namespace onefold::testing
