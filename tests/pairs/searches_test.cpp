// The nearest, the closest pair and the pairs within a radius, against a sort of every float64 distance.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/float_mode.hpp"
#include "files/save_pairs.hpp"
#include "support/brute_force.hpp"
#include "support/files.hpp"
#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;
using HitList = vector<Hit<double>>;

ON_EVERY_BACKEND(PairSearches);

// As (i, j, bits of the rounded distance), one after another.
Sample flat(const HitList& hits, DType result) {
  Sample all{DType::int64, {}};
  for (const auto& [i, j, distance] : hits) {
    all.push(i);
    all.push(j);
    all.push(
        std::bit_cast<std::uint64_t>(result == DType::float32 ? static_cast<float>(distance) : distance));
  }
  return all;
}

void expect_nearest(const TestJob& job, const BruteForce& all, int64_t k) {
  const int64_t count = (all.end_row - all.first_row) * k;
  Sample distances{job.result, vector<char>(count * size_of(job.result))};
  vector<int64_t> indices(count);
  detail::nearest_into(job.planned(), k, {distances.bytes.data(), count, job.result},
                       detail::elements_of(indices), job.context);
  HitList found;
  HitList expected;
  for (int64_t i = all.first_row; i < all.end_row; ++i) {
    std::ranges::copy_n(all.ranked(i).begin(), k, std::back_inserter(expected));
    for (int64_t at = (i - all.first_row) * k; found.size() < expected.size(); ++at) {
      found.push_back({i, indices[at], value_of(job.result, distances.bits(at))});
    }
  }
  EXPECT_TRUE(same_bits(flat(found, job.result), flat(expected, job.result))) << "k = " << k;
}

void expect_within(TestJob job, const BruteForce& all, Radius radius) {
  job.images = Images::nearest;
  const bool rounds =
      radius.is_float32 || (job.result == DType::float32 && static_cast<float>(radius.value) == radius.value);
  HitList expected = all.pairs();
  std::erase_if(expected, [&](const Hit<double>& hit) {
    return (rounds ? static_cast<float>(hit.distance) : hit.distance) > radius.value;
  });
  HitList found;
  detail::list_within(
      job.planned(), radius, true, [&](int64_t count) { EXPECT_EQ(count, std::ssize(expected)); },
      [&](int64_t first, std::span<const Hit<double>> hits) {
        EXPECT_EQ(first, std::ssize(found));
        found.insert(found.end(), hits.begin(), hits.end());
      },
      job.context);
  EXPECT_TRUE(same_bits(flat(found, job.result), flat(expected, job.result))) << "radius " << radius.value;
  EXPECT_EQ(detail::count_within(job.planned_frames(), radius, job.context), std::ssize(expected));
}

void check_case(int seed, bool on_gpu) {
  PointCase made = random_case(seed, on_gpu);
  SCOPED_TRACE(made.name);
  Random random(seed);
  const BruteForce all(made.job);
  if (const int64_t most = std::ssize(all.ranked(all.end_row - 1)); most > 0) {
    expect_nearest(
        made.job, all,
        seed % 4 == 0 ? 1 + static_cast<int64_t>(random() % most) : std::min<int64_t>(seed % 11 + 1, most));
  }
  if (const HitList each = all.pairs(); !each.empty()) {
    EXPECT_TRUE(same_bits(flat({detail::closest_pair(made.job.planned(), made.job.context)}, made.job.result),
                          flat({std::ranges::min(each, {}, &Hit<double>::distance)}, made.job.result)));
  }
  if (seed % 2 == 0) made.job.memory = 1 << 16;
  expect_within(made.job, all, all.some_distance(random));
  if (seed % 3 == 0) expect_within(made.job, all, static_cast<float>(all.some_distance(random)));
}

TestJob job_on(bool on_gpu, const Sample& a, const Sample* b, int dimensions, const Metric& metric = {}) {
  TestJob job = job_of(as_points(a, dimensions),
                       b != nullptr ? std::optional(as_points(*b, dimensions)) : std::nullopt, metric);
  job.context.device = device_for(on_gpu);
  return job;
}

TEST_P(PairSearches, OneOfEach) {
  Random random(1);
  for (const int dimensions : {3, 9}) {
    const Sample few = make_points(DType::float32, Spread::uniform, 70, dimensions, random);
    const Sample many = make_points(DType::float32, Spread::uniform, 2100, dimensions, random);
    const TestJob job = job_on(on_gpu(), few, &many, dimensions);
    const BruteForce all(job);
    expect_nearest(job, all, 3);
    expect_within(job, all, 0.5);
  }
}

TEST_P(PairSearches, RandomCases) {
  for (int seed = 0; seed < 150; ++seed) check_case(seed, on_gpu());
}

