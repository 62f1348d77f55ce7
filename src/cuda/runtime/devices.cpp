#include "cuda/runtime/devices.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>

#include "base/architectures.hpp"
#include "base/text.hpp"
#include "cuda/backend.hpp"
#include "cuda/runtime/runtime.hpp"
#include "onefold/error.hpp"

namespace onefold {

using detail::join;

namespace {

// The runtime has no calls for contexts. The driver is not linked, so that a program starts without it.
struct Driver {
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library, name));
  }

  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  decltype(&cuDevicePrimaryCtxRetain) retain_primary =
      find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuCtxGetCurrent) get_context = find<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_context = find<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  decltype(&cuStreamIsCapturing) is_capturing = find<decltype(cuStreamIsCapturing)>("cuStreamIsCapturing");
};

// The two number their errors alike.
void check_driver(CUresult status, std::string_view what) {
  cuda::check(static_cast<cudaError_t>(status), what);
}

struct Gpu {
  std::string why_unusable;
  std::atomic<CUcontext> primary = nullptr;  // retained at its first use, and never released
};

struct Machine {
  Machine() {
    int count = 0;
    int driver_version = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
      cudaGetLastError();
      why_no_gpu = status == cudaErrorInsufficientDriver
                       ? join("the NVIDIA driver is missing or too old for CUDA ", CUDART_VERSION / 1000)
                       : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
      return;
    }
    driver.emplace();
    cudaDriverGetVersion(&driver_version);
    for (int index = 0; index < count; ++index) {
      detail::Capability capability{};
      cudaDeviceGetAttribute(&capability.major, cudaDevAttrComputeCapabilityMajor, index);
      cudaDeviceGetAttribute(&capability.minor, cudaDevAttrComputeCapabilityMinor, index);
      const std::string why =
          detail::why_no_code(ONEFOLD_CUDA_ARCHITECTURES, capability, driver_version >= CUDART_VERSION);
      gpus.emplace_back().why_unusable = why.empty() ? why : join("cuda:", index, " cannot be used: ", why);
    }
    if (std::ranges::none_of(gpus, [](const Gpu& gpu) { return gpu.why_unusable.empty(); }))
      why_no_gpu = gpus.front().why_unusable;
  }

  std::string why_no_gpu;
  std::optional<Driver> driver;
  std::deque<Gpu> gpus;
};

// Never destroyed, since a static array is freed after main().
Machine& machine() {
  static auto* const one = new Machine;
  return *one;
}

const Driver& driver() {
  cuda::require_gpu();
  return *machine().driver;
}

Gpu& usable_gpu(int device) {
  cuda::require_gpu();
  std::deque<Gpu>& all = machine().gpus;
  if (device >= std::ssize(all))
    throw DeviceError(join("there is no cuda:", device, "; the last GPU here is cuda:", all.size() - 1));
  if (!all[device].why_unusable.empty()) throw DeviceError(all[device].why_unusable);
  return all[device];
}

}  // namespace

std::string why_no_gpu() { return machine().why_no_gpu; }

std::vector<GpuInfo> gpus() {
  std::vector<GpuInfo> found;
  for (int index = 0; index < std::ssize(machine().gpus); ++index) {
    if (!machine().gpus[index].why_unusable.empty()) continue;
    cudaDeviceProp card{};
    cuda::check(cudaGetDeviceProperties(&card, index), "reading a GPU's properties");
    found.push_back({index, card.name, card.major, card.minor, card.multiProcessorCount,
                     static_cast<std::int64_t>(card.totalGlobalMem)});
  }
  return found;
}

namespace cuda {

void require_gpu() {
  if (!machine().why_no_gpu.empty()) throw DeviceError("no usable GPU: " + why_no_gpu());
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "finding the current GPU");
  return device;
}

bool is_capturing(cudaStream_t stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  // A thread with no context has no default stream to capture.
  if (const CUresult status = driver().is_capturing(stream, &capture); status != CUDA_ERROR_INVALID_CONTEXT)
    check_driver(status, "using the stream");
  return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

int attribute_of(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_device()), "reading a GPU's properties");
  return value;
}

DeviceScope::DeviceScope(int device) {
  constexpr std::string_view kWhat = "selecting the GPU";
  Gpu& gpu = usable_gpu(device);
  check_driver(driver().get_context(&previous_), kWhat);
  switched_ = previous_ == nullptr || current_device() != device;
  if (switched_) {
    CUcontext primary = gpu.primary;
    if (primary == nullptr) check_driver(driver().retain_primary(&primary, device), kWhat);
    check_driver(driver().set_context(gpu.primary = primary), kWhat);
  }
  // It fails only where CUDA is ruined, which the next call reports.
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

DeviceScope::~DeviceScope() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (switched_) machine().driver->set_context(previous_);
}

void with_device(Device device, const std::function<void()>& work) {
  const DeviceScope scope(device.gpu);
  work();
}

}  // namespace cuda
}  // namespace onefold
