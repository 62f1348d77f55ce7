// What the Python package needs of the core beyond the typed API.
#include "dispatch/summaries/view_summary.hpp"

#include <algorithm>
#include <random>
#include <thread>

#include "base/stop.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/pairs/range.hpp"
#include "support/backends.hpp"

namespace onefold::testing {
namespace {

using detail::summarize_view, detail::SummaryState;

ON_EVERY_BACKEND(ViewSummaries);

// Few values, so that the extremes tie.
std::vector<float> small_values(std::size_t count) {
  std::mt19937 random(5);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 100'000) / 7;
  return values;
}

TEST_P(ViewSummaries, AStridedViewIsLikeItsCopy) {
  constexpr int kRows = 3001;
  constexpr int kColumns = 2999;
  const std::vector<float> values = small_values(kRows * kColumns);
  std::vector<float> copy;
  for (int column = 0; column < kColumns; ++column) {
    for (int row = 0; row < kRows; ++row) copy.push_back(values[(row * kColumns) + column]);
  }
  const auto expected = Summary<float>().add(copy).to_bytes();
  const ArrayView turned = transpose(view(values, {kRows, kColumns})).untyped();
  const Device device = on_gpu() ? Device::cuda() : Device::cpu();
  EXPECT_EQ(summarize_view({.operation = "add", .input = turned, .device = device}).to_bytes(), expected);
  if (!on_gpu()) return;
  std::shared_ptr<void> memory;
  EXPECT_EQ(summarize_view({"add", detail::copy_to_gpu("add", turned, memory)}).to_bytes(), expected);
}

TEST_P(ViewSummaries, MaskedElementsKeepTheirPlaces) {
  std::vector<float> values(3'000'000, 1);
  std::vector<std::uint8_t> mask(values.size(), 1);
  std::fill_n(mask.begin() + 10, 2'200'000, 0);
  values[20] = -9;
  values[2'500'000] = -3;
  values[7] = 5;
  const Description<float> found =
      Summary<float>(summarize_view({"add", detail::untyped(values), detail::untyped(mask),
                                     on_gpu() ? Device::cuda() : Device::cpu()}))
          .result();
  EXPECT_EQ(found.count, 800'000);
  EXPECT_EQ(found.sum, 800'000);
  EXPECT_EQ(found.argmin, 2'500'000);
  EXPECT_EQ(found.argmax, 7);
}

template <class T>
SummaryState state_of(const std::vector<T>& values) {
  return summarize_view({"add", detail::untyped(values)});
}

template <class Common, class A, class B>
void check_promotion(const std::vector<A>& first, const std::vector<B>& second) {
  std::vector<Common> all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  SummaryState state = state_of(first);
  detail::merge_promoted(state, state_of(second));
  EXPECT_EQ(state.to_bytes(), Summary<Common>().add(all).to_bytes());
}

TEST(ViewSummary, TwoTypesMergeAsTheirPromotedElementsWould) {
  check_promotion<double, std::int64_t, double>({-(1LL << 53), 0, 1LL << 53}, {0.5, NAN});
  check_promotion<double, float, int>({-0.0F, 1e-45F, INFINITY}, {0, INT32_MAX});
  check_promotion<float, std::int16_t, float>({INT16_MIN, 9}, {0.25F});
  check_promotion<std::int16_t, std::uint8_t, std::int8_t>({255, 3}, {-128});
  check_promotion<std::uint64_t, std::uint64_t, std::uint8_t>({UINT64_MAX}, {7});
  check_promotion<double, std::uint64_t, std::int8_t>({5}, {-7});

  SummaryState large = state_of<std::int64_t>({(1LL << 53) + 1});
  const auto before = large.to_bytes();
  EXPECT_THROW(detail::merge_promoted(large, state_of<double>({0.5})), ArgumentError);
  EXPECT_EQ(large.to_bytes(), before);
}

TEST(PairRange, GivesTheEdgesOfTheStoredDistances) {
  const std::vector<float> values = small_values(300);
  const auto points = view(values, {-1, 3});
  EXPECT_EQ(detail::edges_around_pairs({points.untyped(), std::nullopt, Metric{}}, 7, {}),
            histogram(pairs(points).as<double>().to_vector(), 7).edges);
}

struct Stop {};

// Each of these would take hours.
TEST(StopScope, EndsWorkOnEveryThread) {
  const std::vector<double> values = {1, 2};
  const auto endless = view(values, {64, std::int64_t{1} << 40}, {0, 0});
  for (const int threads : {1, 4}) {
    const auto stops = [&](auto call) {
      int checks = 0;
      const cpu::StopScope scope([&, owner = std::this_thread::get_id()] {
        EXPECT_EQ(std::this_thread::get_id(), owner);
        if (++checks == 5) throw Stop{};
      });
      EXPECT_THROW(call(Options{.threads = threads}), Stop);
    };
    stops([&](const Options& options) { sum(endless, options); });
    stops([&](const Options& options) { var(endless, axes(1), options); });
    stops([&](const Options& options) { median(endless, axes(1), options); });
    // No machine could hold a sample of this.
    stops([&](const Options& options) { median(view(values, {std::int64_t{1} << 56}, {0}), options); });
    stops([&](const Options& options) { histogram(endless, even_bins(4, 0, 3), options); });
  }
  EXPECT_EQ(sum(values), 3);
}

}  // namespace
}  // namespace onefold::testing
