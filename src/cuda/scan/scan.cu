#include <cub/device/device_scan.cuh>

#include "cuda/scan/kernels.cuh"
#include "cuda/scan/scan.hpp"

namespace onefold::cuda {
namespace {

__global__ void check_bounds_kernel(const __grid_constant__ ScanJob job) {
  for (int64_t k = thread_in_grid(); k < job.bound_count; k += threads_in_grid()) {
    if (job.is_bad_bound(k)) job.faults->key.report(k);
  }
}

}  // namespace

void sum_words(uint64_t* words, int64_t count, cudaStream_t stream) {
  run_with_scratch("a scan", stream, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, words, words, static_cast<int>(count), stream);
  });
}

void scan(const ScanJob& job, Stream stream) {
  const Kernel<ScanJob> checker(check_bounds_kernel, 8);
  if (job.bound_count > 0) checker.launch(checker.blocks_for(job.bound_count, 1024), job, stream);
  if (job.lines.count == 0 || job.lines.length == 0) return;
  job.is_single() ? scan_singles(job, stream) : scan_doubles(job, stream);
}

}  // namespace onefold::cuda
