// A pair job looks for a stop all through its work, even where its shape makes that work one task.
#include "base/stop.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

int64_t polls_in(const std::function<void()>& call) {
  int64_t polls = 0;
  const cpu::StopScope scope([&] { ++polls; });
  call();
  return polls;
}

// The polls that reading the points makes are told from the others by a job of one row.
TEST(PairStops, LongPoints) {
  Random random(1);
  const vector<float> x = uniform_values<float>(std::size_t{32} * 4096, random);
  for (const Metric& metric : {Metric(), metric::minkowski_of(3)}) {
    const auto job = pairs(view(x, {32, -1}), view(x, {32, -1}), metric).threads(1);
    for (const auto& call : vector<std::function<void(const Pairs<float>&)>>{
             [](const auto& each) { each.nearest(); }, [](const auto& each) { each.count_within(1); },
             [](const auto& each) { each.to_vector(); }, [](const auto& each) { each.row_sums(); }}) {
      EXPECT_GE(polls_in([&] { call(job); }) - polls_in([&] { call(job.rows(0, 1)); }), 6);
    }
  }
}

// With a p this small no leaf is skipped.
TEST(PairStops, FewRowsAndManyColumns) {
  Random random(1);
  const vector<float> x = uniform_values<float>(std::size_t{3} * 32'768, random);
  const auto few = view(std::span(x).first(48), {-1, 3});
  const auto job = pairs(few, view(x, {-1, 3}), metric::minkowski_of(0.1)).threads(1);
  const Index index(view(x, {-1, 3}), metric::minkowski_of(0.1));
  EXPECT_GE(polls_in([&] { index.pairs(few).threads(1).nearest(2); }), 64);
  EXPECT_GE(polls_in([&] { job.row_sums(); }), 32);
}

// The chunks are computed by other threads, and the whole job would take minutes.
TEST(PairStops, ChunksThatAreUnderWay) {
  const vector<float> x = {1, 2};
  const auto points = view(x, {1000, 10'000}, {0, 0});
  bool started = false;
  const cpu::StopScope scope([&] {
    if (started) throw std::bad_cast();
  });
  const auto job = pairs(points, metric::minkowski_of(3)).as<double>().threads(1);
  EXPECT_THROW(job.for_each_chunk([&](const Chunk<double>&) { started = true; }), std::bad_cast);
}

}  // namespace
}  // namespace onefold::testing
