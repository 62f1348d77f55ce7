#include "cpu/reduce/narrow.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/reduce/products.hpp"
#include "cpu/reduce/terms.hpp"
#include "cpu/stop.hpp"
#include "cpu/threads.hpp"
#include "reduce/total.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskResults = 1 << 14;

class Narrower {
 public:
  explicit Narrower(const Outputs& outputs)
      : format_(format_of(outputs.query.rounded_type)),
        dropped_(kWide.fraction_bits - format_.fraction_bits),
        results_(static_cast<Word16*>(outputs.targets.of[kSum])) {}

  // Writes the result at `at`. False at a tie, which only the exact value can break.
  bool put_unless_tied(int64_t at, float wide) const {
    const uint32_t size = bit_cast<uint32_t>(wide) & (kWide.sign() - 1);
    const uint64_t sign = has_sign(wide) ? format_.sign() : 0;
    // With the format's own exponent field. In its normal range, rounding carries into that, up to infinity.
    const int64_t rebased = int64_t{size} - (int64_t{kWide.bias() - format_.bias()} << kWide.fraction_bits);
    const int64_t field = rebased >> kWide.fraction_bits;
    if (size != 0 && (field < 1 || field > 2 * format_.bias())) return put_extreme(at, wide, sign);
    const uint32_t half = 1U << (dropped_ - 1);
    results_[at] = sign | (size == 0 ? 0 : (rebased + half) >> dropped_);
    return (size & ((2 * half) - 1)) != half;
  }

 private:
  static constexpr FloatFormat kWide = format_of(DType::float32);

  bool put_extreme(int64_t at, float wide, uint64_t sign) const {
    if (!is_finite(wide)) {
      results_[at] = is_nan(wide) ? format_.nan() : sign | format_.infinity();
      return true;
    }
    const Decoded<float> value(wide);
    const auto beside = [&](int side) {
      return round_to(format_, unrounded((4 * uint64_t{value.magnitude}) + side, value.exponent - 2, false));
    };
    results_[at] = sign | beside(1);
    return beside(1) == beside(-1);
  }

  FloatFormat format_;
  int dropped_;
  Word16* results_;
};

// The kept loops are in the order of the memory, and each has its stride among the results.
Line line_with_result(const Lines& lines, int64_t result) {
  Offsets start = lines.origin;
  for (const auto& [length, stride] : std::span(lines.kept.loops, lines.kept.depth)) {
    const int64_t index = length == 1 ? 0 : result / std::abs(stride.result) % length;
    start = start.moved(stride.result < 0 ? length - 1 - index : index, stride);
  }
  return {start, 0, lines.length};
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
  poll_stop();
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

// Calls `function(gatherer, k)` for as many numbers as there are lines.
template <class Function>
void for_each_number(const Lines& lines, int64_t batch, int threads, Function function) {
  parallel_for(divide_up(lines.count, batch), threads, [&](int /*worker*/, int64_t task) {
    Gatherer gatherer(lines);
    const int64_t end = std::min((task + 1) * batch, lines.count);
    for (int64_t k = task * batch; k < end; ++k) function(gatherer, k);
  });
}

}  // namespace

void narrow_lines(const Lines& lines, const float* wide, const Outputs& outputs, int threads) {
  const LineJob job{lines, outputs, outputs.query.pass()};
  const Narrower narrower(outputs);
  for_each_number(lines, kTaskResults, threads, [&](Gatherer& gatherer, int64_t at) {
    if (!narrower.put_unless_tied(at, wide[at])) redo(job, gatherer, line_with_result(lines, at));
  });
}

void narrow_prefixes(const Lines& lines, const WidePrefixes& wide, const Outputs& outputs, int threads) {
  const Narrower narrower(outputs);
  const int64_t batch = std::max<int64_t>(kTaskResults / (lines.length + 1), 1);
  for_each_number(lines, batch, threads, [&](Gatherer& gatherer, int64_t number) {
    const Line line = lines.line(number);
    // Of the steps from the last offset up to `added`. So each element is added once, however many the ties.
    Totals totals = Totals::none();
    int64_t added = 0;
    auto offset = wide.offsets.begin();
    for (int64_t k = 0; k < lines.length; ++k) {
      if (k % kTaskResults == kTaskResults - 1) poll_stop();
      const int64_t at = (line.start.result * lines.length) + k;
      if (narrower.put_unless_tied(at, wide.sums[at])) continue;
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
