#include "cuda/scan/kernels.cuh"

namespace onefold::cuda {

void scan_doubles(const ScanJob& job, cudaStream_t stream) {
  visit_scan<false>(job.kind, [&]<class Scan>() { launch_scan<Scan>(job, stream); });
}

}  // namespace onefold::cuda
