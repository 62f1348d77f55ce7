// Prefix sums and rolling statistics on a GPU. For the `work` of deliver().
#pragma once

#include "onefold/device.hpp"
#include "scan/job.hpp"

namespace onefold::cuda {

void scan(const detail::ScanJob& job, Stream stream);

}  // namespace onefold::cuda
