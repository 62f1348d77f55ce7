#include "scan/job.hpp"

#include <algorithm>
#include <cmath>

namespace onefold::detail {
namespace {

constexpr int64_t kAlignment = 32;

// So that a run's sum cannot overflow, and its digits need no carry.
constexpr int64_t kMostRunLength = 1 << 26;

// A run first reads what its window has beside whole pieces, so a slightly longer one may cost less.
int64_t cheapest_length(int64_t length, int64_t window) {
  const auto cost = [&](int64_t each) { return (3 * each) + (window % each); };
  int64_t best = length;
  for (int64_t each = length; each < length + (16 * kAlignment); each += kAlignment)
    best = cost(each) < cost(best) ? each : best;
  return best;
}

}  // namespace

int64_t scan_budget(const Lines& lines) {
  return std::max<int64_t>(lines.count * lines.length / 25 * size_of(lines.type), 16 << 20);
}

void plan_runs(ScanJob& job, int64_t lanes, int64_t least_length) {
  const Lines& lines = job.lines;
  int64_t length = std::max(divide_up(lines.length, std::max<int64_t>(lanes / lines.count, 1)), least_length);
  // A run looks at the extreme of each piece in its window.
  if (job.kind == ScanKind::rolling_extremes)
    length = std::max(length, static_cast<int64_t>(std::sqrt(static_cast<double>(job.window))));
  length = cheapest_length(divide_up(std::min(length, kMostRunLength), kAlignment) * kAlignment, job.window);
  job.run_length = std::min(length, lines.length);
  job.runs = divide_up(lines.length, job.run_length);
  job.window_pieces = job.runs > 1 ? job.window / job.run_length : 0;
  job.ahead = job.window_pieces > 0 ? divide_up(job.lag, job.run_length) : 0;
  job.pieces = job.window == 0 || job.window_pieces > 0 ? job.ahead + job.runs - 1 : 0;
  const LoopNest::Loop& side = lines.kept.loops[0];
  job.across = side.length >= 8 && side.stride.input < std::abs(lines.stride());
}

}  // namespace onefold::detail
