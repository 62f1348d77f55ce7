#include "pairs/outputs/bins.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "bins/edges.hpp"
#include "cpu/stop_pacer.hpp"
#include "onefold/error.hpp"
#include "pairs/outputs/search.hpp"
#include "pairs/outputs/shares.hpp"

namespace onefold::detail {
namespace {

struct ValueRange {
  double least = INFINITY;  // magnitude that is not 0
  double grain = INFINITY;  // a power of two that divides every value
  double low = INFINITY;
  double high = -INFINITY;

  explicit ValueRange(const std::vector<double>& values) {
    cpu::StopPacer pacer;
    for (const double value : values) {
      pacer.after();
      low = lesser(low, value);
      high = greater(high, value);
      if (value == 0) continue;
      const Decoded<double> decoded(value);
      least = lesser(least, std::abs(value));
      grain = lesser(grain, std::ldexp(1.0, decoded.exponent + __builtin_ctzll(decoded.magnitude)));
    }
  }

  double most() const { return greater(-low, high); }
};

// Rounding is monotonic, so the extremes of the values bound every term.
FixedPoint sum_for(const BinJob& bins) {
  if (bins.term == Term::none) return {};
  const ValueRange a(bins.values[0]);
  const ValueRange b(bins.values[1]);
  const bool product = bins.term == Term::product;
  const double widest = greater(a.high - b.low, b.high - a.low);
  const double greatest = product ? a.most() * b.most() : widest * widest;
  if (!is_finite(greatest)) {
    throw OverflowError(product ? "pairs: the product of the largest weights overflows float64"
                                : "pairs: the square of the values' range overflows float64");
  }
  const double grain = lesser(a.grain, b.grain);
  return FixedPoint::covering(product ? a.least * b.least : grain * grain, greatest,
                              product && lesser(a.low, b.low) < 0);
}

// The bins' sums. Their 32-bit words are held in 64 bits, so that those of several boxes and ranks
// add up.
struct ExactSums {
  FixedPoint format;
  std::vector<int64_t> words = {};

  double rounded(size_t at, Term term, int64_t count) const {
    std::vector<uint32_t> carried(format.words());
    int64_t carry = 0;
    for (size_t k = 0; k < carried.size(); ++k, carry >>= 32)
      carried[k] = static_cast<uint32_t>(carry += words[(at * carried.size()) + k]);
    ValueSum sum{};
    format.add_to(sum, carried.data());
    int64_t room[2];
    DigitArena arena{room};
    const uint64_t divisor = term == Term::product ? 1 : 2 * static_cast<uint64_t>(count);
    const Unrounded exact = ratio(Exact::of(sum, sum.used()), Exact::of(divisor, false, &arena));
    return bit_cast<double>(round_to(format_of(DType::float64), exact));
  }
};

// Labelled points are sorted into a tree for each label, so that kernels know nothing of labels.
class PairBinning {
 public:
  PairBinning(PairSearch& search, const BinJob& bins, const FixedPoint& sum)
      : search_(search), bins_(bins), edges_(search.put(bins.edges)) {
    sink_.find = bin_finder(bins.edges, edges_.get());
    sink_.term = bins.term;
    sink_.sum = sum;
    if (bins.term != Term::none) {
      for (int side = 0; side < 2; ++side) values_[side] = search.put(bins.values[side]);
      sink_.row_values = values_[0].get();
      sink_.column_values = values_[1].get();
    }
    table_ = search.filled<uint32_t>(static_cast<double>(sink_.words()), 0, "pairs: the histogram");
    sink_.tally.words = table_.get();
    if (bins.drops_coincident) zeros_ = search.put(std::vector<double>(2));
  }

