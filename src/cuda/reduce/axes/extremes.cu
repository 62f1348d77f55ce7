#include "cuda/reduce/axes/extremes.cuh"

namespace onefold::cuda {

AxesLauncher extremes_launcher(const LineJob& job) {
  if (size_of(job.lines.type) == 8) return launch_fast<FastExtremes<uint64_t>>;
  return launch_fast<FastExtremes<uint32_t>, 1, 2, 4>;
}

}  // namespace onefold::cuda
