// Reductions by label, and weighted histograms. The states are integers, so atomic additions give the same
// bits in any order. While they fit, a block has its own copies of them in shared memory; otherwise it has
// those of the frequent groups.
#include <algorithm>
#include <bit>

#include "cuda/arrays.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/hot_keys.cuh"
#include "cuda/runtime/scratch.hpp"
#include "reduce/group_table.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kPutWarps = 4;
constexpr int kHotBytes = 32 << 10;

// The words of one state. Most words are seldom touched, so the table is [word][group], and the busy ones
// fill whole cache lines.
struct SpacedWords {
  int64_t* first;
  int64_t apart;

  __device__ int64_t& operator[](int64_t k) const { return first[k * apart]; }
  __device__ SpacedWords operator+(int64_t k) const { return {first + (k * apart), apart}; }
};

struct GroupJob {
  Lines lines;
  Line part;
  Grouping grouping;
  Outputs outputs;
  ExponentRange* range;
  GroupLayout layout;
  int64_t* table;
  int copies;  // of each state in shared memory: a power of two, or 0 if there are only `slots` states
  int slots;

  __device__ SpacedWords state(int64_t group) const { return {table + group, grouping.count}; }
};

// An odd number of words, so that states start in every bank.
__host__ __device__ int shared_pitch(const GroupLayout& layout) { return layout.words() | 1; }

template <bool kShared>
struct AtomicUpdate {
  __device__ static void add(int64_t& word, int64_t part) {
    kShared ? SharedAdd{}(word, part) : add_to_global(word, part);
  }
  __device__ static void raise(int64_t& word, uint64_t value) {
    raise_to(reinterpret_cast<uint64_t&>(word), value);
  }
};

template <class T>
__global__ void __launch_bounds__(kWarps* kWarp, 2) range_kernel(const __grid_constant__ GroupJob job) {
  ExponentRange range;
  for_each_batch(job.part, kBatch<T>, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Batch<T> batch(job.lines, job.part, first, kWarps * kWarp);
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) range.include(type_of<T>(job.lines.type), batch[k]);
  });
  for (int step = kWarp / 2; step > 0; step /= 2) {
    range.merge(
        {__shfl_xor_sync(kAllLanes, range.above, step), __shfl_xor_sync(kAllLanes, range.below, step)});
  }
  if (lane_id() != 0) return;
  atomicMax(&job.range->above, range.above);
  atomicMax(&job.range->below, range.below);
}

// A batch of elements with their groups. Key reads labels, or as void any keys.
template <class T, class Key>
struct Members {
  static constexpr int kCount = std::is_void_v<Key> || std::is_void_v<T> ? kBatch<void> : 8;

  const GroupJob& job;
  int64_t first;
  Batch<T, kCount> values;
  int64_t groups[kCount];

  __device__ Members(const GroupJob& job, const Line& line, int64_t first)
      : job(job), first(first), values(job.lines, line, first, kWarps * kWarp) {
    const Batch<Key, kCount, true> keys(job.lines, line, first, kWarps * kWarp);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      groups[k] = std::is_void_v<Key> ? job.grouping.group_of(job.lines.companion_type, keys[k])
                                      : static_cast<std::make_signed_t<BitsFor<Key>>>(keys[k]);
    }
  }

  // Calls `use(group, bits, index)` for each element that has a group.
  template <class Use>
  __device__ void for_each(Use use) const {
    values.for_each([&](int k) {
      const int64_t index = first + (k * kWarps * kWarp);
      if (job.grouping.holds(groups[k])) return use(groups[k], values[k], index);
      if (job.grouping.binning.bins == 0) job.outputs.faults->key.report(index);
    });
  }

  // Whether all are there, finite and in a group.
  __device__ bool are_ordinary() const {
    bool ordinary = values.is_full();
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      ordinary &= job.grouping.holds(groups[k]) & Scaled(read_type<T>(job.lines), values[k]).finite;
    return ordinary;
  }
};

template <class T, class Use>
__device__ void for_each_member(const GroupJob& job, const Line& line, int part, int parts, Use use) {
  for_each_batch(line, Members<T, void>::kCount, part, parts,
                 [&](int64_t first) { Members<T, void>(job, line, first).for_each(use); });
}

