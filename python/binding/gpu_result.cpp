// Results for libraries that cannot lend us writable GPU memory, such as JAX. The work is on the legacy
// default stream, and the library takes them over through DLPack.

#include <bit>
#include <mutex>
#include <utility>

#include "call.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"
#include "dlpack.hpp"

namespace onefold::python {
namespace {

// A consumer names no stream when it lets go, so only cudaFree is safe, and that waits for all the GPU's
// work. Small results are left to the thread that holds the next call's inputs.
constexpr std::int64_t kLeastFreedAtOnce = 1 << 20;

struct Retired {
  std::mutex mutex;
  std::vector<void*> memory;
};

// Never destroyed: a consumer's thread may let go during exit.
Retired& retired() {
  static auto* const list = new Retired;
  return *list;
}

void free_now(void* memory) { detail::FreeOnDevice{}(memory); }

void retire(void* memory) {
  const std::scoped_lock lock(retired().mutex);
  retired().memory.push_back(memory);
}

// `held` has the inputs, which their library would reuse as soon as we let go.
void hold_until_done(int gpu, const nb::object& /*held*/) {
  const nb::gil_scoped_release without_gil;
  detail::wait_for_default_stream("releasing an input", Device::cuda(gpu));
  detail::run_in({.device = Device::cuda(gpu)}, [] {
    std::unique_lock lock(retired().mutex);
    const std::vector<void*> unused = std::exchange(retired().memory, {});
    lock.unlock();
    for (void* memory : unused) free_now(memory);
  });
}

class GpuResult {
 public:
  GpuResult(Shape shape, std::string_view type, int gpu)
      : shape_(std::move(shape)), type_(parse_dtype(type)), device_(Device::cuda(gpu)) {
    const std::int64_t count = std::max<std::int64_t>(detail::count_of("the result", shape_), 1);
    void (*const release)(void*) = count < kLeastFreedAtOnce ? retire : free_now;
    detail::run_in({.device = device_},
                   [&] { memory_ = {detail::allocate_on_device(count, size_of(type_)), release}; });
  }

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(memory_.get()); }
  nb::tuple device() const { return nb::make_tuple(int{dlpack::kCuda}, device_.gpu); }

  // DLPack's numbers for the two default streams are also CUDA's handles for them.
  nb::object lend(std::optional<std::intptr_t> stream, const nb::kwargs& /*wishes*/) const {
    if (stream.value_or(-1) != -1)
      detail::order_after_default_stream(device_, std::bit_cast<Stream>(*stream));
    auto* copy = new GpuResult(*this);
    copy->lent_ = {{memory_.get(),
                    {dlpack::kCuda, device_.gpu},
                    static_cast<int>(shape_.size()),
                    dlpack::dtype_for(type_),
                    copy->shape_.data()},
                   copy,
                   [](dlpack::Managed* lent) { delete static_cast<GpuResult*>(lent->context); }};
    return nb::steal(PyCapsule_New(&copy->lent_, "dltensor", [](PyObject* capsule) {
      if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;  // the consumer has renamed it
      auto* lent = static_cast<dlpack::Managed*>(PyCapsule_GetPointer(capsule, "dltensor"));
      lent->deleter(lent);
    }));
  }

 private:
  Shape shape_;
  DType type_;
  Device device_;
  std::shared_ptr<void> memory_;
  dlpack::Managed lent_{};
};

}  // namespace

void bind_gpu_results(nb::module_& module) {
  nb::class_<GpuResult>(module, "GpuResult")
      .def(nb::init<Shape, std::string_view, int>())
      .def_prop_ro("address", &GpuResult::address)
      .def("__dlpack_device__", &GpuResult::device)
      .def("__dlpack__", &GpuResult::lend, nb::arg("stream") = nb::none(), nb::arg("wishes"));
  module.def("hold_until_done", hold_until_done);
}

}  // namespace onefold::python
