// Reductions along axes and by segment on a GPU: the scratch memory, and the order of the kernels.
#include "cuda/arrays.hpp"
#include "cuda/reduce/line_job.hpp"

namespace onefold::cuda {

using namespace detail;

void reduce_lines(const char* operation, const Lines& lines, const Outputs& outputs, Stream stream) {
  const bool waits = outputs.faults != nullptr;
  if (waits) refuse_capture(operation, stream);
  const Pass pass = pass_for(outputs.query);
  const bool rounds = pass == Pass::sum || pass == Pass::everything;
  const int64_t elements = lines.bounds != nullptr ? lines.length : lines.count * lines.length;
  const int64_t long_length = greater<int64_t>(elements / Doubts::kMostLong, 16384);

  const auto faults = Scratch<Faults>::zeroed(waits ? 1 : 0, stream);
  const auto flags = Scratch<unsigned>::zeroed(rounds ? 2 + divide_up<int64_t>(lines.count, 32) : 0, stream);
  const Scratch<LongDoubt> long_ones(
      rounds && lines.length > long_length ? lesser<int64_t>(lines.count, Doubts::kMostLong) : 0, stream);
  LineJob job{lines, outputs, PlainOutput(outputs), {}};
  job.outputs.faults = faults.data();
  if (rounds) job.doubts = {flags.data(), flags.data() + 2, long_ones.data(), long_length};

  lines.bounds != nullptr ? launch_segments(job, stream) : launch_axes(job, stream);
  if (rounds) launch_redo(job, stream);
  if (waits) faults.copy_to(outputs.faults, operation);
}

}  // namespace onefold::cuda
