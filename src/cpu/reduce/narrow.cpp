#include "cpu/reduce/narrow.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/stop.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/products.hpp"
#include "reduce/narrower.hpp"
#include "reduce/total.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskResults = 1 << 14;

// The kept loops are in the order of the memory, and each has its stride among the results.
Line line_with_result(const Lines& lines, int64_t result) {
  Offsets start = lines.origin;
  for (const auto& [length, stride] : std::span(lines.kept.loops, lines.kept.depth)) {
    const int64_t index = length == 1 ? 0 : result / std::abs(stride.result) % length;
    start = start.moved(stride.result < 0 ? length - 1 - index : index, stride);
  }
  return {start, 0, lines.length};
}

// Every statistic here ends in round_to(), which takes any format.
void redo(const LineJob& job, const Line& line) {
  const Query& query = job.outputs.query;
  poll_stop();
  const bool is_dot = job.pass == Pass::terms &&
                      (query.formula == kFormulaOf<Dot> || query.formula == kFormulaOf<WeightedSum>);
  if (!is_dot || job.lines.type != job.lines.second_type) return reduce_line_exactly(job, line);
  Lines alone = job.lines;
  alone.origin = line.start;
  Sums sums = dot(alone, 1);
  Outputs one = job.outputs;
  one.query.wanted = 1U << kSum;
  one.targets = Targets::only(static_cast<uint16_t*>(one.targets.of[kSum]) + line.start.result);
  put_total(one, sums);
}

}  // namespace

void narrow_lines(const Lines& lines, const float* wide, const Outputs& outputs, int threads) {
  const LineJob job{lines, outputs, outputs.query.pass()};
  const Narrower narrower(outputs);
  parallel_for(divide_up(lines.count, kTaskResults), threads, [&](int /*worker*/, int64_t task) {
    const int64_t end = std::min((task + 1) * kTaskResults, lines.count);
    for (int64_t at = task * kTaskResults; at < end; ++at) {
      if (!narrower.put_unless_tied(at, wide[at])) redo(job, line_with_result(lines, at));
    }
  });
}

}  // namespace onefold::cpu
