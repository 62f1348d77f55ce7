#include <utility>

#include "cuda/matmul.hpp"
#include "cuda/matmul/steps.hpp"

namespace onefold::cuda {
namespace {

// Rechecking every entry needs no survey and fewer launches, and computes none that the job does not have.
bool prefers_tiles(const Panel& panel) {
  const double rechecks = static_cast<double>(panel.entries()) * (panel.is_triangle ? 0.5 : 1) *
                          (panel.has_short_terms() ? 0.4 : 0.8);
  const auto depth = static_cast<double>(panel.depth);
  constexpr double kLaunches = 2e6;  // in the same cycles
  // A block for each word of flags would leave most of the GPU idle.
  if (panel.entries() > LookDoubts::kMostListed && panel.words() < 256 && panel.depth >= 1 << 12) return true;
  return (rechecks - cost_of_tiles(panel)) * depth > kLaunches;
}

}  // namespace

void multiply(const ProductJob& job, Stream stream) {
  Panel panel{job};
  const Scratch<float> rows = repack(panel, false, stream);
  const Scratch<float> columns = repack(panel, true, stream);
  const bool tiled = prefers_tiles(panel);
  const int64_t lines = job.batches * job.lines_in_batch();
  const Scratch<LineBounds> bounds(tiled || job.is_centred() ? lines : 0, stream);
  const Scratch<double> centres(job.is_centred() ? lines : 0, stream);
  const Scratch<Spread<double>> spreads(job.is_centred() ? lines : 0, stream);
  const int64_t tiles = tiled ? LookDoubts::tiles_of(job) : 0;
  const auto words = Scratch<unsigned>::zeroed(
      kArrivalCounters + 3 + LookDoubts::kMostListed + (2 * tiles) + panel.words(), stream);
  unsigned* next = words.data();
  const auto take = [&](int64_t count) { return std::exchange(next, next + count); };
  unsigned* arrivals = take(kArrivalCounters);
  unsigned* any_left = take(1);
  LookDoubts doubts{take(tiles), take(1), take(tiles), take(1), take(LookDoubts::kMostListed)};
  const bool is_deep =
      job.depth >= (tiled ? 1 << 15 : 1 << 12) && (tiled || job.entries() <= LookDoubts::kMostListed);
  if (!is_deep || !tiled) doubts.listed = nullptr;
  panel.bounds = bounds.data();
  panel.centres = centres.data();
  panel.spreads = spreads.data();
  panel.flags = take(panel.words());

  if (tiled) {
    look_at_tiles(panel, doubts, arrivals, stream);
  } else {
    if (job.is_centred()) survey(panel, true, arrivals, stream);
    check(cudaMemsetAsync(panel.flags, 0xff, panel.words() * sizeof(unsigned), stream), "setting memory");
  }
  if (is_deep) recheck_listed(panel, doubts, arrivals, stream);
  recheck(panel, !tiled, any_left, stream);
  redo_exactly(panel, any_left, stream);
}

}  // namespace onefold::cuda