// Merges the block's `states`, which are [slot][copy][word], into the table.
template <class GroupIn>
__device__ void hand_in(const GroupJob& job, const int64_t* states, int slots, int copies, GroupIn group_in) {
  const GroupLayout& layout = job.layout;
  const int pitch = shared_pitch(layout);
  __syncthreads();
  for (int k = threadIdx.x; k < slots * layout.words(); k += blockDim.x) {
    const int word = k / slots;
    const int slot = k % slots;
    uint64_t merged = 0;
    for (int copy = 0; copy < copies; ++copy) {
      const auto value = static_cast<uint64_t>(states[(((slot * copies) + copy) * pitch) + word]);
      merged = word < layout.added_words() ? merged + value : greater(merged, value);
    }
    if (merged == 0) continue;
    int64_t& target = job.state(group_in(slot))[word];
    if (word < layout.added_words()) {
      AtomicUpdate<false>::add(target, static_cast<int64_t>(merged));
    } else {
      AtomicUpdate<false>::raise(target, merged);
    }
  }
}

template <class T, class Key>
__global__ void __launch_bounds__(kWarps* kWarp, 2) few_groups_kernel(const __grid_constant__ GroupJob job) {
  const DType type = type_of<T>(job.lines.type);
  int64_t* states = dynamic_shared<int64_t>();
  const int pitch = shared_pitch(job.layout);
  const auto groups = static_cast<int>(job.grouping.count);
  for (int k = threadIdx.x; k < groups * job.copies * pitch; k += blockDim.x) states[k] = 0;
  __syncthreads();
  int64_t* mine = states + (lane_id() % job.copies * pitch);
  const auto state_of = [&](int64_t group) { return mine + (static_cast<int>(group) * job.copies * pitch); };
  using Mine = Members<T, Key>;
  for_each_batch(job.part, Mine::kCount, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Mine members(job, job.part, first);
    if (!job.layout.has_only_sums() || !members.are_ordinary()) {
      return members.for_each([&](int64_t group, uint64_t bits, int64_t /*index*/) {
        job.layout.add(state_of(group), type, bits, AtomicUpdate<true>{});
      });
    }
    // This kernel is bound by its instructions, and these are half as many.
#pragma unroll
    for (int k = 0; k < Mine::kCount; ++k)
      job.layout.add_to_sums(state_of(members.groups[k]), type, members.values[k], AtomicUpdate<true>{});
  });
  hand_in(job, states, groups, job.copies, [](int slot) { return slot; });
}

template <class T>
__global__ void __launch_bounds__(kWarps* kWarp, 2) many_groups_kernel(const __grid_constant__ GroupJob job) {
  const DType type = type_of<T>(job.lines.type);
  int64_t* shared = dynamic_shared<int64_t>();
  const HotKeys hot{reinterpret_cast<unsigned long long*>(shared), static_cast<unsigned>(job.slots)};
  int64_t* states = shared + job.slots;
  const int pitch = shared_pitch(job.layout);
  for_each_round(job.part, shared, job.slots * (1 + pitch), [&](const Line& part) {
    for_each_member<T>(job, part, 0, 1, [&](int64_t group, uint64_t bits, int64_t /*index*/) {
      if (const int slot = hot.claim(group); slot >= 0) {
        job.layout.add(states + (slot * pitch), type, bits, AtomicUpdate<true>{});
      } else {
        job.layout.add(job.state(group), type, bits, AtomicUpdate<false>{});
      }
    });
    hand_in(job, states, job.slots, 1, [&](int slot) { return hot.key_in(slot); });
  });
}

__global__ void __launch_bounds__(kWarps* kWarp) locate_kernel(const __grid_constant__ GroupJob job) {
  for_each_member<void>(job, job.part, blockIdx.x, gridDim.x,
                        [&](int64_t group, uint64_t bits, int64_t index) {
                          job.layout.locate(job.state(group), job.lines.type, bits, index);
                        });
}

__global__ void carry_kernel(const __grid_constant__ GroupJob job) {
  for (int64_t group = thread_in_grid(); group < job.grouping.count; group += threads_in_grid())
    job.layout.carry(job.state(group));
}

