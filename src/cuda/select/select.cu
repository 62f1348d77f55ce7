// Quantiles by radix selection. Each pass counts one more digit of the keys that share a prefix with a wanted
// rank. A block takes a line through all its passes; if the lines are too few to fill the GPU, several blocks
// share each, and a launch is one pass. Such a block reads its share only until few of its keys still count.
#include <algorithm>
#include <bit>
#include <vector>

#include "cuda/arrays.hpp"
#include "cuda/select/quantile_job.cuh"

namespace onefold::cuda {
namespace {

constexpr int kMostWarps = 16;
constexpr int kMostRanks = 2 * kMostQuantiles;
constexpr int kMostKept = 1 << 14;

// What is known of a line's wanted keys. Ranks 2k and 2k + 1 are the neighbours of quantile k.
struct Progress {
  uint64_t prefixes[kMostRanks];
  int64_t ranks[kMostRanks];  // among the keys with that prefix
  int64_t numbers;
  int64_t nans;
  unsigned arrived;

  // Equal prefixes share the counters of the first.
  __device__ int table_of(int rank) const {
    int first = 0;
    while (prefixes[first] != prefixes[rank]) ++first;
    return first;
  }
};

struct SelectJob : QuantileJob {
  int bits;            // of a whole digit
  Digit digit;         // the first to count
  int parts;           // blocks for a line
  Progress* progress;  // these two for each line, if it has several blocks
  int64_t* counters;
  unsigned room;   // for the keys that each of those blocks keeps
  uint64_t* kept;  // for each block: their number, which is past the room if it has kept none; then the keys

  __device__ uint64_t* own_kept() const { return kept + (int64_t{blockIdx.x} * (room + 1)); }
};

__device__ unsigned tables_of(const SelectJob& job, const Progress& progress) {
  unsigned tables = 0;
  for (int rank = 0; rank < 2 * job.count; ++rank) tables |= 1U << progress.table_of(rank);
  return tables;
}

__device__ void count_kept(const SelectJob& job, Digit digit, const Progress& progress, unsigned* counters) {
  const uint64_t* kept = job.own_kept();
  const unsigned tables = tables_of(job, progress);
  for (uint64_t k = 1 + threadIdx.x; k <= kept[0]; k += blockDim.x) {
    for (const int table : SetBits{tables}) {
      if (digit.prefix_of(kept[k]) == progress.prefixes[table])
        atomicAdd(counters + (table << digit.bits) + digit.of(kept[k]), 1);
    }
  }
}

// Keeps the keys that it counts, until `asked` is past the room.
template <class T>
__device__ void count_keys(const SelectJob& job, const Line& line, int part, Digit digit, bool is_first,
                           Progress& progress, unsigned* counters, unsigned& asked) {
  using Key = BitsFor<T>;
  const SortKeys<Key> rule(job.lines.type);
  const int step = static_cast<int>(blockDim.x);
  int64_t nans = 0;
  const unsigned tables = tables_of(job, progress);
  bool keeps = job.room > 0 && !is_first && !digit.is_last();
  for_each_batch(line, kBatch<T>, part, job.parts, [&](int64_t first) {
    const Batch<T> batch(job.lines, line, first, step);
    Key keys[kBatch<T>];
    bool counts[kBatch<T>];
    int new_nans = 0;
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) {
      keys[k] = rule.key(batch[k]) >> digit.shift;
      const bool nan = rule.is_nan(batch[k]);
      counts[k] = batch.has(k) && !nan;
      new_nans += nan ? 1 : 0;
    }
    nans += new_nans;
    unsigned counted = 0;
    for (const int table : SetBits{tables}) {
      const Key base = static_cast<Key>(progress.prefixes[table]) << digit.bits;
#pragma unroll
      for (int k = 0; k < kBatch<T>; ++k) {
        const Key value = keys[k] - base;
        if (!counts[k] || value >= digit.values()) continue;
        atomicAdd(counters + (table << digit.bits) + value, 1);
        counted |= 1U << k;
      }
    }
    if (sizeof(StoredFor<T>) < 4 || !keeps || counted == 0) return;
    const unsigned place = atomicAdd(&asked, __popc(counted));
    keeps = place + __popc(counted) <= job.room;
    uint64_t* to = job.own_kept() + 1 + place;
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) {
      if (keeps && ((counted >> k) & 1) != 0) *to++ = rule.key(batch[k]);
    }
  });
  if (is_first) SharedAdd{}(progress.nans, nans);
}

