// Whole-array reductions on a GPU: checks the pointers, sizes the launch and delivers the result.
#include <algorithm>
#include <cstring>

#include "cuda/arrays.hpp"
#include "cuda/backend.hpp"
#include "cuda/reduce/doubles.hpp"
#include "cuda/reduce/whole/job.hpp"
#include "cuda/runtime/into.hpp"
#include "cuda/runtime/runtime.hpp"

namespace onefold::cuda {

using detail::Elements, detail::Pass, detail::WholeReduction;

namespace {

// A block needs a warp for each search, and a smaller one is slow to clear and to gather its state.
constexpr int kLeastWarps = 4;

ReduceKernel kernel_for(DType type, Pass pass) {
  if (pass == Pass::sum) return sum_kernel(type);
  return pass == Pass::everything ? describe_kernel(type) : extremes_kernel(type);
}

// With `raw`, the result is the Totals.
void enqueue(const Elements& input, const detail::Outputs& outputs, detail::Totals* raw, Stream stream) {
  const Pass pass = raw != nullptr ? Pass::everything : outputs.query.pass();
  const ReduceKernel kernel = kernel_for(input.type, pass);
  const int size = size_of(input.type);
  const auto head_bytes = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(input.data) % 128);
  const auto head = static_cast<int>(std::min(input.count, head_bytes / size));
  ReduceJob job{.data = input.data,
                .count = input.count,
                .tiles = (input.count - head) * size / kernel.tile_bytes,
                .head = head,
                .locate = pass != Pass::extremes,
                .outputs = outputs,
                .raw = raw,
                .meeting = nullptr};
  const bool is_small = try_small_sum(job, stream);
  note(outputs.paths, is_small ? detail::Path::small_sum : detail::Path::whole);
  if (is_small) return;
  if (outputs.paths != nullptr && is_float(input.type) && size <= 4 && !has_fast_doubles())
    note(outputs.paths, detail::Path::no_doubles);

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

// `enqueue_into(pinned)` queues a kernel that writes `bytes` there.
template <class Enqueue>
void wait_for_result(const char* operation, const Elements& input, void* result, std::size_t bytes,
                     Stream stream, Enqueue enqueue_into) {
  const DeviceScope scope(device_of_input(operation, input, stream));
  refuse_capture(operation, stream);
  const std::shared_ptr<void> pinned = host_slot();
  enqueue_into(pinned.get());
  check(cudaStreamSynchronize(stream), operation);
  std::memcpy(result, pinned.get(), bytes);
}

void enqueue_into_struct(const WholeReduction& reduction, void* result, Stream stream) {
  enqueue(reduction.input, outputs_at(reduction.query, reduction.input.type, result), nullptr, stream);
}

}  // namespace

void reduce_to_host(const WholeReduction& reduction, void* result, Stream stream) {
  wait_for_result(reduction.name, reduction.input, result, reduction.result_bytes, stream,
                  [&](void* pinned) { enqueue_into_struct(reduction, pinned, stream); });
}

detail::Totals totals_of(const char* operation, const Elements& input, Stream stream) {
  detail::Totals totals{};
  wait_for_result(operation, input, &totals, sizeof totals, stream, [&](void* pinned) {
    enqueue(input, {.query = {}, .type = input.type}, static_cast<detail::Totals*>(pinned), stream);
  });
  return totals;
}

std::shared_ptr<void> reduce_to_scalar(const WholeReduction& reduction, Stream stream) {
  const DeviceScope scope(device_of_input(reduction.name, reduction.input, stream));
  std::shared_ptr<void> slot = result_slot(stream);
  enqueue_into_struct(reduction, slot.get(), stream);
  return slot;
}

void reduce_into(const WholeReduction& reduction, void* result, Stream stream) {
  const DeviceScope scope(device_of_input(reduction.name, reduction.input, stream));
  enqueue_into_struct(reduction, resolve_target(reduction.name, result, reduction.result_bytes, stream),
                      stream);
}

void reduce_whole(const Elements& input, const detail::Outputs& outputs, Stream stream) {
  enqueue(input, outputs, nullptr, stream);
}

}  // namespace onefold::cuda
