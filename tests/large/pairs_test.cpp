// More than 2^31 and 2^32 pairs, in chunks and into a file.
#include <numeric>

#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(LargePairs);

// Walks the triangle of n items beside the chunks. `row_from(i, j)` points at the right results from (i, j)
// on.
template <class R, class Row>
void expect_triangle(const Pairs<R>& job, int64_t n, int64_t count, Row row_from) {
  Pair next{0, 1};
  int64_t right = 0;
  job.for_each_chunk([&](Chunk<R> chunk) {
    while (!chunk.values.empty()) {
      const int64_t length = std::min(n - next.j, std::ssize(chunk.values));
      if (std::memcmp(chunk.values.data(), row_from(next.i, next.j), length * sizeof(R)) == 0)
        right += length;
      chunk.values = chunk.values.subspan(length);
      next = next.j + length < n ? Pair{next.i, next.j + length} : Pair{next.i + 1, next.i + 2};
    }
  });
  EXPECT_EQ(right, count);
}

TEST_P(LargePairs, DistancesAlongALine) {
  vector<float> x(65'537);
  std::iota(x.begin(), x.end(), 0.0F);
  expect_triangle(pairs(x).device(device_for(on_gpu())), 65'537, 2'147'516'416,
                  [&](int64_t i, int64_t j) { return &x[j - i]; });
}

TEST_P(LargePairs, SumsPastTwoToThe32) {
  vector<int> sums(2 * 92'683);
  std::iota(sums.begin(), sums.end(), 0);
  const auto x = std::span(sums).first(92'683);
  expect_triangle(pairs(x, op::add).device(device_for(on_gpu())), 92'683, 4'295'022'903,
                  [&](int64_t i, int64_t j) { return &sums[i + j]; });
}

TEST(LargePairFile, TheExampleSavesFiveGigabytesInLittleMemory) {
  const TempDir dir;
  const Outcome run = Process("all_pairs_to_disk", {"50000", dir.path("c.npy")}).wait();
  EXPECT_EQ(run.out, "N = 50000: 1249975000 values, sum 20832083350000\nevery count is right\n") << run.err;
  EXPECT_LT(run.peak_kib, 1 << 20);
}

}  // namespace
}  // namespace onefold::testing
