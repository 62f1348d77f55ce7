#include "dispatch/pairs/bin_totals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "onefold/error.hpp"
#include "pairs/bin_filter.hpp"

namespace onefold::detail {
namespace {

struct ValueRange {
  double least = INFINITY;  // magnitude that is not 0
  double grain = INFINITY;  // a power of two that divides every value
  double low = INFINITY;
  double high = -INFINITY;

  explicit ValueRange(const std::vector<double>& values) {
    cpu::StopPacer pacer;
    int last_bit = INT32_MAX;
    for (const double value : values) {
      pacer.after();
      low = lesser(low, value);
      high = greater(high, value);
      if (value == 0) continue;
      const Decoded<double> decoded(value);
      least = lesser(least, std::abs(value));
      last_bit = lesser(last_bit, decoded.exponent + __builtin_ctzll(decoded.magnitude));
    }
    grain = std::ldexp(1.0, last_bit);
  }

  double most() const { return greater(-low, high); }
};

int64_t sign_of(BinPass pass) { return pass == BinPass::excluded ? -1 : 1; }

int64_t count_in(const uint32_t* words) { return (int64_t{words[1]} << 32) + words[0]; }

double rounded_ratio(ValueSum& sum, uint64_t divisor) {
  int64_t room[2];
  DigitArena arena{room};
  const Unrounded exact = ratio(Exact::of(sum, sum.used()), Exact::of(divisor, false, &arena));
  return bit_cast<double>(round_to(format_of(DType::float64), exact));
}

}  // namespace

BinTotals::BinTotals(const PlannedPairs& pairs, const BinJob& bins, bool has_terms, int64_t own_pairs)
    : bins_(bins),
      one_input_(pairs.framed().plan.one_input),
      per_frame_(pairs.job().per_frame),
      bin_of_zero_(bins.drops_coincident ? bin_finder(bins.edges, bins.edges.data())(0) : -1) {
  if (has_terms && bins.term != Term::none) choose_format();
  PairHistogram& result = binned_.histogram;
  result.edges = bins.edges;
  result.outside = own_pairs;
  if (bins.labels) result.shape = {std::ssize((*bins.labels)[0]), std::ssize((*bins.labels)[1])};
  if (per_frame_) result.shape.insert(result.shape.begin(), pairs.framed().frames);
  result.shape.push_back(std::ssize(bins.edges) - 1);
  const double cells =
      std::accumulate(result.shape.begin(), result.shape.end(), 1.0, std::multiplies<double>{});
  require_host_memory(cells * 8 * (bins.term == Term::none ? 1 : 2 + format_.words()),
                      "pairs: the histogram");
  const auto size = static_cast<int64_t>(cells);
  words_.resize(size * format_.words());
  result.counts.resize(size);
  if (bins.term != Term::none) result.sums.resize(size, bins.term == Term::product ? 0 : quiet_nan<double>());
  if (!bins.drops_coincident) return;
  const size_t counts = number_of({std::ssize(runs_of(pairs.framed(), per_frame_)), {0, 0}});
  require_host_memory(static_cast<double>(counts) * 8, "pairs: a count for each box and each two labels");
  binned_.coincident.resize(counts);
}

// Rounding is monotonic, so the extremes of the values bound every term.
void BinTotals::choose_format() {
  const ValueRange a(bins_.values[0]);
  const ValueRange b = one_input_ ? a : ValueRange(bins_.values[1]);
  const bool product = bins_.term == Term::product;
  const double widest = greater(a.high - b.low, b.high - a.low);
  const double greatest = product ? a.most() * b.most() : widest * widest;
  if (!is_finite(greatest)) {
    throw OverflowError(product ? "pairs: the product of the largest weights overflows float64"
                                : "pairs: the square of the values' range overflows float64");
  }
  const double grain = lesser(a.grain, b.grain);
  // The format also reaches down to the last bit of any TermWindow.
  const double least =
      lesser(product ? a.least * b.least : grain * grain, std::ldexp(greatest, 52 - TermWindow::kMostBits));
  format_ = FixedPoint::covering(least, greatest, product && lesser(a.low, b.low) < 0);
  top_ = Decoded<double>(greatest).exponent + 53;
}

size_t BinTotals::number_of(Key key) const {
  return (((key.run * bins_.label_count(0)) + key.labels[0]) * bins_.label_count(1)) + key.labels[1];
}

size_t BinTotals::first_bin_of(Key key) const {
  if (!per_frame_) key.run = 0;
  return number_of(key) * (bins_.edges.size() - 1);
}

// Returns the pairs counted.
int64_t BinTotals::add_to(Key key, const uint32_t* table, int64_t sign) {
  const int words = format_.words();
  const size_t first = first_bin_of(key);
  int64_t total = 0;
  cpu::StopPacer pacer;
  for (size_t at = first; at < first + bins_.edges.size() - 1; ++at, table += kCountWords + words) {
    total += sign * count_in(table);
    binned_.histogram.counts[at] += sign * count_in(table);
    for (int k = 0; k < words; ++k) words_[(at * words) + k] += sign * table[kCountWords + k];
    pacer.after();
  }
  return total;
}

void BinTotals::add(BinPass pass, Key key, const uint32_t* table) {
  const std::lock_guard lock(mutex_);
  const int64_t counted = add_to(key, table, sign_of(pass));
  if (pass != BinPass::images) binned_.histogram.outside -= counted;
  const auto [s, t] = key.labels;
  if (one_input_ && s != t) add_to({key.run, {t, s}}, table, sign_of(pass));
}

void BinTotals::drop_coincident(BinPass pass, Key key, const uint32_t* count) {
  const std::lock_guard lock(mutex_);
  const int64_t dropped = sign_of(pass) * count_in(count);
  binned_.coincident[number_of(key)] += dropped;
  PairHistogram& result = binned_.histogram;
  (bin_of_zero_ < 0 ? result.outside : result.counts[first_bin_of(key) + bin_of_zero_]) -= dropped;
}

Binned BinTotals::finish(const Ranks& ranks) && {
  PairHistogram& result = binned_.histogram;
  for (const std::span<int64_t> words : {std::span(result.counts), std::span(words_),
                                         std::span(&result.outside, 1), std::span(binned_.coincident)})
    ranks.combine(Ranks::Combine::add, words);
  cpu::StopPacer pacer;
  for (size_t at = 0; at < result.sums.size(); ++at) {
    pacer.after(format_.words());
    if (result.counts[at] == 0) continue;
    ValueSum sum{};
    format_.add_to(sum, &words_[at * format_.words()]);
    result.sums[at] =
        rounded_ratio(sum, bins_.term == Term::product ? 1 : 2 * static_cast<uint64_t>(result.counts[at]));
  }
  return std::move(binned_);
}

}  // namespace onefold::detail
