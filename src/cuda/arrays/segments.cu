// Reductions by segment. The work, in which an element and the end of a segment each count as one, is cut
// into equal shares, one for a warp: so no mix of lengths leaves warps idle. A share's first and last
// segment may go on in its neighbours, and a second kernel joins those pieces.
#include <algorithm>

#include "cuda/arrays/team.cuh"

namespace onefold::cuda {
namespace {

template <class State>
struct Ends {
  int64_t head_number;
  State head;
  State tail;  // of the next share's head
};

struct SegmentJob : LineJob {
  int64_t share;
  int shares;
  bool tries_plain;
  void* ends;
};

__global__ void check_bounds_kernel(const __grid_constant__ LineJob job) {
  const Lines& lines = job.lines;
#pragma unroll 4
  for (int64_t k = thread_in_grid(); k <= lines.count; k += threads_in_grid()) {
    const int64_t bound = lines.bound(k);
    const int64_t before = lines.bound(greater<int64_t>(k - 1, 0));
    if (bound < greater<int64_t>(before, 0) || bound > lines.length) return job.outputs.faults->key.report(k);
  }
}

// Where in the work segment k ends.
__device__ int64_t end_in_work(const Lines& lines, int64_t k) { return lines.bound(k + 1) + k; }

// The number of segments that end before `work`. Each lane probes one place.
__device__ __noinline__ int64_t segments_before(const Lines& lines, int64_t work) {
  int64_t low = 0;
  int64_t high = lines.count;
  while (low < high) {
    const int64_t step = divide_up<int64_t>(high - low, kWarp);
    const int64_t probe = low + (lane_id() * step);
    const int before = __popc(__ballot_sync(kAllLanes, probe < high && end_in_work(lines, probe) < work));
    high = lesser(high, low + (before * step));
    if (before > 0) low += ((before - 1) * step) + 1;
  }
  return low;
}

// A segment with more than this for each lane of its team would hold up its neighbours.
constexpr int kMostPerLane = kPlainLength / kWarp;

__device__ Team team_of(int log_size) { return {1 << log_size, lane_id() & ((1 << log_size) - 1)}; }

// Keeps the second-level cache 2 to 4 KiB ahead of a warp whose own loads depend on each other. `done` words
// of the `count` are fetched already, and the warp is at word `at`.
__device__ void prefetch(const uint32_t* words, int count, int at, int& done) {
  constexpr int kWords = 512;
  if (done >= at + kWords) return;
  done = greater(done, at);
  const int mine = done + (lane_id() * (kWords / kWarp));
  if (mine < count) asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(words + mine)));
  done += kWords;
}

// Sums the float32 segments [first, end), a warp's worth at a time, and returns where that stopped being
// exact. Within a share, the low halves of the bounds are enough.
__device__ int64_t sum_while_plain(const LineJob& job, int64_t first, int64_t end, int log_size) {
  const Team team = team_of(log_size);
  const int words = size_of(job.lines.bound_type) / 4;
  const uint32_t* bounds = static_cast<const uint32_t*>(job.lines.bounds) + (first * words);
  const uint32_t* values = static_cast<const uint32_t*>(job.lines.data) + job.lines.bound(first);
  const auto count = static_cast<int>(end - first);
  const uint32_t origin = *bounds;
  const auto bound = [&](int k) {
    return static_cast<int>(__ldg(bounds + (lesser(k, count) * words)) - origin);
  };
  const int elements = bound(count);
  int fetched[2] = {};
  int round = 0;
#pragma unroll 1
  for (; round < count; round += kWarp >> log_size) {
    const int number = round + (lane_id() >> log_size);
    const int from = bound(number);
    const int length = bound(number + 1) - from;
    prefetch(bounds, count * words, round * words, fetched[0]);
    prefetch(values, elements, __shfl_sync(kAllLanes, from + length, kWarp - 1), fetched[1]);
    if (__any_sync(kAllLanes, length > kMostPerLane * team.size)) break;
    const PlainSum plain = sum_plainly<8>(values + from, 1, length, team);
    if (__any_sync(kAllLanes, team.rank == 0 && !plain.is_exact(length))) break;
    if (team.rank == 0 && number < count) job.plain.put(first + number, length, plain.sum);
  }
  return first + round;
}

// A warp's worth of segments from `first` on. The long ones wait for the whole warp.
template <class State, class T>
__device__ void reduce_round(const LineJob& job, int64_t first, int64_t end, int log_size) {
  const Lines& lines = job.lines;
  const Team team = team_of(log_size);
  const int64_t number = first + (lane_id() >> log_size);
  const Line line = number < end ? lines.segment(number) : Line{};
  const bool is_long = team.size < kWarp && line.length() > kMostPerLane * team.size;
  const State state = fold_apart<State, T>(lines, is_long ? Line{} : line, team);
  if (team.rank == 0 && number < end && !is_long) put_line(job, state, number, line);
  for (unsigned lanes = __ballot_sync(kAllLanes, is_long && team.rank == 0); lanes != 0; lanes &= lanes - 1) {
    const int64_t chosen = first + ((__ffs(static_cast<int>(lanes)) - 1) >> log_size);
    const State whole = fold_apart<State, T>(lines, lines.segment(chosen), Team::warp());
    if (lane_id() == 0) put_line(job, whole, chosen, lines.segment(chosen));
  }
}

