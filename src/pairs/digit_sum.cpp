#include "pairs/digit_sum.hpp"

namespace onefold::detail {
namespace {

bool write_total(const TermSums& job, int component, DigitSum total, const Ranks& ranks) {
  total.finite.carry();
  ranks.combine(Ranks::Combine::add, total.finite.digits);
  // Twice an Estimate's bound, for the roundings in adding those up.
  const double margin = 4.0 * ranks.count * bit_cast<double>(ranks.highest(bit_cast<int64_t>(total.lost)));
  if (!is_finite(margin)) return false;
  const auto bits_with = [&](double offset) {
    DigitSum moved = total;
    moved.add(offset);
    return moved.round(job.type, job.halves_totals ? 1 : 0);
  };
  const uint64_t bits = bits_with(margin);
  store_bits(size_of(job.type), job.targets[component].first, 0, bits);
  return bits == bits_with(-margin);
}

}  // namespace

bool write_totals(const TermSums& job, const Ranks& ranks, const std::function<DigitSum(int)>& total_of) {
  bool certain = true;
  for (int k = 0; k < job.terms.components; ++k) {
    if (job.targets[k].is_total()) certain &= write_total(job, k, total_of(k), ranks);
  }
  return certain;
}

}  // namespace onefold::detail