// Moves each rank on by a digit. `read(k)` is counter k; a warp scans a table, a stretch for each lane.
template <class Read>
__device__ void narrow(const SelectJob& job, Digit digit, bool is_first, const Progress& before,
                       Progress& after, Read read) {
  const int stretch = divide_up(digit.values(), kWarp);
  for (int wanted = warp_id(); wanted < 2 * job.count; wanted += warps_in_block()) {
    const int table = before.table_of(wanted) << digit.bits;
    const int first = lane_id() * stretch;
    int64_t mine = 0;
#pragma unroll 8
    for (int k = 0; k < stretch; ++k) {
      const int value = first + ((k + lane_id()) & (stretch - 1));
      mine += value < digit.values() ? read(table + value) : 0;
    }
    const int64_t through = sum_through_lane(mine);
    int64_t rank = before.ranks[wanted];
    if (is_first) {
      const int64_t numbers = __shfl_sync(kAllLanes, through, kWarp - 1);
      const Position position = job.position(wanted / 2, greater<int64_t>(numbers, 1));
      rank = position.rank + (wanted % 2 != 0 && position.fraction != 0 ? 1 : 0);
      if (wanted == 0 && lane_id() == 0) after.numbers = numbers;
    }
    if (rank < through - mine || rank >= through) continue;
    rank -= through - mine;
    int value = first;
    for (int64_t count = read(table + value); rank >= count; count = read(table + ++value)) rank -= count;
    after.prefixes[wanted] = (before.prefixes[wanted] << digit.bits) | value;
    after.ranks[wanted] = rank;
  }
}

// Adds this block's counts to the line's. True in the block that arrives last.
__device__ bool meet(const SelectJob& job, int size, const unsigned* counters, int64_t nans,
                     Progress& progress, int64_t* totals) {
  for (int k = threadIdx.x; k < size; k += blockDim.x) add_to_global(totals[k], counters[k]);
  if (threadIdx.x == 0) add_to_global(progress.nans, nans);
  return arrives_last(progress.arrived, job.parts);
}

template <class T>
__global__ void __launch_bounds__(kMostWarps* kWarp, 2) select_kernel(const __grid_constant__ SelectJob job) {
  __shared__ Progress now;
  __shared__ Progress next;
  __shared__ Sums sums;
  __shared__ unsigned asked;
  unsigned* counters = dynamic_shared<unsigned>();
  const bool alone = job.parts == 1;
  for (int64_t number = blockIdx.x / job.parts; number < job.lines.count; number += gridDim.x / job.parts) {
    const Line line = line_of(job.lines, number);
    Digit digit = job.digit;
    __syncthreads();
    if (threadIdx.x == 0) {
      now = alone ? Progress{} : job.progress[number];
      now.nans = 0;
      next = now;
      asked = 0;
    }
    while (true) {
      const bool is_first = digit.shift + digit.bits == 8 * size_of(job.lines.type);
      const int size = (is_first ? 1 : 2 * job.count) << digit.bits;
      clear_words(counters, size);
      __syncthreads();
      const bool has_kept = job.room > 0 && !is_first && *job.own_kept() <= job.room;
      has_kept ? count_kept(job, digit, now, counters)
               : count_keys<T>(job, line, blockIdx.x % job.parts, digit, is_first, now, counters, asked);
      __syncthreads();
      if (job.room > 0 && !has_kept && threadIdx.x == 0) *job.own_kept() = is_first ? UINT32_MAX : asked;
      if (alone) {
        if (threadIdx.x == 0) next.nans = now.nans;
        narrow(job, digit, is_first, now, next, [&](int k) { return int64_t{counters[k]}; });
      } else {
        int64_t* totals = job.counters + ((number * 2 * job.count) << job.bits);
        if (!meet(job, size, counters, now.nans, job.progress[number], totals)) return;
        if (threadIdx.x == 0) next.nans = __ldcg(&job.progress[number].nans);
        narrow(job, digit, is_first, now, next, [&](int k) { return __ldcg(totals + k); });
        __syncthreads();
        clear_words(totals, size);
        if (threadIdx.x == 0) {
          next.arrived = 0;
          job.progress[number] = next;
        }
      }
      __syncthreads();
      if (digit.is_last()) break;
      if (!alone) return;
      if (threadIdx.x == 0) now = next;
      digit = digit.next(job.bits);
    }
    if (warp_id() != 0) continue;
    const int k = lesser(lane_id(), job.count - 1);
    const Bracket bracket{next.prefixes[2 * k], next.prefixes[(2 * k) + 1],
                          job.position(k, greater<int64_t>(next.numbers, 1)).fraction,
                          job.is_defined(next.numbers, next.nans)};
    put_quantile(job, lane_id() < job.count, bracket, k, line, sums);
  }
}

