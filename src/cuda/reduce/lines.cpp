// Reductions along axes and by segment on a GPU: the choice of kernels, their scratch memory and their order.
#include "cuda/arrays.hpp"
#include "cuda/reduce/axes/launch.hpp"
#include "cuda/reduce/with_redo.hpp"
#include "reduce/tiling.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

// Null if only the general kernel serves the job.
AxesLauncher fast_launcher(const LineJob& job) {
  const Lines& lines = job.lines;
  if (lines.length == 0 || lines.count == 0 || lines.count > UINT32_MAX - kTileThreads * 8 ||
      !Walk::takes(lines.kept) || !Walk::takes(lines.reduced)) {
    return nullptr;
  }
  const Pass pass = job.outputs.query.pass();
  if (pass == Pass::terms) return terms_launcher(job);
  if (pass == Pass::extremes || pass == Pass::positions) return extremes_launcher(job);
  for (const auto family :
       {integers_launcher, limbs_launcher, single_sums_launcher, single_spreads_launcher, doubles_launcher}) {
    if (const AxesLauncher launcher = family(job)) return launcher;
  }
  return nullptr;
}

// A block that redoes its own lines spares a launch and the scratch memory. But it takes them one at a time,
// and alone: too slow for very many short lines, or for one that is very long.
bool redoes_in_block(const LineJob& job) {
  const Lines& lines = job.lines;
  return job.outputs.query.pass() != Pass::terms && lines.length <= 1 << 17 &&
         (lines.length >= 256 || lines.count * lines.length <= 1 << 24);
}

}  // namespace

void launch_with_redo(LineJob job, Stream stream, const std::function<void(const LineJob&)>& launch) {
  const Lines& lines = job.lines;
  const int64_t elements = lines.bounds != nullptr ? lines.length : lines.count * lines.length;
  const int64_t long_length = greater<int64_t>(elements / Doubts::kMostLong, 16384);
  const int64_t most_long = lines.length > long_length ? lesser<int64_t>(lines.count, Doubts::kMostLong) : 0;
  const int state_words = redo_state_words(lines, job.outputs.query);

  const auto flags = Scratch<unsigned>::zeroed(2 + divide_up<int64_t>(lines.count, 32), stream);
  const Scratch<int64_t> long_words(most_long * (state_words + (sizeof(LongDoubt) / 8)), stream);
  auto* long_ones = reinterpret_cast<LongDoubt*>(long_words.data() + (most_long * state_words));
  job.doubts = {flags.data(), flags.data() + 2, long_ones, long_length, long_words.data(), state_words};
  launch(job);
  launch_redo(job, stream);
}

void reduce_lines(const Lines& lines, const Outputs& outputs, Stream stream) {
  const Pass pass = outputs.query.pass();
  const LineJob job{lines, outputs, PlainOutput(outputs), {}};
  AxesLauncher launch = launch_segments;
  bool needs_redo = pass != Pass::extremes && pass != Pass::positions;
  if (lines.bounds == nullptr) {
    const AxesLauncher fast = fast_launcher(job);
    note(outputs.paths, fast != nullptr ? Path::fast_axes : Path::teams);
    launch = fast != nullptr ? fast : launch_general_axes;
    if (fast != nullptr && redoes_in_block(job)) needs_redo = false;
  }
  if (!needs_redo) return launch(job, stream);
  launch_with_redo(job, stream, [&](const LineJob& marking) { launch(marking, stream); });
}

}  // namespace onefold::cuda
