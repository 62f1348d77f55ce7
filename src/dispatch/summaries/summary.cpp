#include "onefold/summary.hpp"

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "cpu/reduce/whole.hpp"
#include "cuda/backend.hpp"
#include "dispatch/arguments.hpp"
#include "reduce/moments.hpp"

namespace onefold::detail {
namespace {

int64_t checked_add(int64_t a, int64_t b) {
  if (b >= INT64_MAX - a) throw OverflowError("Summary: counts and positions must stay below 2^63 - 1");
  return a + b;
}

}  // namespace

void SummaryState::add(const Elements& chunk, std::optional<int64_t> position, int threads, Stream stream) {
  constexpr const char* kOperation = "Summary::add";
  check_elements(kOperation, chunk);
  const int64_t first = position.value_or(end);
  if (first < 0)
    throw ArgumentError(join(kOperation, ": the position is ", first, "; it cannot be negative"));
  const int64_t chunk_end = checked_add(first, chunk.count);
  checked_add(totals.count, chunk.count);
  totals.merge(chunk.on_device ? cuda::totals_of(kOperation, chunk, stream)
                               : cpu::reduce(chunk, Pass::everything, threads),
               first);
  positioned |= position.has_value();
  end = greater(end, chunk_end);
}

void SummaryState::merge(const SummaryState& other) {
  const int64_t offset = other.positioned ? 0 : end;
  const int64_t other_end = checked_add(offset, other.end);
  checked_add(totals.count, other.totals.count);
  totals.merge(other.totals, offset);
  positioned |= other.positioned;
  end = greater(end, other_end);
}

void SummaryState::result(Query query, const Options& options, void* result) const {
  put(with_options("Summary::result", query, type, options), Targets::in_struct(query, result));
}

void SummaryState::put(const Query& query, const Targets& targets) const {
  const DefaultFloatMode mode;
  Totals copy = totals;
  Faults faults;
  put_totals({query, type, targets, &faults}, 0, copy);
  if (faults.overflow.found())
    throw OverflowError(join("Summary::result: the sum does not fit in ", name_of(query.type_of(kSum, type)),
                             "; ask for a float64 result instead"));
}

}  // namespace onefold::detail
