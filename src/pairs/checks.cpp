#include "pairs/checks.hpp"

#include "base/text.hpp"
#include "onefold/int128.hpp"
#include "pairs/embedding.hpp"

namespace onefold::detail {
namespace {

constexpr int64_t kBetweenPolls = 1 << 18;  // elements

struct Range {
  int128 least;
  int128 greatest;
};

Range range_of(DType type) {
  const int bits = bits_in(type);
  const int128 least = is_signed_integer(type) ? -(int128{1} << (bits - 1)) : 0;
  return {least, least + (int128{1} << bits) - 1};
}

int128 integer_at(const Rows& rows, int64_t row, int coordinate = 0) {
  const auto value = element_as<int64_t>(rows, row, coordinate);
  return rows.type == DType::uint64 ? int128{static_cast<uint64_t>(value)} : value;
}

std::string text_of(int128 value) { return Int128::from_native(value).to_string(); }

bool fits(Op op, int128 a, int128 b, Range range) {
  int128 result = 0;
  switch (op) {
    case Op::add: result = a + b; break;
    case Op::subtract: result = a - b; break;
    case Op::absdiff: result = a < b ? b - a : a - b; break;
    case Op::min: result = lesser(a, b); break;
    case Op::max: result = greater(a, b); break;
    default: {
      // Only two uint64 can pass 2^127, and no type holds that.
      const auto product = static_cast<int128>(static_cast<uint128>(a) * static_cast<uint128>(b));
      result = a > 0 && b > 0 && product < 0 ? range.greatest + 1 : product;
    }
  }
  return result >= range.least && result <= range.greatest;
}

// Every operation is at its extremes at the corners of its arguments' ranges.
bool corners_fit(const PairPlan& plan, Range of_a, Range of_b) {
  for (const int128 a : {of_a.least, of_a.greatest}) {
    for (const int128 b : {of_b.least, of_b.greatest}) {
      if (!fits(*plan.op, a, b, range_of(plan.result))) return false;
    }
  }
  return true;
}

bool may_round(const PairPlan& plan, const Rows& rows) {
  return plan.functor == nullptr && plan.work_type() == DType::float64 && !is_float(rows.type) &&
         size_of(rows.type) == 8 && !needs_embedding(plan.metric);
}

bool has_angles(const PairPlan& plan) { return plan.metric.preparation == Preparation::unit_vectors; }

// Along a row every operation is at its extremes where b is, so only those two pairs are tried. Going up
// from the last row, each has the columns of the one below and perhaps one more.
void check_overflow(const PairPlan& plan, void (*poll)()) {
  int64_t seen = plan.b.count;
  int64_t extremes[2] = {seen - 1, seen - 1};
  for (int64_t i = plan.row_end - 1; i >= plan.row_first; --i) {
    if ((i + 1) % kBetweenPolls == 0) poll();
    while (seen > plan.order.first_column(i)) {
      if (seen % kBetweenPolls == 0) poll();
      const int128 value = integer_at(plan.b, --seen);
      if (value < integer_at(plan.b, extremes[0])) extremes[0] = seen;
      if (value > integer_at(plan.b, extremes[1])) extremes[1] = seen;
    }
    if (seen == plan.b.count) continue;
    for (const int64_t j : extremes) {
      const int128 a = integer_at(plan.a, i);
      const int128 b = integer_at(plan.b, j);
      if (fits(*plan.op, a, b, range_of(plan.result))) continue;
      throw OverflowError(join("pairs: ", name_of(*plan.op), " of ", text_of(a), " and ", text_of(b),
                               ", the pair (", i, ", ", j, "), overflows ", name_of(plan.result),
                               "; ask for a wider result type"));
    }
  }
}

void check_exact_in_float64(const Rows& rows, std::string_view name, void (*poll)()) {
  for (int64_t row = 0, seen = 0; row < rows.count; ++row) {
    for (int k = 0; k < rows.dimensions; ++k) {
      if (++seen % kBetweenPolls == 0) poll();
      const int128 value = integer_at(rows, row, k);
      const auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
      if (magnitude >> 53 == 0 || leading_zeros(magnitude) + __builtin_ctzll(magnitude) >= 11) continue;
      throw ArgumentError(join("pairs: row ", row, " of ", name, " has ", text_of(value),
                               ", which float64 cannot hold; subtract an offset first"));
    }
  }
}

}  // namespace

bool may_overflow(const PairPlan& plan) {
  return plan.op && !is_float(plan.result) &&
         !corners_fit(plan, range_of(plan.a.type), range_of(plan.b.type));
}

bool may_overflow(const PairPlan& plan, const Extremes& a, const Extremes& b) {
  const auto range = [](DType type, const Extremes& found) {
    const int128 offset = type == DType::uint64 ? -int128{INT64_MIN} : 0;
    return Range{~found.best[kLeast].score + offset, found.best[kGreatest].score + offset};
  };
  return !corners_fit(plan, range(plan.a.type, a), range(plan.b.type, b));
}

bool needs_data_checks(const PairPlan& plan) {
  return may_overflow(plan) || may_round(plan, plan.a) || may_round(plan, plan.b) || has_angles(plan);
}

void check_data(const PairPlan& plan, void (*poll)()) {
  if (may_overflow(plan)) check_overflow(plan, poll);
  const auto check = [&](const Rows& rows, std::string_view name) {
    if (may_round(plan, rows)) check_exact_in_float64(rows, name, poll);
    if (has_angles(plan)) check_radians(rows, name, poll);
  };
  check(plan.a, plan.input_name(0));
  if (!plan.one_input) check(plan.b, plan.input_name(1));
}

}  // namespace onefold::detail
