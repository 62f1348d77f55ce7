// Merging the states of two element types. The sums are exact in any type, so only the extremes change.
#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "dispatch/view_summary.hpp"
#include "onefold/exact/any_element.hpp"
#include "onefold/exact/round.hpp"

namespace onefold::detail {
namespace {

// The bits of a significand, or of a magnitude.
int precision_of(DType type) {
  if (is_float(type)) return format_of(type).fraction_bits + 1;
  return type == DType::boolean ? 1 : (8 * size_of(type)) - (is_signed_integer(type) ? 1 : 0);
}

bool holds_all_of(DType wide, DType narrow) {
  if (precision_of(wide) < precision_of(narrow)) return false;
  if (is_float(narrow)) return is_float(wide) && format_of(wide).bias() >= format_of(narrow).bias();
  return !is_signed_integer(narrow) || is_signed_integer(wide) || is_float(wide);
}

// The smallest type that holds both, or else float64.
DType promoted(DType a, DType b) {
  using enum DType;
  for (const DType type :
       {boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, bfloat16, float32}) {
    if (holds_all_of(type, a) && holds_all_of(type, b)) return type;
  }
  return float64;
}

// Past 2^53 float64 holds only some integers, and a state does not know which ones it has seen.
void require_exact(DType from, uint64_t bits, DType to) {
  if (holds_all_of(to, from)) return;
  const bool negative = from == DType::int64 && static_cast<int64_t>(bits) < 0;
  const uint64_t magnitude = negative ? -bits : bits;
  if (magnitude <= uint64_t{1} << precision_of(to)) return;
  throw ArgumentError(join("Summary: the chunks have only ", name_of(to), " in common, which rounds ",
                           name_of(from), " elements as large as ", negative ? "-" : "", magnitude));
}

uint64_t converted(DType from, uint64_t bits, DType to) {
  require_exact(from, bits, to);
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

SummaryState as_type(SummaryState state, DType type) {
  if (state.type == type) return state;
  const DefaultFloatMode keeps_subnormals;
  for (const Search search : {kLeast, kGreatest}) {
    Best& best = state.totals.extremes.best[search];
    const int64_t flip = search == kLeast ? -1 : 0;
    if (best.found())
      best.score =
          rank_of_bits(type, converted(state.type, bits_of_rank(state.type, best.score ^ flip), type)) ^ flip;
  }
  state.type = type;
  return state;
}

}  // namespace

void merge_promoted(SummaryState& state, const SummaryState& other) {
  if (state.type == other.type) return state.merge(other);
  const DType type = promoted(state.type, other.type);
  SummaryState merged = as_type(state, type);
  merged.merge(as_type(other, type));
  state = merged;
}

}  // namespace onefold::detail
