// Quantiles of sorted rows, read where they lie. A thread takes a very short group of one column, a warp a
// longer one, and a large block any other; with weights, a block takes each.
#include <algorithm>

#include "cuda/groups/groups.hpp"
#include "cuda/reduce/atomic_update.cuh"
#include "cuda/reduce/batch.cuh"
#include "cuda/select/quantile_job.cuh"
#include "select/weighted_search.hpp"

namespace onefold::cuda {
namespace {

constexpr int kThreadLength = 32;
constexpr int kWarpLength = 4096;
constexpr int kDigitBits = 8;
constexpr int kThreadWarps = 4;

struct GroupQuantileJob {
  KeyedLines keyed;
  QuantileOutputs outputs;  // whose `q` is on the GPU
  Faults* faults;

  // Of the groups that a block takes.
  int64_t longer_than;
  int64_t at_most;
  int64_t width;  // the columns that it takes in turn

  __device__ bool is_defined(int64_t numbers, int64_t nans) const {
    return numbers > 0 && (outputs.skip_nan || nans == 0);
  }

  // Called by a whole warp.
  __device__ void put(bool present, const Bracket& bracket, int64_t k, int64_t at, Sums& sums) const {
    put_bracket(outputs, keyed.lines.type, present, bracket, (k * keyed.results()) + at, sums);
  }
};

// Calls `use(bits, offsets)` for every `step`-th element that the mask admits. Several are read at once.
template <class Use>
__device__ void for_each_element(const KeyedLines& keyed, const Offsets& column, const GroupRows& group,
                                 int first, int step, Use use) {
  constexpr int kCount = 4;
  const Lines& lines = keyed.lines;
#pragma unroll 1
  for (int64_t place = group.first + first; place < group.end; place += kCount * step) {
    Offsets at[kCount];
    uint64_t bits[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) at[k] = keyed.element(column, lesser(place + (k * step), group.end - 1));
#pragma unroll
    for (int k = 0; k < kCount; ++k) bits[k] = load_bits(lines.type, lines.data, at[k].input);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (place + (k * step) < group.end && lines.admits(at[k])) use(bits[k], at[k]);
    }
  }
}

__global__ void __launch_bounds__(kThreadWarps* kWarp)
    short_groups_kernel(const __grid_constant__ GroupQuantileJob job) {
  __shared__ Sums sums[kThreadWarps];
  __shared__ uint64_t keys[kThreadLength][kThreadWarps * kWarp];
  const KeyedLines& keyed = job.keyed;
  const DType type = keyed.lines.type;
  if (job.faults->key.found()) return;
  const int64_t cell = thread_in_grid();
  const Offsets column = keyed.column(cell % keyed.columns());
  const GroupRows group = cell < keyed.results() ? keyed.whole(cell / keyed.columns()) : GroupRows{};
  const bool present = cell < keyed.results() && group.length() <= kThreadLength;
  FewKeys<kThreadWarps * kWarp> few{keys};
  for_each_element(keyed, column, present ? group : GroupRows{}, 0, 1,
                   [&](uint64_t bits, const Offsets& /*at*/) { few.add(type, bits); });
  for (int64_t k = 0; k < job.outputs.q_count; ++k) {
    Bracket bracket;
    if (job.is_defined(few.numbers, few.nans))
      bracket = few.bracket(position_of(job.outputs.method, job.outputs.q[k], few.numbers));
    job.put(present, bracket, k, keyed.result(column, group.group).result, sums[warp_id()]);
  }
}

// A radix selection by one block, in shared memory.
struct BlockSelection {
  int64_t counters[1 << kDigitBits];
  int64_t nans;
  int64_t numbers;
  int64_t rank;   // among the keys that have the prefix
  int64_t equal;  // how many those are
  uint64_t prefix;
  uint64_t next_inverted;

