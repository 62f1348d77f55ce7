// Whole-array reductions on a GPU: checks the pointers, sizes the launch and delivers the result.
#include <algorithm>
#include <cstring>

#include "cuda/backend.hpp"
#include "cuda/reduce/whole/job.hpp"
#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/into.hpp"
#include "cuda/runtime/runtime.hpp"
#include "reduce/statistics.hpp"

namespace onefold::cuda {

using detail::Elements, detail::Pass, detail::Reduction;

namespace {

// A block needs a warp for each search, and a smaller one is slow to clear and to gather its state.
constexpr int kLeastWarps = 4;

ReduceKernel kernel_for(DType type, Pass pass) {
  if (pass == Pass::sum) return sum_kernel(type);
  return pass == Pass::everything ? describe_kernel(type) : extremes_kernel(type);
}

// With no `query`, the result is the Totals.
void enqueue(const Elements& input, const detail::Query* query, void* result, Stream stream) {
  const Pass pass = query != nullptr ? pass_for(*query) : Pass::everything;
  const ReduceKernel kernel = kernel_for(input.type, pass);
  const int size = size_of(input.type);
  const auto head_bytes = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(input.data) % 128);
  const auto head = static_cast<int>(std::min(input.count, head_bytes / size));
  ReduceJob job{.data = input.data,
                .count = input.count,
                .tiles = (input.count - head) * size / kernel.tile_bytes,
                .head = head,
                .type = input.type,
                .locate = pass != Pass::extremes,
                .keep_raw = query == nullptr,
                .query = query != nullptr ? *query : detail::Query{},
                .result = result,
                .meeting = nullptr};
  if (try_small_sum(job, stream)) return;

  const Residency full = residency_of(kernel.function, kernel.needs);
  const auto warps = static_cast<int>(std::clamp<std::int64_t>(job.tiles, kLeastWarps, full.warps));
  const auto blocks = static_cast<unsigned>(std::clamp<std::int64_t>(
      detail::divide_up<std::int64_t>(job.tiles, warps), 1, std::min(full.blocks, Meeting::kMostBlocks)));
  if (blocks == 1) return launch(kernel.function, 1, warps, kernel.needs, &job, stream);
  const Workspace workspace(stream);
  job.meeting = static_cast<Meeting*>(workspace.data());
  launch(kernel.function, blocks, warps, kernel.needs, &job, stream);
}

int device_of_input(const char* operation, const Elements& input, Stream stream) {
  return device_of(input.data, input.count * size_of(input.type), stream, operation, "the input");
}

void enqueue_and_wait(const char* operation, const Elements& input, const detail::Query* query, void* result,
                      std::size_t bytes, Stream stream) {
  const DeviceScope scope(device_of_input(operation, input, stream));
  refuse_capture(operation, stream);
  const std::shared_ptr<void> pinned = host_slot();
  enqueue(input, query, pinned.get(), stream);
  check(cudaStreamSynchronize(stream), operation);
  std::memcpy(result, pinned.get(), bytes);
}

}  // namespace

void reduce_to_host(const Reduction& reduction, void* result, Stream stream) {
  enqueue_and_wait(reduction.name, reduction.input, &reduction.query, result, reduction.result_bytes, stream);
}

detail::Totals totals_of(const char* operation, const Elements& input, Stream stream) {
  detail::Totals totals{};
  enqueue_and_wait(operation, input, nullptr, &totals, sizeof totals, stream);
  return totals;
}

std::shared_ptr<void> reduce_to_scalar(const Reduction& reduction, Stream stream) {
  const DeviceScope scope(device_of_input(reduction.name, reduction.input, stream));
  std::shared_ptr<void> slot = result_slot(stream);
  enqueue(reduction.input, &reduction.query, slot.get(), stream);
  return slot;
}

void reduce_unchecked(const Elements& input, const detail::Query& query, void* result, Device device,
                      Stream stream) {
  const DeviceScope scope(device.gpu);
  enqueue(input, &query, result, stream);
}

void reduce_into(const Reduction& reduction, void* result, Stream stream) {
  const DeviceScope scope(device_of_input(reduction.name, reduction.input, stream));
  enqueue(reduction.input, &reduction.query,
          resolve_target(reduction.name, result, reduction.result_bytes, stream), stream);
}

}  // namespace onefold::cuda

namespace onefold::detail {

void copy_into(const Reduction& reduction, void* result, const void* value, size_t bytes, Stream stream) {
  const cuda::DeviceScope scope(cuda::device_of_input(reduction.name, reduction.input, stream));
  copy_to_device(cuda::resolve_target(reduction.name, result, bytes, stream), value, bytes, stream);
}

}  // namespace onefold::detail
