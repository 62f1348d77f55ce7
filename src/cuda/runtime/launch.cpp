#include "cuda/runtime/launch.hpp"

#include <map>
#include <mutex>

#include "cuda/runtime/runtime.hpp"

namespace onefold::cuda {
namespace {

Residency measure_residency(const void* kernel, const BlockNeeds& needs, int device) {
  constexpr std::string_view kWhat = "preparing a kernel";
  cudaFuncAttributes attributes{};
  int multiprocessors = 0;
  int shared_limit = 0;
  check(cudaFuncGetAttributes(&attributes, kernel), kWhat);
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device), kWhat);
  check(cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), kWhat);
  const int dynamic_limit = shared_limit - static_cast<int>(attributes.sharedSizeBytes);
  int warps = needs.most_warps;
  while (warps > 1 && needs.shared_bytes(warps) > dynamic_limit) --warps;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic_limit), kWhat);
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32 * warps, needs.shared_bytes(warps)),
        kWhat);
  return {warps, blocks * multiprocessors, multiprocessors};
}

}  // namespace

Residency residency_of(const void* kernel, const BlockNeeds& needs) {
  using Key = std::tuple<const void*, int, int, int>;
  static auto* const known = new std::pair<std::mutex, std::map<Key, Residency>>;
  const int device = current_device();
  const Key key{kernel, device, needs.block_bytes, needs.most_warps};
  const std::scoped_lock lock(known->first);
  auto entry = known->second.find(key);
  if (entry == known->second.end())
    entry = known->second.emplace(key, measure_residency(kernel, needs, device)).first;
  return entry->second;
}

void launch(const void* kernel, unsigned blocks, int warps, const BlockNeeds& needs, const void* argument,
            cudaStream_t stream) {
  void* arguments[] = {const_cast<void*>(argument)};
  check(
      cudaLaunchKernel(kernel, dim3(blocks), dim3(32 * warps), arguments, needs.shared_bytes(warps), stream),
      "launching a kernel");
}

}  // namespace onefold::cuda
