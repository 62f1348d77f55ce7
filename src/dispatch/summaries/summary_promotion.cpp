// Merging the states of two element types. The sums are exact in any type, so only the extremes change.
#include <cmath>

#include "base/float_mode.hpp"
#include "base/promotion.hpp"
#include "base/text.hpp"
#include "dispatch/summaries/view_summary.hpp"
#include "onefold/exact/any_element.hpp"
#include "onefold/exact/round.hpp"

namespace onefold::detail {
namespace {

// Past 2^53 float64 holds only some integers, and a state does not know which ones it has seen.
void require_exact(DType from, uint64_t bits, DType to) {
  if (holds_all_of(to, from)) return;
  const bool negative = from == DType::int64 && static_cast<int64_t>(bits) < 0;
  const uint64_t magnitude = negative ? -bits : bits;
  if (magnitude <= uint64_t{1} << precision_of(to)) return;
  throw DTypeError(join("Summary: the chunks have only ", name_of(to), " in common, which rounds ",
                        name_of(from), " elements as large as ", negative ? "-" : "", magnitude));
}

SummaryState as_type(SummaryState state, DType type) {
  if (state.type == type) return state;
  for (const Search search : {kLeast, kGreatest}) {
    Best& best = state.totals.extremes.best[search];
    const int64_t flip = search == kLeast ? -1 : 0;
    if (best.found())
      best.score =
          rank_of_bits(type, promoted_bits(state.type, bits_of_rank(state.type, best.score ^ flip), type)) ^
          flip;
  }
  state.type = type;
  return state;
}

}  // namespace

uint64_t promoted_bits(DType from, uint64_t bits, DType to) {
  require_exact(from, bits, to);
  const DefaultFloatMode keeps_subnormals;
  if (!is_float(to)) return static_cast<uint64_t>(integer_of(from, bits));
  const auto [high, low] = value_of(from, bits);
  const double value = is_wide_integer(from) ? high + low : high;
  const FloatFormat format = format_of(to);
  const uint64_t sign = std::signbit(value) ? format.sign() : 0;
  if (value == 0) return sign;
  if (std::isinf(value)) return format.infinity() | sign;
  const Decoded<double> decoded(value);
  return round_to(format, unrounded(decoded.magnitude, decoded.exponent, decoded.negative));
}

void merge_promoted(SummaryState& state, const SummaryState& other) {
  if (state.type == other.type) return state.merge(other);
  const DType type = promoted(state.type, other.type);
  SummaryState merged = as_type(state, type);
  merged.merge(as_type(other, type));
  state = merged;
}

}  // namespace onefold::detail