__global__ void __launch_bounds__(kPutWarps* kWarp) put_kernel(const __grid_constant__ GroupJob job) {
  __shared__ Totals totals[kPutWarps];
  if (job.outputs.faults->key.inverted != 0) return;
  for (int64_t group = thread_in_grid(); group - lane_id() < job.grouping.count; group += threads_in_grid()) {
    const SpacedWords state = job.state(group);
    const bool in_doubt = group < job.grouping.count && !job.layout.put(state, job.outputs, group);
    take_turns(in_doubt, totals[warp_id()],
               [&] { job.layout.put_exactly(state, job.outputs, group, totals[warp_id()]); });
  }
}

template <class T>
auto kernel_that_adds(const GroupJob& job) {
  if (job.copies == 0) return &many_groups_kernel<T>;
  if (job.lines.is_regular() && job.grouping.binning.bins == 0) {
    if (job.lines.companion_type == DType::int32) return &few_groups_kernel<T, Sized<uint32_t>>;
    if (job.lines.companion_type == DType::int64) return &few_groups_kernel<T, Sized<uint64_t>>;
  }
  return &few_groups_kernel<T, void>;
}

void launch_over_elements(void (*function)(GroupJob), const GroupJob& job, int shared_bytes, Stream stream) {
  const Kernel<GroupJob> kernel(function, kWarps, shared_bytes);
  kernel.launch(kernel.blocks_for(job.part.length(), 16384), job, stream);
}

ExponentRange exponents_of(const char* operation, GroupJob job, Stream stream) {
  const auto found = Scratch<ExponentRange>::zeroed(1, stream);
  job.range = found.data();
  launch_over_elements(visit_reader(job.lines, []<class T>() { return &range_kernel<T>; }), job, 0, stream);
  ExponentRange range;
  found.copy_to(&range, operation);
  return range;
}

}  // namespace

void reduce_groups(const char* operation, const Lines& lines, const Grouping& grouping,
                   const Outputs& outputs, Stream stream) {
  refuse_capture(operation, stream);
  const Line line = lines.line(0);
  const auto faults = Scratch<Faults>::zeroed(1, stream);
  const size_t edges = grouping.binning.bins > 0 ? grouping.binning.bins + 1 : 0;
  const auto starts = Scratch<double>::copy_of(operation, {grouping.binning.starts, edges}, stream);
  GroupJob job{lines, line, grouping, outputs, nullptr, {}, nullptr, 0, 0};
  job.grouping.binning.starts = starts.data();
  job.outputs.faults = faults.data();

  const Pass pass = pass_for(outputs.query);
  const bool has_digits = is_float(lines.type) && (pass == Pass::sum || pass == Pass::everything);
  job.layout = GroupLayout(lines.type, outputs.query,
                           has_digits ? exponents_of(operation, job, stream) : ExponentRange{});
  const auto table = Scratch<int64_t>::zeroed(grouping.count * job.layout.words(), stream);
  job.table = table.data();
  const int64_t copy_bytes =
      std::max<int64_t>(grouping.count, 1) * shared_pitch(job.layout) * sizeof(int64_t);
  job.copies = static_cast<int>(std::bit_floor(std::min<uint64_t>(most_shared_bytes() / copy_bytes, kWarp)));
  while (job.copies > 1 && job.copies * copy_bytes > most_shared_bytes() / 2) job.copies /= 2;

  const int slot_bytes = 8 * (1 + shared_pitch(job.layout));
  job.slots = kHotBytes / slot_bytes;
  const auto add = visit_reader(lines, [&]<class T>() { return kernel_that_adds<T>(job); });

  const int64_t group_warps = divide_up<int64_t>(grouping.count, kWarp);
  for (int64_t slab = 0; slab * GroupLayout::kCapacity < line.length(); ++slab) {
    job.part = line.piece(slab, GroupLayout::kCapacity);
    launch_over_elements(add, job, job.copies > 0 ? static_cast<int>(job.copies * copy_bytes) : kHotBytes,
                         stream);
    Kernel<GroupJob>(carry_kernel, kPutWarps).launch_warps(group_warps, job, stream);
  }
  job.part = line;
  if (job.layout.has_places()) launch_over_elements(locate_kernel, job, 0, stream);
  Kernel<GroupJob>(put_kernel, kPutWarps).launch_warps(group_warps, job, stream);
  faults.copy_to(outputs.faults, operation);
}

}  // namespace onefold::cuda