  // Adds the frames that the search now has, which are the job's run number `run`, and `share` of all.
  void add_frames(int64_t run, double share, Binned& binned, ExactSums& sums) {
    choose_route();
    columns_ = trees(search_.columns(), 1);
    rows_ = search_.is_whole() ? columns_ : trees(search_.rows(), 0);
    PairHistogram& result = binned.histogram;
    const bool symmetric = search_.plan().one_input;
    for (size_t s = 0; s < rows_.size(); ++s) {
      for (size_t t = symmetric ? s : 0; t < columns_.size(); ++t) {
        const size_t histogram = (s * columns_.size()) + t;
        if (run + histogram > 0)
          search_.pair_backend().fill(table_.get(), 0, sink_.words() * sizeof(uint32_t));
        add_pairs(s, t, share);
        if (symmetric && s != t && !search_.is_whole()) add_pairs(t, s, share);
        const std::vector<uint32_t> table = search_.get(table_.get(), sink_.words());
        result.outside -= store(table, histogram, result, sums);
        if (symmetric && s != t) store(table, (t * columns_.size()) + s, result, sums);
        if (!bins_.drops_coincident) continue;
        const int64_t dropped = count_coincident(s, t);
        binned.coincident[(run * rows_.size() * columns_.size()) + histogram] = dropped;
        const int bin = bin_of_zero();
        (bin < 0 ? result.outside : result.counts[(histogram * sink_.find.bins) + bin]) -= dropped;
      }
    }
    rows_.clear();
    columns_.clear();
  }

 private:
  void choose_route() {
    const PairPlan& plan = search_.plan();
    const PairBackend::Traits traits = search_.pair_backend().traits();
    filter_ = bin_filter(sink_, plan.metric, plan.a.dimensions, search_.magnitude(), traits.filter_cells);
    route_.pairing = plan.order.upper && !search_.is_whole() ? Pairing::later_index : Pairing::all;
    // Sorting frames of one leaf would only double their memory.
    const bool several_leaves = greater(plan.a.count, plan.b.count) > kLeaf;
    route_.prune = several_leaves && search_.may_skip(greater(bins_.edges.back(), 0.0));
    // Small tiles narrow the filter's margin, but sorting would hide which leaves lie below the diagonal.
    route_.sorted = route_.prune || (several_leaves && filter_ && route_.pairing == Pairing::all);
    route_.sorted |= several_leaves && bins_.drops_coincident && search_.searchable();
    route_.tile_leaves = filter_ ? traits.filter_leaves : 1;
  }

  std::vector<HeldTree> trees(const ChosenRows& all, int side) const {
    if (!bins_.labels) return {search_.tree(all, route_.sorted)};
    std::vector<HeldTree> built;
    for (const std::vector<uint32_t>& labelled : (*bins_.labels)[side]) {
      const std::vector<uint32_t> chosen(std::ranges::lower_bound(labelled, all.first),
                                         std::ranges::lower_bound(labelled, all.first + all.count));
      built.push_back(
          chosen.empty()
              ? HeldTree{}
              : search_.tree({all.frames, 0, std::ssize(chosen), search_.put(chosen).get()}, route_.sorted));
    }
    return built;
  }

  void add_pairs(size_t s, size_t t, double share_of_frames) {
    const PointTree& rows = rows_[s].tree;
    const PointTree& columns = columns_[t].tree;
    if (rows.count == 0 || columns.count == 0) return;
    Route route = route_;
    if (search_.is_whole() && s == t) route.pairing = Pairing::later_position;
    const double share =
        share_of_frames * static_cast<double>(rows.count) * static_cast<double>(columns.count) /
        (static_cast<double>(search_.rows().count) * static_cast<double>(search_.columns().count));
    search_.run(search_.tasks(rows, columns, route), filter_ ? AnySink(*filter_) : AnySink(sink_),
                search_.progress().next(search_.is_whole() && s != t ? 2 * share : share));
  }

  // A pass of its own, to a radius of 0, so that the histogram's kernels need not look for them.
  int64_t count_coincident(size_t s, size_t t) const {
    const PointTree& rows = rows_[s].tree;
    const PointTree& columns = columns_[t].tree;
    if (rows.count == 0 || columns.count == 0) return 0;
    const auto count = search_.filled<uint32_t>(kCountWords, 0, "pairs: a count");
    const HistogramSink sink{bin_finder(std::array{0.0, 0.0}, zeros_.get()), {count.get()}};
    const Route route{.pairing = route_.pairing, .prune = route_.sorted, .sorted = route_.sorted};
    search_.run(search_.tasks(rows, columns, route), sink, search_.progress().next(0));
    return count_in(search_.get(count.get(), kCountWords).data());
  }

