// What a pair job takes from its context.
#include "base/ranks.hpp"
#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(PairContext);

TEST_P(PairContext, RanksShareOnlyTheJobThatIsGivenThem) {
  Random random(1);
  const vector<double> x = uniform_values<double>(600, random);
  const detail::PlannedPairs planned = job_of(view(x, {-1, 3}).untyped(), {}, Metric()).planned();
  const Device device = device_for(on_gpu());
  detail::Ranks ranks;  // which combine nothing, so each keeps its own part
  ranks.count = 2;
  for (ranks.rank = 0; ranks.rank < 2; ++ranks.rank) {
    const int64_t part = detail::count_within(planned, 10, {.device = device, .ranks = &ranks});
    EXPECT_LE(std::abs(part - (planned.size() / 2)), 200);
    EXPECT_EQ(detail::count_within(planned, 10, {.device = device}), planned.size());
  }
}

TEST_P(PairContext, ItsStopEndsEveryOutput) {
  Random random(1);
  const vector<double> x = uniform_values<double>(600, random);
  const detail::PlannedPairs planned = job_of(view(x, {-1, 3}).untyped(), {}, Metric()).planned();
  const std::function<void()> stop = [] { throw std::bad_cast(); };
  const detail::Context context{.device = device_for(on_gpu()), .stop = &stop};
  vector<double> stored(planned.size());
  const TempDir dir;
  EXPECT_THROW(detail::pairs_into(planned, detail::elements_of(stored), context), std::bad_cast);
  EXPECT_THROW(detail::save_pairs(planned, dir.path("d.npy"), {}, context), std::bad_cast);
  EXPECT_THROW(detail::save_within(planned, 1, dir.path("w.npy"), {}, context), std::bad_cast);
  EXPECT_THROW(detail::closest_pair(planned, context), std::bad_cast);
  EXPECT_THROW(detail::pair_histogram(planned, {0, 1}, {}, context), std::bad_cast);
}

}  // namespace
}  // namespace onefold::testing
