#include "dispatch/pairs/placed_pairs.hpp"

#include "base/host_memory.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "cuda/backend.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs.hpp"
#include "onefold/error.hpp"
#include "pairs/checks.hpp"
#include "pairs/embedding.hpp"

namespace onefold::detail {
namespace {

void require_gpu_kernels(const PairPlan& plan) {
  if (plan.functor != nullptr && !plan.functor->on_device)
    throw ArgumentError("pairs: a functor runs on a GPU only from a file that nvcc compiles");
}

// Of rows on a GPU, without a copy of them. False where a closer look is needed.
bool surely_in_radians(const Rows& rows, Stream stream) {
  if (rows.count == 0) return true;
  cuda::before_waiting(stream);
  Survey survey = Survey::none();
  run_on(cuda::device_of_extent(extent_of(rows), stream, "the input"),
         [&] { survey = cuda::pair_backend(stream)->survey({{rows}, Preparation::none, kMostLongitude}); });
  return survey.fault == PointFault::none &&
         greater(-survey.extent.low[0], survey.extent.high[0]) <= kMostLatitude;
}

}  // namespace

Rows copy_across(const Rows& rows, bool to_device, Stream stream, std::shared_ptr<void>& memory) {
  const Extent extent = extent_of(rows);
  if (extent.bytes == 0) return rows;
  cuda::before_waiting(stream);
  if (to_device) {
    memory = {allocate_on_device(extent.bytes, 1), FreeOnDevice{}};
    copy_to_device(memory.get(), extent.first, extent.bytes, stream);
  } else {
    memory = allocate_on_host(static_cast<double>(extent.bytes), "pairs: a copy of the input");
    copy_to_host(memory.get(), extent.first, extent.bytes, stream);
  }
  Rows copy = rows;
  copy.data = static_cast<const char*>(memory.get()) + (static_cast<const char*>(rows.data) - extent.first);
  return copy;
}

PlacedPlan::PlacedPlan(const PairPlan& plan, bool on_device, Stream stream) : plan_(plan) {
  if (on_device) require_gpu_kernels(plan);
  if (plan.on_device == on_device) return;
  plan_.on_device = on_device;
  plan_.a = copy_across(plan.a, on_device, stream, copies_[0]);
  plan_.b = plan.one_input ? plan_.a : copy_across(plan.b, on_device, stream, copies_[1]);
}

Device choose_device(const PairPlan& plan, const Context& context, const Elements& output) {
  std::optional<Device> gpu = context.device && context.device->is_gpu() ? context.device : std::nullopt;
  const auto visit_extent = [&](Extent extent, std::string_view role) {
    const Device holder = cuda::device_of_extent(extent, context.stream, role);
    if (gpu && holder != *gpu && extent.bytes > 0) {
      throw ArgumentError(join("pairs: ", role, " is on ", holder.name(), ", and the job on ", gpu->name()));
    }
    if (extent.bytes > 0) gpu = holder;
  };
  if (plan.on_device) {
    visit_extent(extent_of(plan.a), "the input");
    if (!plan.one_input) visit_extent(extent_of(plan.b), "the second input");
  }
  if (output.on_device) {
    visit_extent({static_cast<const char*>(output.data), output.count * size_of(output.type)}, "the output");
  }
  const Device device = context.device.value_or(gpu.value_or(Device::cpu()));
  if (device.is_gpu()) require_gpu_kernels(plan);
  return device;
}

void check_data_anywhere(const PairPlan& plan, Stream stream) {
  if (!needs_data_checks(plan)) return;
  // Two reductions nearly always settle it. The full check of 50,000 values takes as long as all their pairs.
  if (plan.on_device && may_overflow(plan) && plan.size() > 0 && plan.a.row_stride == 1 &&
      plan.b.row_stride == 1) {
    const auto extremes_of = [&](const Rows& rows) {
      return cuda::totals_of("pairs", {rows.data, rows.count, rows.type, true}, stream).extremes;
    };
    const Extremes of_a = extremes_of(plan.a);
    if (!may_overflow(plan, of_a, plan.one_input ? of_a : extremes_of(plan.b))) return;
  }
  if (plan.on_device && plan.metric.preparation == Preparation::unit_vectors &&
      surely_in_radians(plan.a, stream) && (plan.one_input || surely_in_radians(plan.b, stream))) {
    return;
  }
  check_data(PlacedPlan(plan, false, stream).plan(), cpu::poll_stop);
}

void run_on(Device device, const std::function<void()>& work) {
  if (device.is_gpu()) return cuda::with_device(device, work);
  work();
}

void run_waiting(const PlannedPairs& pairs, const Context& context, const std::function<void()>& work) {
  // The caller's mistake comes before the machine's lack of a GPU.
  if (context.device && context.device->is_gpu()) require_gpu_kernels(pairs.framed().plan);
  run_in(context, [&] {
    if (pairs.job().a.on_device || context.device.value_or(Device::cpu()).is_gpu())
      cuda::before_waiting(context.stream);
    work();
  });
}

Progress progress_of(const PairJob& job, const Context& context) {
  if (context.stop == nullptr) return job.progress;
  return [&job](int64_t done, int64_t total) {
    cpu::poll_stop();
    if (job.progress) job.progress(done, total);
  };
}

}  // namespace onefold::detail