  int bin_of_zero() const {
    BinFinder on_host = sink_.find;
    on_host.edges = bins_.edges.data();
    return on_host(0);
  }

  static int64_t count_in(const uint32_t* words) { return (int64_t{words[1]} << 32) + words[0]; }

  // Returns the pairs counted.
  int64_t store(const std::vector<uint32_t>& table, size_t histogram, PairHistogram& result,
                ExactSums& sums) const {
    int64_t total = 0;
    cpu::StopPacer pacer;
    for (int64_t bin = 0; bin < sink_.find.bins; ++bin) {
      const uint32_t* words = &table[bin * sink_.bin_words()];
      const size_t at = (histogram * sink_.find.bins) + bin;
      total += count_in(words);
      result.counts[at] += count_in(words);
      for (int k = 0; k < sums.format.words(); ++k)
        sums.words[(at * sums.format.words()) + k] += words[kCountWords + k];
      pacer.after();
    }
    return total;
  }

  PairSearch& search_;
  const BinJob& bins_;
  std::shared_ptr<double> edges_;
  std::shared_ptr<double> zeros_;  // the edges of the bin of coincident points
  std::shared_ptr<double> values_[2];
  std::shared_ptr<uint32_t> table_;
  HistogramSink sink_{};
  std::optional<BinFilter> filter_;
  Route route_;
  std::vector<HeldTree> rows_;
  std::vector<HeldTree> columns_;
};

}  // namespace

BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PairPlan& plan, Stream stream) {
  check_edges("pairs", edges);
  BinJob bins{std::move(edges)};
  if (labels.first || labels.second) bins.labels = indices_by_label(labels, plan, stream);
  return bins;
}

Binned bin_pairs(const PlannedPairs& pairs, const BinJob& bins, const Context& context) {
  const FramePlan& framed = pairs.framed();
  Binned binned;
  PairHistogram& result = binned.histogram;
  result.edges = bins.edges;
  if (bins.labels) result.shape = {std::ssize((*bins.labels)[0]), std::ssize((*bins.labels)[1])};
  result.shape.push_back(std::ssize(bins.edges) - 1);
  const int64_t size = std::reduce(result.shape.begin(), result.shape.end(), int64_t{1}, std::multiplies{});
  ExactSums sums{framed.size() > 0 ? sum_for(bins) : FixedPoint{}};
  require_host_memory(static_cast<double>(size) * 8 * (bins.term == Term::none ? 1 : 2 + sums.format.words()),
                      "pairs: the histogram");
  sums.words.resize(size * sums.format.words());
  result.counts.resize(size);
  if (bins.term != Term::none) result.sums.resize(size, bins.term == Term::product ? 0 : quiet_nan<double>());
  if (bins.drops_coincident) {
    const int64_t counts = size / result.shape.back() * greater<int64_t>(std::ssize(framed.boxes), 1);
    require_host_memory(static_cast<double>(counts) * 8, "pairs: a count for each box and each two labels");
    binned.coincident.resize(counts);
  }
  const Ranks& ranks = ranks_of(context);
  const FramePlan own = own_rows(framed, ranks);
  result.outside = own.size();
  PairSearch::run(pairs.job(), own, {}, context, [&](PairSearch& search) {
    PairBinning binning(search, bins, sums.format);
    search.each_box(own, [&](int64_t run, double share) { binning.add_frames(run, share, binned, sums); });
  });
  for (const std::span<int64_t> words : {std::span(result.counts), std::span(sums.words),
                                         std::span(&result.outside, 1), std::span(binned.coincident)})
    ranks.combine(Ranks::Combine::add, words);
  cpu::StopPacer pacer;
  for (size_t at = 0; at < result.sums.size(); ++at) {
    pacer.after(sums.format.words());
    if (result.counts[at] > 0) result.sums[at] = sums.rounded(at, bins.term, result.counts[at]);
  }
  return binned;
}

}  // namespace onefold::detail
