// Reductions by label, and weighted histograms. The states are integers, so atomic additions give the same
// bits in any order. While they fit, a block has its own copies of them in shared memory; otherwise it has
// those of the frequent groups.
#include <algorithm>
#include <bit>

#include "cuda/arrays.hpp"
#include "cuda/groups/groups.hpp"
#include "cuda/reduce/atomic_update.cuh"
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/hot_keys.cuh"
#include "reduce/group_table.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kHotBytes = 32 << 10;

template <class Layout>
struct GroupJob {
  Lines lines;
  Line part;
  Grouping grouping;
  Outputs outputs;
  Layout layout;
  int64_t* table;
  int copies;  // of each state in shared memory: a power of two, or 0 if there are only `slots` states
  int slots;

  // Most words are seldom touched, so the table is [word][group], and the busy ones fill whole cache lines.
  __device__ SpacedWords state(int64_t group) const { return {table + group, grouping.count}; }
};

// An odd number of words, so that states start in every bank.
template <class Layout>
__host__ __device__ int shared_pitch(const Layout& layout) {
  return layout.words() | 1;
}

struct RangeJob {
  Lines lines;
  Line part;
  unsigned* found;  // the largest, and the complement of the smallest, so that both only grow from 0
};

template <class T, Role kRole>
__global__ void __launch_bounds__(kWarps* kWarp, 2) range_kernel(const __grid_constant__ RangeJob job) {
  MagnitudeRange range;
  for_each_batch(job.part, kBatch<T>, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Batch<T, kBatch<T>, kRole> batch(job.lines, job.part, first, kWarps * kWarp);
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) include_finite(range, type_of<T>(job.lines.type_of(kRole)), batch[k]);
  });
  range = merge_lanes(range);
  if (lane_id() != 0) return;
  atomicMax(job.found, range.largest);
  atomicMax(job.found + 1, ~range.smallest);
}

// A batch of elements with their groups. Key reads labels, or as void any keys.
template <class T, class Key, class Layout>
struct Members {
  static constexpr int kCount = std::is_void_v<Key> || std::is_void_v<T> ? kBatch<void> : 8;

  const GroupJob<Layout>& job;
  int64_t first;
  Batch<T, kCount> values;
  uint64_t seconds[kCount] = {};
  int64_t groups[kCount];

