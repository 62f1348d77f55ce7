#include "cpu/reduce/narrow.hpp"

#include <algorithm>

#include "cpu/reduce/products.hpp"
#include "cpu/reduce/terms.hpp"
#include "cpu/stop.hpp"
#include "cpu/threads.hpp"
#include "reduce/total.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskElements = 1 << 18;

// Writes the result at `at`. False at a tie, which only the exact value can break.
bool put_unless_tied(const Outputs& outputs, int64_t at, float wide) {
  const FloatFormat format = format_of(outputs.query.rounded_type);
  const auto put = [&](uint64_t bits) { store_bits(2, outputs.targets.of[kSum], at, bits); };
  if (!is_finite(wide)) {
    put(is_nan(wide) ? format.nan() : format.infinity() | (has_sign(wide) ? format.sign() : 0));
    return true;
  }
  const Decoded<float> value(wide);
  const auto beside = [&](int side) {
    return round_to(format,
                    unrounded((4 * uint64_t{value.magnitude}) + side, value.exponent - 2, value.negative));
  };
  const uint64_t above = beside(1);
  put(above);
  // Either format drops at least 13 bits, of which a tie has only the first.
  return value.magnitude == 0 || value.magnitude % (1U << 12) != 0 || above == beside(-1);
}

void add_steps(Gatherer& gatherer, const Line& steps, Pass pass, Totals& totals) {
  gatherer.for_each_run(steps, 1, [&](int /*column*/, const Run& run) {
    poll_stop();
    add_run(run, pass, totals);
  });
}

// Every statistic here ends in round_to(), which takes any format.
void redo(const LineJob& job, Gatherer& gatherer, const Line& line) {
  const Query& query = job.outputs.query;
  if (job.pass != Pass::terms) {
    Totals totals = Totals::none();
    add_steps(gatherer, line, job.pass, totals);
    return put_totals(job.outputs, line.start.result, totals);
  }
  const bool is_dot = query.formula == kFormulaOf<Dot> || query.formula == kFormulaOf<WeightedSum>;
  if (!is_dot || job.lines.type != job.lines.second_type) return reduce_terms_exactly(job, line);
  Lines alone = job.lines;
  alone.origin = line.start;
  Sums sums = dot(alone, 1);
  Outputs one = job.outputs;
  one.query.wanted = 1U << kSum;
  one.targets = Targets::only(static_cast<uint16_t*>(one.targets.of[kSum]) + line.start.result);
  put_total(one, sums);
}

template <class Function>
void for_each_line(const Lines& lines, int threads, Function function) {
  const int64_t batch = std::max<int64_t>(kTaskElements / (lines.length + 1), 1);
  parallel_for(divide_up(lines.count, batch), threads, [&](int /*worker*/, int64_t task) {
    Gatherer gatherer(lines);
    for (int64_t k = task * batch; k < std::min((task + 1) * batch, lines.count); ++k)
      function(gatherer, lines.line(k));
  });
}

}  // namespace

void narrow_lines(const Lines& lines, const float* wide, const Outputs& outputs, int threads) {
  const LineJob job{lines, outputs, outputs.query.pass()};
  for_each_line(lines, threads, [&](Gatherer& gatherer, const Line& line) {
    if (!put_unless_tied(outputs, line.start.result, wide[line.start.result])) redo(job, gatherer, line);
  });
}

void narrow_prefixes(const Lines& lines, const WidePrefixes& wide, const Outputs& outputs, int threads) {
  for_each_line(lines, threads, [&](Gatherer& gatherer, const Line& line) {
    // Of the steps from the last offset up to `added`. So each element is added once, however many the ties.
    Totals totals = Totals::none();
    int64_t added = 0;
    auto offset = wide.offsets.begin();
    for (int64_t k = 0; k < lines.length; ++k) {
      if (k % kTaskElements == kTaskElements - 1) poll_stop();
      const int64_t at = (line.start.result * lines.length) + k;
      if (put_unless_tied(outputs, at, wide.sums[at])) continue;
      if (const auto next = std::upper_bound(offset, wide.offsets.end(), k); next != offset) {
        offset = next;
        added = next[-1];
        totals = Totals::none();
      }
      const int64_t end = wide.exclusive ? k : k + 1;
      add_steps(gatherer, {line.start, added, end}, Pass::sum, totals);
      added = end;
      Totals used_up = totals;
      put_totals(outputs, at, used_up);
    }
  });
}

}  // namespace onefold::cpu
