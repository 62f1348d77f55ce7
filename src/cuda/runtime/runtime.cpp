#include "cuda/runtime/runtime.hpp"

#include "base/text.hpp"
#include "onefold/device.hpp"
#include "onefold/error.hpp"

namespace onefold {

using detail::join;

namespace {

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

cudaGraph_t captured_graph(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "joining the graph");
  if (status != cudaStreamCaptureStatusActive) check(cudaErrorStreamCaptureInvalidated, "joining the graph");
  return graph;
}

void share_with_graph(std::shared_ptr<void> memory, cudaStream_t stream) {
  constexpr std::string_view kWhat = "joining the graph";
  cudaGraph_t graph = captured_graph(stream);
  const auto release = [](void* share) { delete static_cast<std::shared_ptr<void>*>(share); };
  cudaUserObject_t owner = nullptr;
  check(cudaUserObjectCreate(&owner, new std::shared_ptr<void>(std::move(memory)), release, 1,
                             cudaUserObjectNoDestructorSync),
        kWhat);
  check(cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove), kWhat);
}

StreamId id_of(cudaStream_t stream) {
  StreamId id = 0;
  check(cudaStreamGetId(stream, &id), "using the stream");
  return id;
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
  return device_of(first, pointer, bytes, stream, operation, role);
}

int device_of(const cudaPointerAttributes& first, const void* pointer, std::size_t bytes, cudaStream_t stream,
              std::string_view operation, std::string_view role) {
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
  return owned(event, cudaEventDestroy);
}

std::shared_ptr<CUstream_st> make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "creating a stream");
  return owned(stream, [](cudaStream_t used) {
    cudaStreamSynchronize(used);
    cudaStreamDestroy(used);
  });
}

}  // namespace cuda

StreamTimer::StreamTimer(Stream stream) : stream_(stream) {
  const cuda::DeviceScope scope;
  start_ = cuda::make_event(cudaEventDefault);
  cuda::check(cudaEventRecord(static_cast<cudaEvent_t>(start_.get()), stream_), "StreamTimer");
}

double StreamTimer::seconds() const {
  const cuda::DeviceScope scope;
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