  __device__ Members(const GroupJob<Layout>& job, const Line& line, int64_t first)
      : job(job), first(first), values(job.lines, line, first, kWarps * kWarp) {
    if constexpr (Layout::kOperands == 2) {
      const Batch<void, kCount, Role::second> batch(job.lines, line, first, kWarps * kWarp);
#pragma unroll
      for (int k = 0; k < kCount; ++k) seconds[k] = batch[k];
    }
    const Batch<Key, kCount, Role::key> keys(job.lines, line, first, kWarps * kWarp);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      groups[k] = std::is_void_v<Key> ? job.grouping.group_of(job.lines.key_type, keys[k])
                                      : static_cast<std::make_signed_t<BitsFor<Key>>>(keys[k]);
    }
  }

  // Calls `use(group, bits, second, index)` for each element that has a group.
  template <class Use>
  __device__ void for_each(Use use) const {
    values.for_each([&](int k) {
      const int64_t index = first + (k * kWarps * kWarp);
      if (job.grouping.holds(groups[k])) return use(groups[k], values[k], seconds[k], index);
      if (job.grouping.binning.bins == 0 && !is_no_group(job.lines.key_type, groups[k]))
        job.outputs.faults->key.report(index);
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

template <class T, class Layout, class Use>
__device__ void for_each_member(const GroupJob<Layout>& job, const Line& line, int part, int parts, Use use) {
  for_each_batch(line, Members<T, void, Layout>::kCount, part, parts,
                 [&](int64_t first) { Members<T, void, Layout>(job, line, first).for_each(use); });
}

// Merges the block's `states`, which are [slot][copy][word], into the table.
template <class Layout, class GroupIn>
__device__ void hand_in(const GroupJob<Layout>& job, const int64_t* states, int slots, int copies,
                        GroupIn group_in) {
  const Layout& layout = job.layout;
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

template <class T, class Key, class Layout>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    few_groups_kernel(const __grid_constant__ GroupJob<Layout> job) {
  const DType type = type_of<T>(job.lines.type);
  int64_t* states = dynamic_shared<int64_t>();
  const int pitch = shared_pitch(job.layout);
  const auto groups = static_cast<int>(job.grouping.count);
  clear_words(states, groups * job.copies * pitch);
  __syncthreads();
  int64_t* mine = states + (lane_id() % job.copies * pitch);
  const auto state_of = [&](int64_t group) { return mine + (static_cast<int>(group) * job.copies * pitch); };
  using Mine = Members<T, Key, Layout>;
  for_each_batch(job.part, Mine::kCount, blockIdx.x, gridDim.x, [&](int64_t first) {
    const Mine members(job, job.part, first);
    if constexpr (std::is_same_v<Layout, GroupLayout>) {
      // This kernel is bound by its instructions, and these are half as many.
      if (job.layout.has_only_sums() && members.are_ordinary()) {
#pragma unroll
        for (int k = 0; k < Mine::kCount; ++k)
          job.layout.add_to_sums(state_of(members.groups[k]), type, members.values[k], AtomicUpdate<true>{});
        return;
      }
    }
    members.for_each([&](int64_t group, uint64_t bits, uint64_t second, int64_t /*index*/) {
      job.layout.add(state_of(group), type, bits, second, AtomicUpdate<true>{});
    });
  });
  hand_in(job, states, groups, job.copies, [](int slot) { return slot; });
}

template <class T, class Layout>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    many_groups_kernel(const __grid_constant__ GroupJob<Layout> job) {
  const DType type = type_of<T>(job.lines.type);
  int64_t* shared = dynamic_shared<int64_t>();
  const HotKeys hot{reinterpret_cast<unsigned long long*>(shared), static_cast<unsigned>(job.slots)};
  int64_t* states = shared + job.slots;
  const int pitch = shared_pitch(job.layout);
  for_each_round(job.part, shared, job.slots * (1 + pitch), [&](const Line& part) {
    for_each_member<T>(job, part, 0, 1,
                       [&](int64_t group, uint64_t bits, uint64_t second, int64_t /*index*/) {
                         if (const int slot = hot.claim(group); slot >= 0) {
                           job.layout.add(states + (slot * pitch), type, bits, second, AtomicUpdate<true>{});
                         } else {
                           job.layout.add(job.state(group), type, bits, second, AtomicUpdate<false>{});
                         }
                       });
    hand_in(job, states, job.slots, 1, [&](int slot) { return hot.key_in(slot); });
  });
}

__global__ void __launch_bounds__(kWarps* kWarp)
    locate_kernel(const __grid_constant__ GroupJob<GroupLayout> job) {
  for_each_member<void>(job, job.part, blockIdx.x, gridDim.x,
                        [&](int64_t group, uint64_t bits, uint64_t /*second*/, int64_t index) {
                          job.layout.locate(job.state(group), job.lines.type, bits, index);
                        });
}

template <class Layout>
__global__ void carry_kernel(const __grid_constant__ GroupJob<Layout> job) {
  for (int64_t group = thread_in_grid(); group < job.grouping.count; group += threads_in_grid())
    job.layout.carry(job.state(group));
}

// Each has a Room in shared memory.
template <class Layout>
constexpr int kPutWarps = sizeof(typename Layout::Room) > (8 << 10) ? 1 : 4;

template <class Layout>
__global__ void __launch_bounds__(kPutWarps<Layout>* kWarp)
    put_kernel(const __grid_constant__ GroupJob<Layout> job) {
  using Room = typename Layout::Room;
  __shared__ Room rooms[kPutWarps<Layout>];
  if (job.grouping.binning.bins == 0 && job.outputs.faults->key.found()) return;
  for (int64_t group = thread_in_grid(); group - lane_id() < job.grouping.count; group += threads_in_grid()) {
    const SpacedWords state = job.state(group);
    const bool in_doubt = group < job.grouping.count && !job.layout.put(state, job.outputs, group);
    take_turns(in_doubt, rooms + warp_id(), Room::kZeroedWords, [&] {
      note(job.outputs.paths, Path::exact);
      job.layout.put_exactly(state, job.outputs, group, rooms[warp_id()]);
    });
  }
}

template <class Layout>
auto kernel_that_adds(const GroupJob<Layout>& job) {
  if constexpr (std::is_same_v<Layout, GroupLayout>) {
    return visit_reader(job.lines, [&]<class T>() {
      if (job.copies == 0) return &many_groups_kernel<T, Layout>;
      if (job.lines.is_regular() && job.grouping.binning.bins == 0) {
        if (job.lines.key_type == DType::int32) return &few_groups_kernel<T, Sized<uint32_t>, Layout>;
        if (job.lines.key_type == DType::int64) return &few_groups_kernel<T, Sized<uint64_t>, Layout>;
      }
      return &few_groups_kernel<T, void, Layout>;
    });
  } else {
    return job.copies == 0 ? &many_groups_kernel<void, Layout> : &few_groups_kernel<void, void, Layout>;
  }
}

template <class Job>
void launch_over_elements(void (*function)(Job), const Job& job, int shared_bytes, Stream stream) {
  const Kernel<Job> kernel(function, kWarps, shared_bytes);
  kernel.launch(kernel.blocks_for(job.part.length(), 16384), job, stream);
}

// Waits.
MagnitudeRange range_of(const char* operation, const Lines& lines, Role role, Stream stream) {
  const auto found = Scratch<unsigned>::zeroed(2, stream);
  auto* function = visit_reader(lines, []<class T>() { return &range_kernel<T, Role::input>; });
  if (role == Role::second) function = &range_kernel<void, Role::second>;
  launch_over_elements(function, {lines, lines.line(0), found.data()}, 0, stream);
  unsigned words[2] = {};
  found.copy_to(words, operation);
  return {words[0], ~words[1]};
}

template <class Layout>
void reduce_with(GroupJob<Layout> job, Stream stream, const FinishSums& finish) {
  using Job = GroupJob<Layout>;
  const Line line = job.part;
  const int64_t groups = job.grouping.count;
  const auto table = Scratch<int64_t>::zeroed(groups * job.layout.words(), stream);
  job.table = table.data();
  const int64_t copy_bytes = std::max<int64_t>(groups, 1) * shared_pitch(job.layout) * sizeof(int64_t);
  job.copies = static_cast<int>(std::bit_floor(std::min<uint64_t>(most_shared_bytes() / copy_bytes, kWarp)));
  while (job.copies > 1 && job.copies * copy_bytes > most_shared_bytes() / 2) job.copies /= 2;
  job.slots = kHotBytes / (8 * (1 + shared_pitch(job.layout)));

  const int64_t group_warps = divide_up<int64_t>(groups, kWarp);
  for (int64_t slab = 0; slab * Layout::kCapacity < line.length(); ++slab) {
    job.part = line.piece(slab, Layout::kCapacity);
    launch_over_elements(kernel_that_adds(job), job,
                         job.copies > 0 ? static_cast<int>(job.copies * copy_bytes) : kHotBytes, stream);
    Kernel<Job>(carry_kernel<Layout>, 4).launch_warps(group_warps, job, stream);
  }
  job.part = line;
  if constexpr (std::is_same_v<Layout, GroupLayout>) {
    if (finish) return finish(job.layout.sums_in(job.table, groups, 1, groups));
    if (job.layout.has_places()) launch_over_elements(locate_kernel, job, 0, stream);
  }
  Kernel<Job>(put_kernel<Layout>, kPutWarps<Layout>).launch_warps(group_warps, job, stream);
}

bool reduce_within(int64_t most_bytes, const char* operation, const Lines& lines, Grouping grouping,
                   const Outputs& outputs, const Context& context, const FinishSums& finish) {
  const Stream stream = context.stream;
  const size_t edges = grouping.binning.bins > 0 ? grouping.binning.bins + 1 : 0;
  const auto starts = Scratch<double>::copy_of(operation, {grouping.binning.starts, edges}, stream);
  grouping.binning.starts = starts.data();
  // A call that cannot wait for the data's range has digits for any.
  const bool may_wait = !defers_faults(context);
  bool fits = false;
  visit_layout(
      lines, outputs.query,
      [&](Role role) { return may_wait ? range_of(operation, lines, role, stream) : MagnitudeRange::any(); },
      [&]<class Layout>(const Layout& layout) {
        fits = 8 * grouping.count * layout.words() <= most_bytes;
        if (fits)
          reduce_with(GroupJob<Layout>{lines, lines.line(0), grouping, outputs, layout, nullptr, 0, 0},
                      stream, finish);
      });
  return fits;
}

}  // namespace

void reduce_groups(const char* operation, const Lines& lines, Grouping grouping, const Outputs& outputs,
                   const Context& context, const FinishSums& finish) {
  reduce_within(INT64_MAX, operation, lines, grouping, outputs, context, finish);
}

bool reduce_in_states(const char* operation, const KeyedLines& keyed, const Outputs& outputs,
                      const Context& context) {
  constexpr int kSortBytes = 16;  // a label and a row's number, twice
  return reduce_within(keyed.most_state_bytes(kSortBytes), operation, keyed.lines, {keyed.groups, {}},
                       outputs, context, {});
}

}  // namespace onefold::cuda
