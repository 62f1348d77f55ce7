// What kernels find wrong with the data: brought to the host for the call to throw, or kept for
// check_faults().
#include <map>
#include <mutex>
#include <utility>

#include "base/text.hpp"
#include "cuda/arrays.hpp"
#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/scratch.hpp"
#include "onefold/error.hpp"

namespace onefold {

using namespace detail;

namespace {

// For each GPU that has deferred any, in pinned memory. Never destroyed, since a graph may run after main().
struct Records {
  std::mutex mutex;
  std::map<int, std::shared_ptr<void>> of_device;
};

Records& records() {
  static auto* const all = new Records;
  return *all;
}

Faults* own_record() {
  const std::scoped_lock lock(records().mutex);
  std::shared_ptr<void>& memory = records().of_device[cuda::current_device()];
  if (memory == nullptr) {
    memory = cuda::allocate_pinned(sizeof(Faults));
    *static_cast<Faults*>(memory.get()) = {};
  }
  return static_cast<Faults*>(memory.get());
}

struct RecordJob {
  Outputs outputs;
  int64_t count;
  Faults* record;
};

__device__ bool is_of_bad_data(const Faults& faults) {
  return faults.key.found() || faults.weight.found() || faults.range.found() || faults.cell.found();
}

__global__ void record_kernel(const __grid_constant__ RecordJob job) {
  const Outputs& out = job.outputs;
  const Faults found = *out.faults;
  const bool has_bad_data = is_of_bad_data(found);
  if (!has_bad_data && !found.overflow.found()) return;
  const Faults& known = *job.record;
  if (threadIdx.x == 0 && !is_of_bad_data(known) && !known.overflow.found()) *job.record = found;
  for (int k = 0; has_bad_data && k < kStatisticCount; ++k) {
    const auto statistic = static_cast<Statistic>(k);
    const DType type = out.query.type_of(statistic, out.type);
    if (!out.query.wants(statistic) || out.query.is_wide(statistic)) continue;
    for (int64_t at = threadIdx.x; at < job.count; at += blockDim.x)
      out.put(statistic, at, is_float(type) ? format_of(type).nan() : 0);
  }
}

}  // namespace

bool cuda::defers_faults(const Context& context) {
  return context.defers_faults || is_capturing(context.stream);
}

void cuda::catch_faults(const char* operation, const Outputs& outputs, int64_t count, const Context& context,
                        const std::function<void(const Outputs&)>& work) {
  catch_early_faults(operation, outputs, count, context,
                     [&](const Outputs& on_device, const auto& /*collect*/) { work(on_device); });
}

void cuda::catch_early_faults(const char* operation, const Outputs& outputs, int64_t count,
                              const Context& context,
                              const std::function<void(const Outputs&, const std::function<void()>&)>& work) {
  const auto faults = Scratch<Faults>::zeroed(1, context.stream);
  Outputs on_device = outputs;
  on_device.faults = faults.data();
  const bool defers = defers_faults(context);
  bool is_collected = false;
  const auto collect = [&] {
    if (!defers && !std::exchange(is_collected, true)) faults.copy_to(outputs.faults, operation);
  };
  work(on_device, collect);
  if (!defers) return collect();
  Kernel<RecordJob>(record_kernel, 32).launch(1, {on_device, count, own_record()}, context.stream);
}

void check_faults() {
  constexpr const char* kCall = "a call that did not wait: ";
  const std::scoped_lock lock(records().mutex);
  for (const auto& [device, memory] : records().of_device) {
    const cuda::DeviceScope scope(device);
    cuda::check(cudaDeviceSynchronize(), "check_faults");
    const Faults found = std::exchange(*static_cast<Faults*>(memory.get()), {});
    if (found.key.found())
      throw ArgumentError(
          join(kCall, "the offset or label at index ", found.key.place(), " is out of range or of order"));
    if (found.weight.found())
      throw ArgumentError(join(kCall, "a weight of result ", found.weight.place(), " is negative"));
    if (found.cell.found())
      throw ArgumentError(join(kCall, "a term was added at an index outside the cells"));
    if (found.range.found())
      throw ArgumentError(join(kCall, "cell ", found.range.place(), " was given a term outside its range"));
    if (found.overflow.found())
      throw OverflowError(
          join(kCall, "the integer at index ", found.overflow.place(), " does not fit its type"));
  }
}

}  // namespace onefold
