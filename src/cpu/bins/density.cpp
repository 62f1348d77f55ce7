// From the bins' counts or exact weights to their densities.
#include "bins/density.hpp"

#include "base/threads.hpp"
#include "cpu/bins/histogram.hpp"

namespace onefold::cpu {

using namespace detail;

void densities(const GroupSums& bins, std::span<const double> edges, bool skip_nan, double* result,
               int threads) {
  constexpr int64_t kTaskBins = 4096;
  int64_t total[Densities::kMostWords] = {};
  const Densities job{bins, edges.data(), skip_nan, result, total};
  for (int64_t bin = 0; bin < bins.groups; ++bin) {
    for (int k = 0; k < job.words(); ++k) total[k] += bins.word(bin, k);
  }
  parallel_for(divide_up(bins.groups, kTaskBins), threads, [&](int /*worker*/, int64_t task) {
    Densities::Room room{};
    const Line part = Line{{}, 0, bins.groups}.piece(task, kTaskBins);
    for (int64_t bin = part.first; bin < part.end; ++bin) job.put(bin, room);
  });
}

void densities(const Lines& lines, std::span<const double> edges, double* result, int threads) {
  std::vector<int64_t> counts(edges.size() - 1);
  histogram(lines, edges, counts.data(), threads);
  densities(Densities::of_counts(counts.data(), std::ssize(counts)), edges, false, result, threads);
}

}  // namespace onefold::cpu
