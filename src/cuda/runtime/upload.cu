#include <cstring>

#include "cuda/runtime/scratch.hpp"

namespace onefold::cuda {
namespace {

struct Parcel {
  char* to;
  int size;
  char bytes[4000];
};

__global__ void unpack_kernel(const __grid_constant__ Parcel parcel) {
  for (unsigned k = threadIdx.x; k < parcel.size; k += blockDim.x) parcel.to[k] = parcel.bytes[k];
}

}  // namespace

void upload(const char* operation, void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  if (bytes > kMostQueuedBytes) {
    refuse_capture(operation, stream);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), operation);
    return check(cudaStreamSynchronize(stream), operation);
  }
  const Kernel<Parcel> unpack(unpack_kernel, 32);
  for (std::size_t first = 0; first < bytes; first += sizeof Parcel::bytes) {
    Parcel parcel{static_cast<char*>(to) + first,
                  static_cast<int>(detail::lesser(sizeof Parcel::bytes, bytes - first)),
                  {}};
    std::memcpy(parcel.bytes, static_cast<const char*>(from) + first, parcel.size);
    unpack.launch(1, parcel, stream);
  }
}

}  // namespace onefold::cuda