// Segments [first, end), which this warp has whole.
template <class State, class T>
__device__ void reduce_whole_segments(const SegmentJob& job, int64_t first, int64_t end) {
  // A team of about the root of the mean length balances short reads against long merges.
  const int64_t mean = (job.lines.bound(end) - job.lines.bound(first)) / (end - first);
  const int log_size = mean < 6 ? 0 : lesser((64 - leading_zeros(mean + (mean / 4))) / 2, 5);
#pragma unroll 1
  for (; first < end; first += kWarp >> log_size) {
    if constexpr (kIsFloatSum<State, T>) {
      if (job.tries_plain) first = sum_while_plain(job, first, end, log_size);
      if (first >= end) return;
    }
    reduce_round<State, T>(job, first, end, log_size);
  }
}

template <class State, class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, kLineBlocks<State>)
    segments_kernel(const __grid_constant__ SegmentJob job) {
  const Lines& lines = job.lines;
  const int64_t share = warp_in_grid();
  if (share >= job.shares || job.outputs.faults->key.inverted != 0) return;
  const int64_t head = segments_before(lines, share * job.share);
  const int64_t tail = segments_before(lines, (share + 1) * job.share);
  const auto fold_my_part = [&](int64_t number) {
    Line line = lines.segment(number);
    line.first = greater(line.first, (share * job.share) - head);
    line.end = lesser(line.end, ((share + 1) * job.share) - tail);
    return fold_apart<State, T>(lines, line, Team::warp());
  };
  Ends<State>& ends = static_cast<Ends<State>*>(job.ends)[share];
  if (lane_id() == 0) ends.head_number = head;
  if (head == lines.count) return;
  if (const State state = fold_my_part(head); lane_id() == 0) ends.head = state;
  if (head + 1 < tail) reduce_whole_segments<State, T>(job, head + 1, tail);
  if (tail == head || tail == lines.count) return;
  if (const State state = fold_my_part(tail); lane_id() == 0) ends.tail = state;
}

// The first share that has a segment as its head finishes it.
template <class State>
__global__ void __launch_bounds__(kWarp* kLineWarps) join_kernel(const __grid_constant__ SegmentJob job) {
  const int64_t share = warp_in_grid();
  if (share >= job.shares || job.outputs.faults->key.inverted != 0) return;
  const auto* ends = static_cast<const Ends<State>*>(job.ends);
  const int64_t number = ends[share].head_number;
  if (number == job.lines.count || (share > 0 && ends[share - 1].head_number == number)) return;
  const int64_t last = end_in_work(job.lines, number) / job.share;
  State state;
  if (share > 0 && lane_id() == 0) state = ends[share - 1].tail;
#pragma unroll 4
  for (int64_t other = share + lane_id(); other <= last; other += kWarp) state.merge(ends[other].head);
  state = merge_team(state, {static_cast<int>(lesser<int64_t>(last - share + 1, kWarp)), lane_id()});
  if (lane_id() == 0) put_line(job, state, number, job.lines.segment(number));
}

}  // namespace

void launch_segments(const LineJob& common, cudaStream_t stream) {
  const Lines& lines = common.lines;
  const Kernel<LineJob> check_bounds(check_bounds_kernel, kLineWarps);
  check_bounds.launch(check_bounds.blocks_for(lines.count + 1, 1024), common, stream);
  if (lines.count == 0) return;
  visit_kernels(common, [&]<class State, class T>() {
    const Kernel<SegmentJob> kernel(segments_kernel<State, T>, kLineWarps);
    const int64_t work = lines.length + lines.count;
    const int64_t share = std::max<int64_t>(divide_up<int64_t>(work, 2 * kernel.resident_warps()), 1024);
    const auto shares = static_cast<int>(divide_up(work, share));
    const Scratch<Ends<State>> ends(shares, stream);
    const bool tries_plain = common.plain.serves_query() && lines.stride() == 1 && lines.bound_stride == 1 &&
                             size_of(lines.bound_type) >= 4 && share < 1 << 29;
    const SegmentJob job{common, share, shares, tries_plain, ends.data()};
    kernel.launch_warps(shares, job, stream);
    Kernel<SegmentJob>(join_kernel<State>, kLineWarps).launch_warps(shares, job, stream);
  });
}

}  // namespace onefold::cuda
