// Clearing and rounding Accumulators. The kernels read the notes, so the host need not know what was added.
#include "cuda/cells.hpp"
#include "cuda/runtime/scratch.hpp"
#include "onefold/device_array.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarp * kWarps;

// Called by whole warps, since one thread would wait for each note in turn.
__device__ UsedPlanes planes_in_use(const CellTable& table) {
  const auto is_used = [&](int word) { return word < table.count && table.notes->used[word] != 0; };
  const uint64_t used =
      lanes_where(is_used(lane_id())).left | uint64_t{lanes_where(is_used(kWarp + lane_id())).left} << kWarp;
  const bool has_marks = table.notes->used[table.count] != 0;
  return used == 0 ? UsedPlanes{0, 0, has_marks}
                   : UsedPlanes{__ffsll(used) - 1, 64 - leading_zeros(used), has_marks};
}

template <class Use>
__device__ void for_own_cells(int64_t cells, Use use) {
  ONEFOLD_ROLLED
  for (int64_t cell = thread_in_grid(); cell < cells; cell += threads_in_grid()) use(cell);
}

__global__ void __launch_bounds__(kThreads) clear_kernel(const CellTable table) {
  const UsedPlanes used = planes_in_use(table);
  for_own_cells(table.cells, [&](int64_t cell) {
    ONEFOLD_ROLLED
    for (int word = used.first; word < used.end; ++word) *table.at(word, cell) = 0;
    if (used.has_marks) *table.at(table.count, cell) = 0;
  });
}

struct RoundJob {
  CellTable table;
  Outputs outputs;
};

template <class T>
__global__ void __launch_bounds__(kThreads) round_kernel(const __grid_constant__ RoundJob job) {
  const CellTable& table = job.table;
  const UsedPlanes used = planes_in_use(table);
  if (blockIdx.x == 0 && threadIdx.x == 0 && table.notes->bad_index != 0) job.outputs.faults->cell.report(0);
  for_own_cells(table.cells, [&](int64_t cell) { put_cell<T>(table, used, cell, job.outputs); });
}

template <class Job>
void launch_over(int64_t cells, void (*function)(Job), const Job& job, Stream stream) {
  const Kernel<Job> kernel(function, kWarps);
  kernel.launch(kernel.blocks_for(cells, kThreads), job, stream);
}

}  // namespace

std::shared_ptr<void> allocate_cells(size_t bytes) {
  std::shared_ptr<void> memory(allocate_on_device(bytes, 1), FreeOnDevice{});
  const auto stream = make_stream(cudaStreamNonBlocking);
  check(cudaMemsetAsync(memory.get(), 0, bytes, stream.get()), "Accumulators");
  check(cudaStreamSynchronize(stream.get()), "Accumulators");
  return memory;
}

void copy_words(int64_t* to, int to_stride, const int64_t* from, int from_stride, size_t count,
                Stream stream) {
  refuse_capture("all_reduce", stream);
  check(to_stride == from_stride ? cudaMemcpyAsync(to, from, 8 * count, cudaMemcpyDefault, stream)
                                 : cudaMemcpy2DAsync(to, 8 * to_stride, from, 8 * from_stride, 8, count,
                                                     cudaMemcpyDefault, stream),
        "all_reduce");
  check(cudaStreamSynchronize(stream), "all_reduce");
}

void clear_cells(const CellTable& table, Stream stream) {
  launch_over(table.cells, clear_kernel, table, stream);
  check(cudaMemsetAsync(table.notes, 0, sizeof(CellNotes), stream), "clear");
}

void round_cells(const CellTable& table, DType type, const Outputs& outputs, Stream stream) {
  launch_over<RoundJob>(table.cells, type == DType::float32 ? round_kernel<float> : round_kernel<double>,
                        {table, outputs}, stream);
}

}  // namespace onefold::cuda