TEST_P(PairSearches, EverySpreadInADeepTree) {
  Random random(1);
  for (int spread = 0; spread < kSpreads; ++spread) {
    SCOPED_TRACE(spread);
    const Sample points = make_points(DType::float32, static_cast<Spread>(spread), 2500, 3, random);
    TestJob job =
        job_on(on_gpu(), points, nullptr, 3, spread % 2 == 0 ? Metric() : metric::periodic({1, 1, 0.5}));
    job.rows = Pair{1100, 1300};
    const BruteForce all(job);
    for (const int k : {1, 10, 1024}) expect_nearest(job, all, k);
    expect_within(job, all, 0.125);
  }
}

TEST_P(PairSearches, EverySpreadInManyDimensions) {
  Random random(1);
  for (int spread = 0; spread < kSpreads; ++spread) {
    for (const Metric& metric : {Metric(), Metric(spread < 3 ? metric::cosine : metric::sqeuclidean)}) {
      SCOPED_TRACE(::testing::Message() << spread << " " << name_of(metric.kind));
      const int dimensions = 5 + (7 * spread);
      const DType type = metric.kind == metric::euclidean ? DType::float32 : DType::float64;
      const Sample points = make_points(type, static_cast<Spread>(spread), 2200, dimensions, random);
      TestJob job = job_on(on_gpu(), points, nullptr, dimensions, metric);
      job.rows = Pair{1000, 1140};
      const BruteForce all(job);
      for (const int k : {1, 10, 64}) expect_nearest(job, all, k);
    }
  }
}

// Whole subtrees hold copies of one point, which tie at a distance that is not 0.
TEST_P(PairSearches, HeapsOfCopies) {
  Random random(1);
  Sample copies{DType::float64, {}};
  for (int k = 0; k < 2 * 1100; ++k) copies.push(std::bit_cast<std::uint64_t>(random() % 8 == 0 ? 1.0 : 0.5));
  const Sample others = make_points(DType::float64, Spread::uniform, 300, 2, random);
  for (const Sample* first : {&others, &std::as_const(copies)}) {
    for (const bool upper : {false, true}) {
      TestJob job = job_on(on_gpu(), *first, first == &copies && !upper ? nullptr : &copies, 2);
      job.upper = upper;
      job.rows = Pair{20, 290};
      const BruteForce all(job);
      for (const int k : {1, 31, 32, 33, 64, 200}) expect_nearest(job, all, k);
    }
  }
}

