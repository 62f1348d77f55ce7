// Runs a reduction's finish on a tile's sums, with a line in each lane.
#include "cpu/reduce/tiles.hpp"
#include "cpu/simd/lanes.hpp"
#include "cpu/simd/reduce/sum_writer.hpp"

namespace onefold::cpu {
namespace {

using L = SimdLanes<double>;
using Doubles = Vector<double>;
using Mask = Vector<int64_t>;

constexpr int kSide = kLanes<double>;

template <class Op>
constexpr bool kIsSumOrMean = std::is_same_v<typename Op::Terms, Sum::Terms>;

// Returns doubles that convert to the results. Clears the lanes of `certain` that are in doubt.
template <class Op>
ONEFOLD_INLINE Doubles finished(const Query& query, Doubles counts, const Estimated<Doubles>* sums,
                                Mask& certain) {
  if constexpr (kIsSumOrMean<Op>) {
    // As PlainOutput.
    const Mask is_plain =
        (absolute(sums->low) + sums->lost == 0) & (counts > 0) & (counts < double{PlainOutput::kMostCount});
    if (!any_lane(~is_plain)) return Op::kStatistic == kMean ? sums->high / counts : sums->high;
  }
  const auto [value, undefined] = as_quotient(finish_of<Op>(given_estimates(counts, query.ddof), sums));
  if constexpr (kRounds<Op>) {
    Mask rounds = ~Mask{};
    const Doubles result = rounded_lanes(query.rounded_type, value, rounds);
    certain &= rounds | undefined;
    return undefined ? L::all(quiet_nan<double>()) : result;
  } else {
    certain &= value.lost == 0;
    return value.high + value.low;
  }
}

// Whether line k's result is element k.
ONEFOLD_INLINE bool is_in_order(const LoopNest& kept) {
  int64_t expected = 1;
  for (int k = 0; k < kept.depth; expected *= kept.loops[k++].length) {
    if (kept.loops[k].stride.result != expected) return false;
  }
  return true;
}

template <class Op>
__attribute__((flatten)) int put_lines(const LineJob& job, int64_t first, int count, TileSums sums,
                                       int* doubtful) {
  constexpr int kTerms = Op::Terms::kCount;
  const Lines& lines = job.lines;
  const Query query = job.outputs.query;
  void* const target = job.outputs.targets.of[Op::kStatistic];
  const bool is_double = query.rounded_type == DType::float64;
  const bool is_integer = Op::kStatistic == kSum && query.integer_sum;
  const bool in_order = is_in_order(lines.kept);
  const bool has_counts = has_gaps(job) || lines.bounds != nullptr;
  const Doubles length = L::all(static_cast<double>(lines.length));
  const Mask fits = Mask{} - (fits_estimates(lines.length, query.ddof) ? 1 : 0);
  const LoopNest::Loop fastest = lines.kept.loops[0];
  int64_t at = 0;
  int64_t neighbours = 0;  // that are still to follow `at` in the fastest loop
  int doubts = 0;
  for (int line = 0; line < count; line += kSide) {
    const auto field = [&](int number) { return load_doubles(sums.field(number) + line); };
    Estimated<Doubles> terms[kTerms];
    Mask certain = fits;
    for (int k = 0; k < kTerms; ++k) {
      terms[k] = {field(3 * k), field((3 * k) + 1), field((3 * k) + 2)};
      certain &= is_in_range(terms[k]);
    }
    const Doubles counts = has_counts ? field(3 * kTerms) : length;
    if (is_integer) {
      if (in_order && !query.wide_sum && line + kSide <= count &&
          !any_lane((terms->low != 0) | (absolute(terms->high) >= 0x1p63))) {
        store(static_cast<int64_t*>(target) + first + line, __builtin_convertvector(terms->high, Mask));
        neighbours = 0;
        continue;
      }
      certain = Mask{};  // which leaves them to the SumWriter
    }
    const Doubles results = is_integer ? Doubles{} : finished<Op>(query, counts, +terms, certain);
    if (kRounds<Op> && in_order && line + kSide <= count && !any_lane(~certain)) {
      prefetch_ahead<1>(static_cast<char*>(target) + ((first + line) * (is_double ? 8 : 4)));
      is_double ? store(static_cast<double*>(target) + first + line, results)
                : store(static_cast<float*>(target) + first + line,
                        __builtin_convertvector(results, Vector<float, kSide>));
      neighbours = 0;
      continue;
    }
    const int used = lesser(kSide, count - line);
#pragma GCC unroll 1
    for (int lane = 0; lane < used; ++lane) {
      const int64_t number = first + line + lane;
      if (neighbours-- > 0) {
        at += fastest.stride.result;
      } else {
        at = lines.line(number).start.result;
        neighbours = fastest.length - 1 - (number % fastest.length);
      }
      if (certain[lane] == 0) {
        const Estimate sum{terms->high[lane], terms->low[lane], terms->lost[lane]};
        if (!kIsSumOrMean<Op> || !SumWriter(job).put(at, static_cast<int64_t>(counts[lane]), sum))
          doubtful[doubts++] = line + lane;
      } else if constexpr (!kRounds<Op>) {
        Slot<Op>{job.outputs, at}.put_integer(static_cast<int64_t>(results[lane]));
      } else if (is_double) {
        static_cast<double*>(target)[at] = results[lane];
      } else {
        static_cast<float*>(target)[at] = static_cast<float>(results[lane]);
      }
    }
  }
  return doubts;
}

}  // namespace

template <>
int put_tile<kThisIsa>(const LineJob& job, int64_t first, int count, TileSums sums, int* doubtful) {
  decltype(&put_lines<Sum>) put = nullptr;
  visit_wanted(job.outputs.query, [&]<class Op>(Op /*op*/) { put = put_lines<Op>; }, Reductions{});
  return put(job, first, count, sums, doubtful);
}

}  // namespace onefold::cpu
