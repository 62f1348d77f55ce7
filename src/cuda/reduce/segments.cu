// Reductions by segment. The work, in which an element and the end of a segment each count as one, is cut
// into equal shares, one for a warp: so no mix of lengths leaves warps idle. A share's first and last
// segment may go on in its neighbours, and a second kernel joins those pieces.
#include <algorithm>

#include "cuda/reduce/prefix_tile.cuh"
#include "cuda/reduce/team.cuh"

namespace onefold::cuda {
namespace {

template <class State>
struct Ends {
  int64_t head_number;
  State head;
  State tail;  // of the next share's head
};

// So that places within a share fit an int.
constexpr int64_t kMostShare = 1 << 30;

struct SegmentJob : LineJob {
  int64_t share;
  int shares;
  void* ends;
};

// Bound is int32_t or int64_t, or void for any type.
template <class Bound>
__global__ void __launch_bounds__(kWarp* kLineWarps)
    check_bounds_kernel(const __grid_constant__ LineJob job) {
  constexpr int kCount = 8;
  const Lines& lines = job.lines;
  const auto bound = [&](int64_t k) -> int64_t {
    if constexpr (std::is_void_v<Bound>) {
      return lines.bound(k);
    } else {
      return __ldg(static_cast<const Bound*>(lines.bounds) + (k * lines.bound_stride));
    }
  };
  // Past the end, the last bound is read again, which finds nothing new.
  const auto place = [&](int64_t first, int k) {
    return lesser(first + (k * kWarp) + lane_id(), lines.count);
  };
  for (int64_t first = warp_in_grid() * (kCount * kWarp); first <= lines.count;
       first += threads_in_grid() * kCount) {
    int64_t last = first > 0 ? bound(first - 1) : 0;
    int64_t bounds[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) bounds[k] = bound(place(first, k));
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const int64_t before =
          __shfl_sync(kAllLanes, lane_id() == kWarp - 1 ? last : bounds[k], lane_id() + kWarp - 1);
      if (bounds[k] < greater<int64_t>(before, 0) || bounds[k] > lines.length)
        job.outputs.faults->key.report(place(first, k));
      last = bounds[k];
    }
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

// A turn of the whole warp takes about as long as this many elements for each lane. A segment with more would
// hold up its neighbours, unless so many of them are long that their turns would take longer still.
constexpr int kMostPerLane = 64;

__device__ Team team_of(int log_size) { return {1 << log_size, lane_id() & ((1 << log_size) - 1)}; }

// A warp's worth of segments from `first` on. The long ones wait for the whole warp.
template <class State, class T>
__device__ void reduce_round(const LineJob& job, int64_t first, int64_t end, int log_size) {
  const Lines& lines = job.lines;
  const Team team = team_of(log_size);
  const int64_t number = first + (lane_id() >> log_size);
  const Line line = number < end ? lines.segment(number) : Line{};
  const int most = kMostPerLane * team.size;
  const int many = __popc(__ballot_sync(kAllLanes, team.rank == 0 && line.length() > most));
  const bool is_long = team.size < kWarp && line.length() > most * greater(many, 1);
  const State state = reduce_out_of_line<State, T>(job, is_long ? Line{} : line, team);
  if (team.rank == 0 && number < end && !is_long) put_line(job, state, number, line);
  __syncwarp();  // or the writers stay apart from the others, and every later round runs twice
  for (const int lane : lanes_where(is_long && team.rank == 0)) {
    const int64_t chosen = first + (lane >> log_size);
    const State whole = reduce_out_of_line<State, T>(job, lines.segment(chosen), Team::warp());
    if (lane_id() == 0) put_line(job, whole, chosen, lines.segment(chosen));
  }
}

// Segments [first, end), which this warp has whole.
template <class State, class T>
__device__ void reduce_whole_segments(const SegmentJob& job, int64_t first, int64_t end) {
  // Small teams read in short stretches, and large ones spend their time merging and writing. On an H100 the
  // best for mean lengths of 16, 64, 256 and 1024 were 1, 4, 8 and 16 lanes.
  const int64_t mean = (job.lines.bound(end) - job.lines.bound(first)) / (end - first);
  const int bits = log_ceiling(mean + (mean / 4));
  const int log_size = greater(lesser(lesser(bits - 5, (bits - 2) / 2), 5), 0);
#pragma unroll 1
  for (; first < end; first += kWarp >> log_size) reduce_round<State, T>(job, first, end, log_size);
}

template <class State, class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, kLineBlocks<State>)
    segments_kernel(const __grid_constant__ SegmentJob job) {
  const Lines& lines = job.lines;
  const int64_t share = warp_in_grid();
  if (share >= job.shares || job.outputs.faults->key.inverted != 0) return;
  const int64_t head = segments_before(lines, share * job.share);
  const int64_t tail = segments_before(lines, (share + 1) * job.share);
  const auto reduce_my_part = [&](int64_t number) {
    Line line = lines.segment(number);
    line.first = greater(line.first, (share * job.share) - head);
    line.end = lesser(line.end, ((share + 1) * job.share) - tail);
    return reduce_out_of_line<State, T>(job, line, Team::warp());
  };
  Ends<State>& ends = static_cast<Ends<State>*>(job.ends)[share];
  if (head + 1 < tail) reduce_whole_segments<State, T>(job, head + 1, tail);
  if (lane_id() == 0) ends.head_number = head;
  if (head == lines.count) return;
  if (const State state = reduce_my_part(head); lane_id() == 0) ends.head = state;
  if (tail == head || tail == lines.count) return;
  if (const State state = reduce_my_part(tail); lane_id() == 0) ends.tail = state;
}

// Where a warp's next segments end, in shared memory. Read a few at a time, they would leave it waiting.
struct StagedBounds {
  static constexpr int kCount = 8 * kWarp;

