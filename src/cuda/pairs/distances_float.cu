#include "cuda/pairs/distances.cuh"

namespace onefold::cuda {

template void launch_distances<float>(const MetricPlan&, bool, const FillJob&, cudaStream_t);

}  // namespace onefold::cuda
