// The kernels that reduce along axes. Each family has a file of its own.
#pragma once

#include "cuda/reduce/line_job.hpp"

namespace onefold::cuda {

// Queues kernels on the current device.
using AxesLauncher = void (*)(const LineJob& job, cudaStream_t stream);

// Each is null unless its family serves the job, whose lines a Walk takes.
AxesLauncher extremes_launcher(const LineJob& job);
AxesLauncher integers_launcher(const LineJob& job);
AxesLauncher limbs_launcher(const LineJob& job);
AxesLauncher single_sums_launcher(const LineJob& job);
AxesLauncher single_spreads_launcher(const LineJob& job);
AxesLauncher doubles_launcher(const LineJob& job);
AxesLauncher terms_launcher(const LineJob& job);

// For any lines and any query.
void launch_general_axes(const LineJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
