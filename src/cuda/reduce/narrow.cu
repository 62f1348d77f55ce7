// A thread narrows each line's result, and marks a tie for the kernel that redoes lines exactly.
#include "cuda/narrow.hpp"
#include "cuda/reduce/team.cuh"
#include "cuda/reduce/with_redo.hpp"
#include "reduce/narrower.hpp"

namespace onefold::cuda {
namespace {

struct NarrowJob {
  Lines lines;
  Doubts doubts;
  const float* wide;
  Narrower narrower;
};

__global__ void narrow_kernel(const __grid_constant__ NarrowJob job) {
  for (int64_t number = thread_in_grid(); number < job.lines.count; number += threads_in_grid()) {
    const Line line = job.lines.line(number);
    const int64_t at = line.start.result;
    if (!job.narrower.put_unless_tied(at, job.wide[at])) mark_doubt(job.doubts, number, line);
  }
}

}  // namespace

void narrow_lines(const Lines& lines, const float* wide, const Outputs& outputs, Stream stream) {
  launch_with_redo({lines, outputs, PlainOutput(outputs), {}}, stream, [&](const LineJob& job) {
    const Kernel<NarrowJob> kernel(narrow_kernel, kLineWarps);
    kernel.launch(kernel.blocks_for(lines.count, kLineWarps * kWarp),
                  {lines, job.doubts, wide, Narrower(outputs)}, stream);
  });
}

}  // namespace onefold::cuda
