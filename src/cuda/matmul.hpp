// What matrix products and covariances ask of CUDA. A build without it gets no_cuda/ instead.
#pragma once

#include "matmul/job.hpp"
#include "onefold/device.hpp"

namespace onefold::cuda {

// For the `work` of deliver(). The job is within a Panel's limits. Only queues.
void multiply(const detail::ProductJob& job, Stream stream);

}  // namespace onefold::cuda