void launch_selection(SelectJob job, Stream stream) {
  const Lines& lines = job.lines;
  if (lines.length <= kShortSelection) return launch_short_selection(job, stream);
  job.bits = lines.length >= 8192 ? 11 : 8;
  job.digit = Digit::before(lines.type).next(job.bits);
  const auto warps =
      static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(lines.length / 1024, 1, kMostWarps)));
  const auto function = lines.is_regular()
                            ? visit_sized_reader(lines, []<class T>() { return &select_kernel<T>; })
                            : &select_kernel<void>;
  const Kernel<SelectJob> kernel(function, warps,
                                 static_cast<int>((2 * job.count * sizeof(unsigned)) << job.bits));
  // A block's counters have 32 bits.
  job.parts = static_cast<int>(std::max(
      std::min(kernel.resident_blocks() / lines.count, lines.length / 32768), (lines.length >> 31) + 1));
  if (job.parts == 1) return kernel.launch(lines.count, job, stream);
  const auto progress = Scratch<Progress>::zeroed(lines.count, stream);
  const auto counters = Scratch<int64_t>::zeroed((lines.count * 2 * job.count) << job.bits, stream);
  // Shorter types have no pass that could use them.
  job.room = size_of(lines.type) < 4 ? 0 : std::min<int64_t>(lines.length / job.parts / 64, kMostKept);
  const Scratch<uint64_t> kept(job.room > 0 ? lines.count * job.parts * (job.room + 1) : 0, stream);
  job.kept = kept.data();
  job.progress = progress.data();
  job.counters = counters.data();
  for (; job.digit.bits > 0; job.digit = job.digit.next(job.bits))
    kernel.launch(lines.count * job.parts, job, stream);
}

struct DigitJob {
  Lines lines;
  Digit digit;
  const uint64_t* prefixes;
  int count;  // of them
  int64_t* counters;
};

__global__ void digits_kernel(const __grid_constant__ DigitJob job) {
  const Line line{job.lines.origin, 0, job.lines.length};
  for_each_batch(line, kBatch<void>, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Batch<void> batch(job.lines, line, first, static_cast<int>(blockDim.x));
    batch.for_each([&](int k) {
      if (is_nan_bits(job.lines.type, batch[k])) return;
      const uint64_t key = sort_key(job.lines.type, batch[k]);
      int64_t table = 0;
      for (int left = job.count; left > 1; left -= left / 2) {
        table += job.digit.prefix_of(key) >= job.prefixes[table + (left / 2)] ? left / 2 : 0;
      }
      if (job.prefixes[table] == job.digit.prefix_of(key))
        add_to_global(job.counters[(table << job.digit.bits) + job.digit.of(key)], 1);
    });
  });
}

}  // namespace

void quantiles(const Lines& lines, const QuantileOutputs& outputs, Stream stream) {
  for (int64_t first = 0; first < outputs.q_count; first += kMostQuantiles) {
    SelectJob job{};
    job.lines = lines;
    job.count = static_cast<int>(std::min<int64_t>(kMostQuantiles, outputs.q_count - first));
    std::copy_n(outputs.q + first, job.count, job.q);
    job.method = outputs.method;
    job.skip_nan = outputs.skip_nan;
    job.rounded_type = outputs.rounded_type;
    job.result = static_cast<char*>(outputs.result) + (first * lines.count * size_of(outputs.rounded_type));
    launch_selection(job, stream);
  }
}

void count_digits(const Lines& lines, Digit digit, std::span<const uint64_t> prefixes, int64_t* counters,
                  Stream stream) {
  std::vector<int64_t> found(prefixes.size() << digit.bits);
  const auto wanted = Scratch<uint64_t>::copy_of("quantile", prefixes, stream);
  const auto counted = Scratch<int64_t>::zeroed(found.size(), stream);
  const Kernel<DigitJob> kernel(digits_kernel, 8);
  kernel.launch(kernel.blocks_for(lines.length, 4096),
                {lines, digit, wanted.data(), static_cast<int>(prefixes.size()), counted.data()}, stream);
  counted.copy_to(found.data(), "quantile");
  for (size_t k = 0; k < found.size(); ++k) counters[k] += found[k];
}

}  // namespace onefold::cuda
