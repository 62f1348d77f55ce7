#include "cuda/runtime.hpp"

#include "base/text.hpp"
#include "cuda/backend.hpp"

namespace onefold {

using detail::join;

namespace {

int gpu_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

// Until a graph first runs, CUDA takes the memory that it will allocate for host memory.
bool allocates(cudaGraph_t graph, const void* pointer, std::size_t bytes) {
  constexpr std::string_view kWhat = "reading the graph";
  std::size_t count = 0;
  cuda::check(cudaGraphGetNodes(graph, nullptr, &count), kWhat);
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) cuda::check(cudaGraphGetNodes(graph, nodes.data(), &count), kWhat);
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    cuda::check(cudaGraphNodeGetType(node, &type), kWhat);
    if (type != cudaGraphNodeTypeMemAlloc) continue;
    cudaMemAllocNodeParams memory{};
    cuda::check(cudaGraphMemAllocNodeGetParams(node, &memory), kWhat);
    const auto offset =
        reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(memory.dptr);
    if (offset < memory.bytesize && bytes <= memory.bytesize - offset) return true;
  }
  return false;
}

}  // namespace

namespace cuda {

void check(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the caller's next check_launch() would report it again
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(join(what, ": the GPU is out of memory"));
  require_gpu();
  throw DeviceError(join(what, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")"));
}

void require_gpu() {
  if (gpu_count() == 0) throw DeviceError("no usable GPU: " + why_no_gpu());
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "finding the current GPU");
  return device;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "using the stream");
  return status != cudaStreamCaptureStatusNone;
}

cudaGraph_t captured_graph(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "joining the graph");
  if (status != cudaStreamCaptureStatusActive) check(cudaErrorStreamCaptureInvalidated, "joining the graph");
  return graph;
}

void refuse_capture(std::string_view operation, cudaStream_t stream) {
  if (is_capturing(stream)) {
    throw ArgumentError(join(operation, ": this call waits for the GPU, so a graph cannot capture it"));
  }
}

int device_of(const void* pointer, std::size_t bytes, cudaStream_t stream, std::string_view operation,
              std::string_view role) {
  if (bytes == 0) return current_device();
  cudaPointerAttributes first{};
  check(cudaPointerGetAttributes(&first, pointer), operation);
  if (first.type == cudaMemoryTypeUnregistered) {
    if (is_capturing(stream) && allocates(captured_graph(stream), pointer, bytes)) return current_device();
    throw ArgumentError(join(operation, ": ", role, " (", pointer,
                             ") is not GPU memory; a host pointer cannot be passed as a device pointer"));
  }
  cudaPointerAttributes last{};
  check(cudaPointerGetAttributes(&last, static_cast<const char*>(pointer) + (bytes - 1)), operation);
  if (last.type != first.type) {
    throw ArgumentError(
        join(operation, ": ", role, " (", bytes, " bytes) runs past the end of its GPU memory"));
  }
  return first.type == cudaMemoryTypeDevice ? first.device : current_device();
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return {event, cudaEventDestroy};
}

DeviceScope::DeviceScope(int device) : previous_(current_device()), device_(device) {
  if (device_ != previous_) check(cudaSetDevice(device_), join("selecting cuda:", device_));
}

DeviceScope::~DeviceScope() {
  if (device_ != previous_) cudaSetDevice(previous_);
}

void with_device(Device device, const std::function<void()>& work) {
  require_gpu();
  if (device.gpu >= gpu_count()) {
    throw DeviceError(join("there is no ", device.name(), "; the last GPU here is cuda:", gpu_count() - 1));
  }
  const DeviceScope scope(device.gpu);
  work();
}

}  // namespace cuda

std::vector<GpuInfo> gpus() {
  std::vector<GpuInfo> found;
  for (int index = 0; index < gpu_count(); ++index) {
    cudaDeviceProp card{};
    cuda::check(cudaGetDeviceProperties(&card, index), "reading a GPU's properties");
    found.push_back({index, card.name, card.major, card.minor, card.multiProcessorCount,
                     static_cast<std::int64_t>(card.totalGlobalMem)});
  }
  return found;
}

std::string why_no_gpu() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return count > 0 ? "" : "CUDA finds no device";
  cudaGetLastError();
  if (status == cudaErrorInsufficientDriver) {
    return join("the NVIDIA driver is missing or too old for CUDA ", CUDART_VERSION / 1000);
  }
  return cudaGetErrorString(status);
}

StreamTimer::StreamTimer(Stream stream) : stream_(stream), start_(cuda::make_event(cudaEventDefault)) {
  cuda::check(cudaEventRecord(static_cast<cudaEvent_t>(start_.get()), stream_), "StreamTimer");
}

double StreamTimer::seconds() const {
  const cuda::Event stop = cuda::make_event(cudaEventDefault);
  cuda::check(cudaEventRecord(stop.get(), stream_), "StreamTimer");
  cuda::check(cudaEventSynchronize(stop.get()), "StreamTimer");
  float milliseconds = 0;
  cuda::check(cudaEventElapsedTime(&milliseconds, static_cast<cudaEvent_t>(start_.get()), stop.get()),
              "StreamTimer");
  return milliseconds * 1e-3;
}

void detail::check_status(int status, const char* file, int line) {
  if (status != cudaSuccess) cuda::check(static_cast<cudaError_t>(status), join(file, ":", line));
}

}  // namespace onefold
