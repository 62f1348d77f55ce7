// Segments of floats through the tiles' kernel for rows, which then finishes a vector of them at a time.
#include <algorithm>

#include "cpu/reduce/tiles.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int kTileLines = 256;
constexpr int kLongestSegment = 4096;  // a block's error bound is that of its longest
constexpr int kAheadBytes = 4096;

// Null where there is none.
AddBlock kernel_for_segments(const LineJob& job) {
  const Lines& lines = job.lines;
  const Offsets step = lines.reduced.loops[0].stride;
  // Plain sums have a kernel that bounds each segment's error by itself.
  if ((job.pass == Pass::sum && !has_gaps(job)) || lines.reduced.depth > 1 || step.input != 1 ||
      (lines.second != nullptr && (lines.second_type != lines.type || step.second != 1)) ||
      (lines.mask != nullptr && step.mask != 1))
    return nullptr;
  return dispatch([&]<Isa kIsa>() { return row_kernel<kIsa>(job); });
}

}  // namespace

void reduce_segment_tiles(const LineJob& job, int64_t first, int64_t end, ReduceSome reduce_rest) {
  const AddBlock add_block = kernel_for_segments(job);
  if (add_block == nullptr) return reduce_rest(job, first, end);
  note(job.outputs.paths, Path::rows);
  Lines lines = job.lines;
  lines.kept.loops[0] = {lines.count, {.result = 1}};
  const LineJob tiled{lines, job.outputs, job.pass};
  int counts_field = 0;
  visit_wanted(
      job.outputs.query, [&]<class Op>(Op /*op*/) { counts_field = 3 * Op::Terms::kCount; }, Reductions{});
  constexpr int kPitch = kTileLines + TileSums::kPadding;
  std::vector<double> cells((counts_field + 1) * kPitch);
  const TileSums sums{cells.data(), kPitch};
  int bounds[kTileLines + 1] = {};
  Block block{};
  block.x = lines.data;
  block.y = lines.second;
  block.mask = lines.mask;
  block.step = lines.reduced.loops[0].stride;
  block.ahead = Offsets{}.moved(kAheadBytes / size_of(lines.type), block.step);
  block.runs = 1;
  block.is_first = true;
  block.bounds = bounds;
  while (first < end) {
    const int64_t start = lines.bound(first);
    const auto most = static_cast<int>(std::min<int64_t>(kTileLines, end - first));
    int count = 0;
    int longest = 1;
    for (; count < most; ++count) {
      const int64_t length = lines.bound(first + count + 1) - start - bounds[count];
      if (length > kLongestSegment) break;
      bounds[count + 1] = bounds[count] + static_cast<int>(length);
      longest = std::max(longest, static_cast<int>(length));
      sums.field(counts_field)[count] = static_cast<double>(length);  // unless the kernel counts
    }
    block.start = Offsets{}.moved(start, block.step);
    block.lines = count;
    block.length = longest;
    add_block(tiled, block, sums);
    int doubtful[kTileLines];
    const int doubts =
        dispatch([&]<Isa kIsa>() { return put_tile<kIsa>(tiled, first, count, sums, doubtful); });
    for (int k = 0; k < doubts;) {
      const int from = doubtful[k];
      for (++k; k < doubts && doubtful[k] == doubtful[k - 1] + 1;) ++k;
      reduce_rest(job, first + from, first + doubtful[k - 1] + 1);
    }
    first += count;
    if (count == most) continue;
    reduce_rest(job, first, first + 1);
    ++first;
  }
}

}  // namespace onefold::cpu
