// Any reduction of sorted rows. A Stage has all the groups, and as many columns as a bounded copy holds.
#include <algorithm>
#include <bit>

#include "cuda/arrays.hpp"
#include "cuda/groups/groups.hpp"
#include "cuda/reduce/batch.cuh"
#include "groups/stage.hpp"

namespace onefold::cuda {
namespace {

constexpr int64_t kStageBytes = 192 << 20;
constexpr int kThreads = 256;
constexpr int kEach = 4;  // elements that a thread copies at once

struct StageJob {
  KeyedLines keyed;
  Stage stage;
  int log_side;  // a block's threads lie across this many columns, and then along the places
  Outputs staged;
  Outputs outputs;

  __device__ bool has_bad_keys() const { return outputs.faults->key.found(); }
};

// After a bad offset every segment is empty.
__global__ void bounds_kernel(const __grid_constant__ StageJob job) {
  const Stage& stage = job.stage;
  const GroupRows places = stage.places(job.keyed);
  for (int64_t k = thread_in_grid(); k <= stage.segments(); k += threads_in_grid())
    stage.bounds[k] =
        job.has_bad_keys() ? 0 : stage.bound(job.keyed, places, k / stage.groups, k % stage.groups);
}

// With 32 columns across a block, reads and writes both use whole sectors of memory.
template <class Word, Role kRole>
__global__ void __launch_bounds__(kThreads) copy_kernel(const __grid_constant__ StageJob job) {
  if (job.has_bad_keys()) return;
  const KeyedLines& keyed = job.keyed;
  const Stage& stage = job.stage;
  const GroupRows places = stage.places(keyed);
  const int along = kThreads >> job.log_side;
  const int64_t tiles = divide_up<int64_t>(keyed.rows(), along * kEach);
  const auto* from = static_cast<const Word*>(keyed.lines.data_of(kRole));
  void* to = kRole == Role::input ? stage.values : (kRole == Role::second ? stage.weights : stage.mask);
  const int64_t column = ((blockIdx.x / tiles) << job.log_side) + (threadIdx.x / along);
  if (column >= stage.columns) return;
  const Offsets start = keyed.column(stage.first_column + column);
  const int64_t first = (blockIdx.x % tiles * along * kEach) + (threadIdx.x % along);
  Word words[kEach];
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    if (first + (k * along) < places.length())
      words[k] = __ldg(from + offset_of(kRole, keyed.element(start, places.first + first + (k * along))));
  }
#pragma unroll
  for (int k = 0; k < kEach; ++k) {
    if (first + (k * along) < places.length())
      static_cast<Word*>(to)[(column * places.length()) + first + (k * along)] = words[k];
  }
}

__global__ void put_stage_kernel(const __grid_constant__ StageJob job) {
  if (job.has_bad_keys()) return;
  const Stage& stage = job.stage;
  const GroupRows places = stage.places(job.keyed);
  if (thread_in_grid() == 0) stage.report(job.keyed, *job.staged.faults, *job.outputs.faults);
  if (job.staged.faults->weight.found()) return;
  for (int64_t k = thread_in_grid(); k < stage.segments(); k += threads_in_grid())
    stage.put(job.keyed, places, k % stage.columns, k / stage.columns, job.staged.targets, job.outputs);
}

template <Role kRole>
void launch_copy(const StageJob& job, Stream stream) {
  const Lines& lines = job.keyed.lines;
  if (lines.data_of(kRole) == nullptr) return;
  auto* function = &copy_kernel<uint8_t, kRole>;
  if constexpr (kRole != Role::mask) {
    const int size = size_of(lines.type_of(kRole));
    if (size == 2) function = &copy_kernel<uint16_t, kRole>;
    if (size == 4) function = &copy_kernel<uint32_t, kRole>;
    if (size == 8) function = &copy_kernel<uint64_t, kRole>;
  }
  const int64_t tiles = divide_up<int64_t>(lines.length, (kThreads >> job.log_side) * kEach);
  Kernel<StageJob>(function, kThreads / kWarp)
      .launch(tiles * divide_up<int64_t>(job.stage.columns, 1 << job.log_side), job, stream);
}

}  // namespace

void reduce_in_stages(const KeyedLines& keyed, const Outputs& outputs, const Context& context) {
  const Stream stream = context.stream;
  const Lines& lines = keyed.lines;
  const int64_t column_bytes = (keyed.rows() * Stage::bytes_per_element(lines)) + (8 * keyed.groups) +
                               staged_bytes(outputs, keyed.groups);
  const int64_t width = std::clamp<int64_t>(kStageBytes / column_bytes, 1, keyed.columns());
  const auto room_for = [&](Role role) {
    return Scratch<uint8_t>(
        lines.data_of(role) != nullptr ? width * keyed.rows() * size_of(lines.type_of(role)) : 0, stream);
  };
  const Scratch<uint8_t> copies[] = {room_for(Role::input), room_for(Role::second), room_for(Role::mask)};
  const Scratch<int64_t> bounds((width * keyed.groups) + 1, stream);
  const Scratch<char> results(staged_bytes(outputs, width * keyed.groups), stream);
  const bool runs_across = std::abs(lines.kept.loops[0].stride.input) < std::abs(lines.stride());
  StageJob job{
      keyed,
      {0, keyed.groups, 0, width, copies[0].data(), copies[1].data(), copies[2].data(), bounds.data()},
      runs_across || keyed.rows() < 256 ? std::min(5, static_cast<int>(std::bit_width<uint64_t>(width - 1)))
                                        : 0,
      {},
      outputs};
  for (Stage& stage = job.stage; stage.first_column < keyed.columns(); stage.first_column += width) {
    stage.columns = std::min(width, keyed.columns() - stage.first_column);
    const auto faults = Scratch<Faults>::zeroed(1, stream);
    job.staged = staged_outputs(outputs, stage.segments(), results.data(), faults.data());
    launch_for_each(bounds_kernel, stage.segments() + 1, job, stream);
    launch_copy<Role::input>(job, stream);
    launch_copy<Role::second>(job, stream);
    launch_copy<Role::mask>(job, stream);
    reduce_lines(stage.as_lines(lines, stage.columns * keyed.rows()), job.staged, stream);
    launch_for_each(put_stage_kernel, stage.segments(), job, stream);
  }
}

}  // namespace onefold::cuda
