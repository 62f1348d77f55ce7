// Reductions along axes and by segment on a GPU: the scratch memory, and the order of the kernels.
#include "cuda/arrays.hpp"
#include "cuda/reduce/line_job.hpp"

namespace onefold::cuda {

using namespace detail;

void reduce_lines(const Lines& lines, const Outputs& outputs, Stream stream) {
  const Pass pass = outputs.query.pass();
  const bool rounds = pass != Pass::extremes && pass != Pass::positions;
  const int64_t elements = lines.bounds != nullptr ? lines.length : lines.count * lines.length;
  const int64_t long_length = greater<int64_t>(elements / Doubts::kMostLong, 16384);
  const int64_t most_long =
      rounds && lines.length > long_length ? lesser<int64_t>(lines.count, Doubts::kMostLong) : 0;
  const int state_words = redo_state_words(lines, outputs.query);

  const auto flags = Scratch<unsigned>::zeroed(rounds ? 2 + divide_up<int64_t>(lines.count, 32) : 0, stream);
  const Scratch<int64_t> long_words(most_long * (state_words + (sizeof(LongDoubt) / 8)), stream);
  LineJob job{lines, outputs, PlainOutput(outputs), {}};
  if (rounds) {
    auto* long_ones = reinterpret_cast<LongDoubt*>(long_words.data() + (most_long * state_words));
    job.doubts = {flags.data(), flags.data() + 2, long_ones, long_length, long_words.data(), state_words};
  }
  lines.bounds != nullptr ? launch_segments(job, stream) : launch_axes(job, stream);
  if (rounds) launch_redo(job, stream);
}

}  // namespace onefold::cuda
