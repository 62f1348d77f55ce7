#pragma once

#include <functional>

#include "cuda/reduce/line_job.hpp"

namespace onefold::cuda {

// Gives the job memory for its doubts, runs `launch`, and then a kernel that redoes the lines that it marked.
void launch_with_redo(LineJob job, cudaStream_t stream, const std::function<void(const LineJob&)>& launch);

}  // namespace onefold::cuda