  // By the first warp: a digit more of the prefix.
  __device__ void narrow(const GroupQuantileJob& job, int64_t k, bool is_first) {
    constexpr int kEach = (1 << kDigitBits) / kWarp;
    int64_t mine = 0;
    for (int value = 0; value < kEach; ++value) mine += counters[(lane_id() * kEach) + value];
    const int64_t through = sum_through_lane(mine);
    const int64_t all = __shfl_sync(kAllLanes, through, kWarp - 1);
    int64_t left =
        is_first ? position_of(job.outputs.method, job.outputs.q[k], greater<int64_t>(all, 1)).rank : rank;
    __syncwarp();
    if (is_first && lane_id() == 0) numbers = all;
    if (left < through - mine || left >= through) return;
    left -= through - mine;
    int value = lane_id() * kEach;
    for (; left >= counters[value]; ++value) left -= counters[value];
    prefix = (prefix << kDigitBits) | value;
    rank = left;
    equal = counters[value];
  }

  __device__ Bracket find(const GroupQuantileJob& job, const Offsets& column, const GroupRows& group,
                          int64_t k) {
    const DType type = job.keyed.lines.type;
    const SortKeys<uint64_t> rule(type);
    const auto for_each_key = [&](bool counts_nans, auto use) {
      for_each_element(job.keyed, column, group, threadIdx.x, blockDim.x,
                       [&](uint64_t bits, const Offsets& /*at*/) {
                         if (!rule.is_nan(bits)) return use(rule.key(bits));
                         if (counts_nans) atomicOr(reinterpret_cast<unsigned*>(&nans), 1);
                       });
    };
    __syncthreads();
    if (threadIdx.x == 0) nans = prefix = next_inverted = 0;
    for (Digit digit = Digit::before(type).next(kDigitBits); digit.bits > 0; digit = digit.next(kDigitBits)) {
      const bool is_first = digit.shift + digit.bits == 8 * size_of(type);
      clear_words(counters, digit.values());
      __syncthreads();
      const uint64_t known = prefix;
      for_each_key(is_first, [&](uint64_t key) {
        if (digit.prefix_of(key) == known) SharedAdd{}(counters[digit.of(key)], 1);
      });
      __syncthreads();
      if (warp_id() == 0) narrow(job, k, is_first);
      __syncthreads();
      if (!job.is_defined(numbers, nans)) return {};
    }
    const uint64_t key = prefix;
    const double fraction = position_of(job.outputs.method, job.outputs.q[k], numbers).fraction;
    if (fraction == 0 || rank + 1 < equal) return {key, key, fraction, true};
    uint64_t least = UINT64_MAX;
    for_each_key(false, [&](uint64_t other) { least = other > key ? lesser(least, other) : least; });
    raise_to(next_inverted, ~least);
    __syncthreads();
    return {key, ~next_inverted, fraction, true};
  }
};

// A task is some columns and a multiple of `longer_than`, which finds its group as a piece does.
__global__ void __launch_bounds__(1024) long_groups_kernel(const __grid_constant__ GroupQuantileJob job) {
  __shared__ BlockSelection selection;
  __shared__ Sums sums;
  const KeyedLines& keyed = job.keyed;
  if (job.faults->key.found()) return;
  const int64_t runs = divide_up(keyed.columns(), job.width);
  for (int64_t task = blockIdx.x; task < keyed.most_pieces(job.longer_than) * runs; task += gridDim.x) {
    const GroupRows group = keyed.whole_from(keyed.piece(task / runs, job.longer_than));
    if (group.length() == 0 || group.length() > job.at_most) continue;
    const Line columns = Line{{}, 0, keyed.columns()}.piece(task % runs, job.width);
    for (int64_t number = columns.first; number < columns.end; ++number) {
      const Offsets column = keyed.column(number);
      for (int64_t k = 0; k < job.outputs.q_count; ++k) {
        const Bracket bracket = selection.find(job, column, group, k);
        if (warp_id() == 0)
          job.put(lane_id() == 0, bracket, k, keyed.result(column, group.group).result, sums);
      }
    }
  }
}

struct WeightedGroupJob {
  KeyedLines keyed;
  QuantileOutputs outputs;
  Faults* faults;
  int64_t typical_length;
};

__global__ void __launch_bounds__(256) weighted_groups_kernel(const __grid_constant__ WeightedGroupJob job) {
  __shared__ WeightedSearch search;
  __shared__ int64_t shape_words[sizeof(Lines) / 8];  // since shared memory takes no constructor
  const KeyedLines& keyed = job.keyed;
  if (job.faults->key.found()) return;
  // The search takes from its lines the types, the number of results and a length that sizes its table.
  Lines& shape = *reinterpret_cast<Lines*>(shape_words);
  if (threadIdx.x == 0) {
    shape.type = keyed.lines.type;
    shape.second_type = keyed.lines.second_type;
    shape.count = keyed.results();
    shape.length = job.typical_length;
  }
  int64_t* table = dynamic_shared<int64_t>();
  const SortKeys<uint64_t> keys(keyed.lines.type);
  for (int64_t task = blockIdx.x; task < keyed.results() * job.outputs.q_count; task += gridDim.x) {
    const int64_t k = task % job.outputs.q_count;
    const Offsets column = keyed.column(task / job.outputs.q_count % keyed.columns());
    const GroupRows group = keyed.whole(task / job.outputs.q_count / keyed.columns());
    __syncthreads();
    if (threadIdx.x == 0) search.start();
    __syncthreads();
    while (!search.is_done()) {
      const Buckets buckets = search.buckets();
      clear_words(table, buckets.words());
      for (int64_t first = group.first; first < group.end; first += Buckets::kCapacity) {
        __syncthreads();
        const GroupRows slab{0, first, lesser(first + Buckets::kCapacity, group.end)};
        for_each_element(keyed, column, slab, threadIdx.x, blockDim.x, [&](uint64_t bits, const Offsets& at) {
          if (buckets.holds(keys.key(bits))) {
            buckets.add(table, shape, job.outputs.skip_nan, keys.key(bits),
                        load_bits(shape.second_type, keyed.lines.second, at.second), AtomicUpdate<true>{});
          }
        });
        __syncthreads();
        for (int bucket = threadIdx.x; bucket < buckets.count(); bucket += blockDim.x)
          buckets.carry(table, bucket);
      }
      __syncthreads();
      if (threadIdx.x == 0) search.narrow(shape, job.outputs.q[k], table);
      __syncthreads();
    }
    if (threadIdx.x == 0)
      search.put(shape, {keyed.result(column, group.group)}, job.outputs, k, job.faults->weight);
  }
}

}  // namespace