  int of[kCount + 1];  // segment k is [of[k], of[k + 1])

  // Takes segments from `number` on, of which `left` end before `end`. Places count from `origin`, and are so
  // close to it that the low halves of the bounds are enough.
  __device__ void fill(const Lines& lines, int64_t number, int left, uint32_t origin, int from, int end) {
    const int size = size_of(lines.bound_type);
    const int64_t apart = lines.bound_stride * size;
    const char* mine = static_cast<const char*>(lines.bounds) + ((number + 1 + lane_id()) * apart);
    __syncwarp();
    if (lane_id() == 0) of[0] = from;
    const auto copy = [&]<class Word>(Word) {
      Word words[kCount / kWarp];
#pragma unroll
      for (int k = 0; k < kCount / kWarp; ++k, mine += kWarp * apart)
        words[k] = (k * kWarp) + lane_id() < left ? __ldg(reinterpret_cast<const Word*>(mine)) : 0;
#pragma unroll
      for (int k = 0; k < kCount / kWarp; ++k)
        of[1 + (k * kWarp) + lane_id()] =
            (k * kWarp) + lane_id() < left ? static_cast<int>(words[k] - origin) : end;
    };
    size >= 4 ? copy(uint32_t{}) : (size == 2 ? copy(uint16_t{}) : copy(uint8_t{}));
    // The next kCount start on their way to the second-level cache.
    constexpr int kEach = kCount / kWarp;
    if (kCount + (lane_id() * kEach) < left) prefetch_to_l2(mine + (lane_id() * (kEach - 1) * apart));
    __syncwarp();
  }
};

// Sums of elements of up to 32 bits. The warp reads its share tile by tile, whatever the segments are. Each
// lane has one segment at a time, and takes its part of each tile from the prefix sums. A third block
// on a multiprocessor made it spill registers, and was 12% slower on the shortest segments.
template <class T>
__global__ void __launch_bounds__(kWarp* kLineWarps, 2)
    prefix_sums_kernel(const __grid_constant__ SegmentJob job) {
  constexpr int kTile = PrefixTile::kSize;
  __shared__ PrefixTile tiles[kLineWarps];
  __shared__ StagedBounds all_bounds[kLineWarps];
  PrefixTile& tile = tiles[warp_id()];
  StagedBounds& bounds = all_bounds[warp_id()];
  const Lines& lines = job.lines;
  const int64_t share = warp_in_grid();
  if (share >= job.shares || job.outputs.faults->key.inverted != 0) return;
  const int64_t head = segments_before(lines, share * job.share);
  const int64_t tail = segments_before(lines, (share + 1) * job.share);
  Ends<SumState>& ends = static_cast<Ends<SumState>*>(job.ends)[share];
  if (lane_id() == 0) ends.head_number = head;
  if (head == lines.count) return;

  // Segments now count from the head: [0, whole) end in this share, and `last` is the last that has elements
  // in it.
  const auto whole = static_cast<int>(tail - head);
  const int last = tail < lines.count ? whole : whole - 1;

  // The share's work, less the ends of segments in it, is the elements [begin, stop).
  const int64_t begin = greater(lines.bound(head), (share * job.share) - head);
  const int64_t stop = greater(lesser(lines.bound(head + last + 1), ((share + 1) * job.share) - tail), begin);

  // Places now count from an origin a little before `begin`, so that tiles are aligned, and fit an int.
  const auto* data = static_cast<const StoredFor<T>*>(lines.data);
  const auto first = static_cast<int>(((reinterpret_cast<std::uintptr_t>(data) / 4) + begin) % 32);
  const int64_t origin = begin - first;
  const auto end = static_cast<int>(stop - origin);
  const auto* values = data + (origin * lines.stride());

  // The next tile is on its way while this one is used.
  uint32_t run[PrefixTile::kRun];
  load_run<T>(lines, values, 0, first, end, run);
  int start = -kTile;   // of the tile in hand; there is none yet
  int reached = first;  // where the warp's 32 segments end
  bool exact = true;    // the tile has prefix sums, and not its values
#pragma unroll 1
  for (int group = 0; group <= last; group += kWarp) {
    // Each lane takes the next segment, [from, to).
    const int staged = group & (StagedBounds::kCount - 1);
    if (staged == 0)
      bounds.fill(lines, head + group, last - group, static_cast<uint32_t>(origin), reached, end);
    const int from = bounds.of[staged + lane_id()];
    const int to = bounds.of[staged + lane_id() + 1];
    reached = bounds.of[staged + kWarp];

    // The warp moves through tiles until it has the end of the last of them. A lane adds what lies in each,
    // often nothing.
    PartSum sum;
#pragma unroll 1
    while (true) {
      const int low = greater(from - start, 0);
      const int high = lesser(to - start, kTile);
      tile.add_part(exact, low, high, sum);
      if (reached <= start + kTile) break;
      start += kTile;
      exact = tile.take<T>(lines.type, run);
      load_run<T>(lines, values, start + kTile, first, end, run);
    }

    // The head and the tail may go on in other shares, so join_kernel finishes them.
    const SumState state{{to - from, sum.nans, sum.infinities}, sum.values};
    const int mine = group + lane_id();
    if (mine > last) continue;
    if (mine == 0 || mine == whole) {
      (mine == 0 ? ends.head : ends.tail) = state;
    } else if ((sum.nans | sum.infinities) == 0 && job.plain.takes(sum.values, to - from)) {
      job.plain.put(head + mine, to - from, sum.values.high);
    } else if (!state.put(job.outputs, head + mine)) {
      mark_doubt(job.doubts, head + mine, lines.segment(head + mine));
    }
  }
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

template <class State, class T>
void launch_shares(const LineJob& common, cudaStream_t stream) {
  void (*function)(SegmentJob) = nullptr;
  if constexpr (std::is_same_v<State, SumState> && sizeof(BitsFor<T>) == 4) {
    function = prefix_sums_kernel<T>;
    note(common.outputs.paths, Path::prefix_sums);
  } else {
    function = segments_kernel<State, T>;
  }
  const Kernel<SegmentJob> kernel(function, kLineWarps);
  const int64_t work = common.lines.length + common.lines.count;
  const int64_t share =
      std::clamp<int64_t>(divide_up<int64_t>(work, 2 * kernel.resident_warps()), 1024, kMostShare);
  const auto shares = static_cast<int>(divide_up(work, share));
  const Scratch<Ends<State>> ends(shares, stream);
  const SegmentJob job{common, share, shares, ends.data()};
  kernel.launch_warps(shares, job, stream);
  Kernel<SegmentJob>(join_kernel<State>, kLineWarps).launch_warps(shares, job, stream);
}

}  // namespace

void launch_segments(const LineJob& common, cudaStream_t stream) {
  const Lines& lines = common.lines;
  auto* check = check_bounds_kernel<void>;
  if (lines.bound_type == DType::int32) check = check_bounds_kernel<int32_t>;
  if (lines.bound_type == DType::int64) check = check_bounds_kernel<int64_t>;
  const Kernel<LineJob> check_bounds(check, kLineWarps);
  check_bounds.launch(check_bounds.blocks_for(lines.count + 1, 2048), common, stream);
  if (lines.count == 0) return;
  if (common.outputs.query.pass() == Pass::terms)
    return visit_terms(common.outputs.query,
                       [&]<class Terms>() { launch_shares<TermState<Terms>, void>(common, stream); });
  if (common.outputs.query.pass() == Pass::sum)
    return visit_value_reader(lines, [&]<class T>() { launch_shares<SumState, T>(common, stream); });
  visit_other_states(common, [&]<class State, class T>() { launch_shares<State, T>(common, stream); });
}

}  // namespace onefold::cuda