TEST_P(PairSearches, AFileOfTheNearestIsSavedAndResumedInShards) {
  Random random(1);
  const Sample points = make_points(DType::float64, Spread::uniform, 600, 3, random);
  TestJob job = job_on(on_gpu(), points, nullptr, 3);
  job.rows = Pair{7, 590};
  const TempDir dir;
  io::save_nearest(job.planned(), 100, dir.path("whole.npy"), {}, job.context);
  job.memory = 1 << 16;
  job.progress = [](int64_t done, int64_t total) {
    if (done > total / 4 * 3) throw std::bad_cast();
  };
  EXPECT_THROW(io::save_nearest(job.planned(), 100, dir.path("parts.npy"), {}, job.context), std::bad_cast);
  EXPECT_GT(std::filesystem::file_size(dir.path("parts.npy.partial")), 100'000);
  job.progress = nullptr;
  io::save_nearest(job.planned(), 100, dir.path("parts.npy"), {.resume = true}, job.context);
  EXPECT_TRUE(read_file(dir.path("parts.npy")) == read_file(dir.path("whole.npy")));
}

TEST_P(PairSearches, TheTypedCalls) {
  const vector<float> x = {0, 10, 1, 10, 3};
  const auto job = pairs(x).device(device_for(on_gpu()));
  EXPECT_EQ(job.nearest(2).indices, (vector<int64_t>{2, 4, 3, 4, 0, 4, 1, 4, 2, 0}));
  EXPECT_EQ(job.nearest().distances, (vector<float>{1, 0, 1, 0, 2}));
  EXPECT_EQ(job.closest().j, 3);
  const Hits<float> hits = job.within(2);
  EXPECT_EQ(hits.i, (vector<int64_t>{0, 1, 2}));
  EXPECT_EQ(hits.j, (vector<int64_t>{2, 3, 4}));
  EXPECT_EQ(hits.distances, (vector<float>{1, 0, 2}));
  EXPECT_EQ(job.count_within(0), 1);
  EXPECT_EQ(job.count_within(INFINITY), 10);
  EXPECT_TRUE(pairs(vector<float>{1}).within(1).i.empty());
}

// A tie rounds to the float32 whose last bit is 0.
TEST_P(PairSearches, AFloat32RadiusAdmitsJustTheDistancesThatRoundToIt) {
  const vector<double> origin = {0};
  for (const auto& [radius, tie, admitted] : {std::tuple{1.0F, 1 + 0x1p-24, 2},
                                              {1 + 0x1p-23F, 1 + 0x3p-24, 1},
                                              {0.0F, 0x1p-150, 2},
                                              {0x1.fffffep127F, 0x1.ffffffp127, 1}}) {
    const vector<double> x = {std::nextafter(tie, 0), tie, std::nextafter(tie, INFINITY)};
    const auto job = pairs(origin, x).device(device_for(on_gpu()));
    EXPECT_EQ(job.count_within(radius), admitted) << radius;
    EXPECT_EQ(std::ssize(job.within(radius).j), admitted) << radius;
    EXPECT_EQ(job.count_within(double{radius}), 0) << radius;
    EXPECT_EQ(job.as<float>().count_within(double{radius}), admitted) << radius;
  }
}

TEST_P(PairSearches, AFileOfHitsResumesToTheSameBytes) {
  Random random(1);
  const vector<float> x = uniform_values<float>(3000, random);
  const auto job = pairs(view(x, {-1, 3})).device(device_for(on_gpu())).memory(1 << 16);
  const TempDir dir;
  const std::string path = dir.path("hits.npy");
  std::string records;
  job.for_each_within(
      0.5, [&](const Hit<float>& hit) { records.append(reinterpret_cast<const char*>(&hit), 20); });
  const auto stop_late = [](int64_t done, int64_t total) {
    if (done > total / 4 * 3) throw std::bad_cast();
  };
  EXPECT_THROW(job.progress(stop_late).save_within(0.5, path), std::bad_cast);
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_TRUE(
      contains(message_of<FileError>([&] { job.save_within(0.6, path, {.resume = true}); }), "resume"));
  job.save_within(0.5, path, {.resume = true});
  const std::string saved = read_file(path);
  EXPECT_TRUE(saved.ends_with(records));
  EXPECT_TRUE(
      contains(saved.substr(0, saved.size() - records.size()),
               "[('i', '<i8'), ('j', '<i8'), ('distance', '<f4')], 'fortran_order': False, 'shape': (" +
                   std::to_string(records.size() / 20) + ",)"));
}

// The diagonals of the lattice are just past the radius, and round to it.
TEST_P(PairSearches, AFileBegunWithTheBareValueOfARadiusIsFinishedWithIt) {
  vector<float> x;
  for (int k = 0; k < 900; ++k) x.insert(x.end(), {std::floor(k / 30.0F), static_cast<float>(k % 30)});
  const auto job = pairs(view(x, {-1, 2})).device(device_for(on_gpu())).memory(4096);
  const Radius bare(1.4142135, false);
  const Radius single(1.4142135, true);
  ASSERT_LT(job.count_within(bare), job.count_within(single));
  const auto stop_late = [](int64_t done, int64_t total) {
    if (done > total / 4 * 3) throw std::bad_cast();
  };
  for (const Radius begun : {bare, single}) {
    const TempDir dir;
    job.save_within(begun, dir.path("whole.npy"), {.resume = true});
    EXPECT_THROW(job.progress(stop_late).save_within(begun, dir.path("parts.npy")), std::bad_cast);
    job.save_within(single, dir.path("parts.npy"), {.resume = true});
    EXPECT_TRUE(read_file(dir.path("parts.npy")) == read_file(dir.path("whole.npy")));
  }
}

#ifdef __x86_64__
TEST(PairSearchArguments, FlushingToZeroChangesNoDistance) {
  const vector<float> x = {0, 0x3p-149F, 1};
  const unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | 0x8040);  // as linking with -ffast-math does
  const vector<float> found = {pairs(x).closest().distance, pairs(x).nearest().distances[0],
                               pairs(x).within(0.5).distances[0]};
  _mm_setcsr(saved);
  EXPECT_EQ(found, vector<float>(3, 0x3p-149F));
}
#endif

TEST(PairSearchArguments, EachRefusalNamesItsCause) {
  const vector<double> x = {0, 1, 2};
  vector<double> distances(3);
  vector<int64_t> indices(2);
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { pairs(x).nearest(0); }, "k is 0"},
      {[&] { pairs(x).nearest(3); }, "only 2 points"},
      {[&] { pairs(x, x).nearest(4); }, "only 3 points"},
      {[&] { pairs(x, x).upper().nearest(1); }, "row 2 has only 0"},
      {[&] { pairs(x).nearest_into(1, distances, indices); }, "an output has 2"},
      {[&] { pairs(x).within(-1); }, "the radius is -1"},
      {[&] { pairs(x).count_within(NAN); }, "the radius is nan"},
      {[&] { pairs(vector<double>{1}).closest(); }, "no pair"},
      {[&] { pairs(vector<double>{1, NAN}).nearest(); }, "row 1 of the input has a NaN"},
      {[&] { pairs(vector<double>{INFINITY, 1}).within(1); }, "row 0 of the input has an infinite"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<ArgumentError>(call), cause));
  const vector<float> many(3'000'000);
  EXPECT_TRUE(contains(message_of<OutOfMemory>([&] { pairs(many).nearest(2'000'000); }), "the nearest"));
}

}  // namespace
}  // namespace onefold::testing