void select_in_groups(const KeyedLines& keyed, const QuantileOutputs& given, Faults& faults,
                      const Context& context) {
  const Stream stream = context.stream;
  const auto q = Scratch<double>::copy_of("quantile", {given.q, static_cast<size_t>(given.q_count)}, stream);
  QuantileOutputs outputs = given;
  outputs.q = q.data();
  if (keyed.lines.second != nullptr) {
    Lines shape = keyed.lines;
    shape.length = std::max<int64_t>(keyed.rows() / keyed.groups, 16);
    const Kernel<WeightedGroupJob> kernel(weighted_groups_kernel,
                                          static_cast<int>(std::clamp<int64_t>(shape.length / 512, 1, 8)),
                                          8 * WeightedSearch::table_words(shape));
    return kernel.launch(keyed.results() * outputs.q_count, {keyed, outputs, &faults, shape.length}, stream);
  }
  const auto launch_blocks = [&](int warps, int64_t longer_than, int64_t at_most) {
    const Kernel<GroupQuantileJob> kernel(long_groups_kernel, warps);
    const int64_t width = divide_up<int64_t>(keyed.columns(), 4 * kernel.resident_blocks());
    const int64_t tasks = keyed.most_pieces(longer_than) * divide_up(keyed.columns(), width);
    kernel.launch(std::min<int64_t>(tasks, 1 << 20), {keyed, outputs, &faults, longer_than, at_most, width},
                  stream);
  };
  launch_blocks(32, kWarpLength, INT64_MAX);
  launch_blocks(1, kThreadLength, kWarpLength);
  Kernel<GroupQuantileJob>(short_groups_kernel, kThreadWarps)
      .launch_warps(divide_up<int64_t>(keyed.results(), kWarp), {keyed, outputs, &faults, 0, 0, 0}, stream);
}

}  // namespace onefold::cuda
