#include "dispatch/pairs/bins.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "bins/edges.hpp"
#include "cpu/pairs/bins.hpp"
#include "cuda/pair_backend.hpp"
#include "dispatch/pairs/molecules.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"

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

// The bins' sums. Their 32-bit words are held in 64 bits, so that those of several boxes and ranks
// add up, and those of excluded pairs can be taken away.
struct ExactSums {
  FixedPoint format;
  int top = 0;  // every term is below 2^top
  std::vector<int64_t> words = {};

  double rounded(size_t at, Term term, int64_t count) const {
    ValueSum sum{};
    for (int k = 0; k < format.words(); ++k) {
      const int64_t word = words[(at * format.words()) + k];
      if (word != 0) sum.add(k < format.length ? word : -word, format.lowest + (32 * (k % format.length)));
    }
    int64_t room[2];
    DigitArena arena{room};
    const uint64_t divisor = term == Term::product ? 1 : 2 * static_cast<uint64_t>(count);
    const Unrounded exact = ratio(Exact::of(sum, sum.used()), Exact::of(divisor, false, &arena));
    return bit_cast<double>(round_to(format_of(DType::float64), exact));
  }
};

// Rounding is monotonic, so the extremes of the values bound every term.
ExactSums sums_for(const BinJob& bins, bool one_input) {
  if (bins.term == Term::none) return {};
  const ValueRange a(bins.values[0]);
  const ValueRange b = one_input ? a : ValueRange(bins.values[1]);
  const bool product = bins.term == Term::product;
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
  return {FixedPoint::covering(least, greatest, product && lesser(a.low, b.low) < 0),
          Decoded<double>(greatest).exponent + 53};
}

// The kernels know nothing of molecules or of images. So one pass counts each pair's nearest image, another
// takes away those within a molecule, and a third adds the other images.
enum class BinPass : uint8_t { nearest, excluded, images };

// What all the passes and threads add to.
struct BinTotals {
  Binned binned;
  ExactSums sums;
  bool per_frame;
  std::mutex mutex = {};
};

struct BinWork {
  const BinJob& bins;
  const Molecules& molecules;
  BinPass pass;
  BinTotals& totals;
};

// Labelled points are sorted into a tree for each label, so that kernels know nothing of labels.
class PairBinning {
 public:
  PairBinning(PairSearch& search, const BinWork& work, int threads)
      : search_(search), work_(work), bins_(work.bins), threads_(threads), edges_(search.put(bins_.edges)) {
    const BinJob& bins = work.bins;
    sink_.find = bin_finder(bins.edges, edges_.get());
    sink_.term = bins.term;
    sink_.sum = work.totals.sums.format;
    if (bins.term != Term::none) {
      for (int side = 0; side < 2 && search.on_gpu(); ++side)
        values_[side] = side == 1 && search.plan().one_input ? values_[0] : search.put(bins.values[side]);
      sink_.row_values = search.on_gpu() ? values_[0].get() : bins.values[0].data();
      sink_.column_values = search.on_gpu() ? values_[1].get() : bins.values[1].data();
    }
    if (bins.cone) axis_ = search.put(bins.cone->axis);
    if (bins.drops_coincident) zeros_ = search.put(std::vector<double>(2));
  }

  // Gives each of the search's frames its own metric, on a GPU. All have the formula of the search's.
  void set_boxes(std::span<const MetricPlan> metrics) {
    std::vector<MetricParameters<double>> boxes;
    std::vector<Space> spaces;
    boxes.reserve(metrics.size());
    spaces.reserve(metrics.size());
    for (const MetricPlan& metric : metrics) {
      boxes.push_back(metric.in_double);
      spaces.push_back(space_of(metric, search_.plan().a.dimensions, search_.magnitude()));
    }
    narrowest_ =
        std::ranges::min(metrics, {}, [](const MetricPlan& metric) { return metric.in_double.inner_square; });
    boxes_ = search_.put(boxes);
    spaces_ = search_.put(spaces);
    sink_.each_frame = {boxes_.get(), spaces_.get()};
  }

  // Adds the frames that the search now has, which are `share` of all. `runs` has the number of their run in
  // the job, or on a GPU that of each one's.
  void add_frames(std::span<const int64_t> runs, double share) {
    const size_t tables = work_.totals.per_frame ? runs.size() : 1;
    const int64_t words = sink_.words() * static_cast<int64_t>(tables);
    if (!table_) table_ = search_.filled<uint32_t>(static_cast<double>(words), 0, "pairs: the histogram");
    sink_.tally.words = table_.get();
    sink_.each_frame.has_table = tables > 1;
    choose_route();
    arrange_points();
    const bool symmetric = search_.plan().one_input;
    const bool drops = bins_.drops_coincident && work_.pass != BinPass::images;
    const size_t row_labels = bins_.labels ? (*bins_.labels)[0].size() : 1;
    const size_t labels = bins_.labels ? (*bins_.labels)[1].size() : 1;
    for (size_t s = 0; s < row_labels; ++s) {
      for (size_t t = symmetric ? s : 0; t < labels; ++t) {
        if (!std::exchange(is_clear_, false))
          search_.pair_backend().fill(table_.get(), 0, words * sizeof(uint32_t));
        add_pairs(s, t, sink_, share);
        if (symmetric && s != t && !search_.is_whole()) add_pairs(t, s, sink_, share);
        const std::vector<uint32_t> found = search_.get(table_.get(), words);
        const std::vector<uint32_t> zeros =
            drops ? count_coincident(s, t, runs.size()) : std::vector<uint32_t>();

        const std::lock_guard lock(work_.totals.mutex);
        auto& [result, coincident] = work_.totals.binned;
        const size_t histogram = (s * labels) + t;
        for (size_t n = 0; n < runs.size(); ++n) {
          const size_t first = work_.totals.per_frame ? runs[n] * row_labels * labels : 0;
          if (n < tables) {
            const int64_t counted = store(&found[n * sink_.words()], first + histogram);
            if (work_.pass != BinPass::images) result.outside -= counted;
            if (symmetric && s != t) store(&found[n * sink_.words()], first + (t * labels) + s);
          }
          if (!drops) continue;
          const int64_t dropped = sign() * count_in(&zeros[n * kCountWords]);
          coincident[(runs[n] * row_labels * labels) + histogram] += dropped;
          const int bin = bin_of_zero();
          (bin < 0 ? result.outside : result.counts[((first + histogram) * sink_.find.bins) + bin]) -=
              dropped;
        }
      }
    }
    rows_.clear();
    columns_.clear();
  }

 private:
  int64_t sign() const { return work_.pass == BinPass::excluded ? -1 : 1; }
  bool walks() const { return work_.pass == BinPass::images || bins_.cone; }

  void arrange_points() {
    const PairPlan& plan = search_.plan();
    if (work_.pass == BinPass::excluded) {
      in_order_[1] = search_.tree(search_.columns(), false);
      in_order_[0] = plan.one_input ? in_order_[1] : search_.tree(search_.rows(0, plan.a.count), false);
      return;
    }
    if (work_.pass == BinPass::images) lattice_.emplace(search_, bins_.edges.back());
    columns_ = trees(search_.columns(), 1);
    rows_ = search_.is_whole() ? columns_ : trees(search_.rows(), 0);
  }

  void choose_route() {
    const PairPlan& plan = search_.plan();
    const PairBackend::Traits traits = search_.pair_backend().traits();
    const std::optional<TermWindow> window =
        search_.on_gpu() && bins_.term != Term::none
            ? term_window(bins_.term, bins_.values[0], bins_.values[1], work_.totals.sums.top)
            : TermWindow{};
    filter_.reset();
    if (window && !walks()) {
      filter_ = bin_filter(sink_, narrowest_.value_or(plan.metric), plan.a.dimensions, search_.magnitude(),
                           traits.filter_cells / window->words);
    }
    if (filter_) filter_->window = *window;
    route_.pairing =
        (plan.order.upper || plan.one_input) && !search_.is_whole() ? Pairing::later_index : Pairing::all;
    // Sorting frames of one leaf would only double their memory.
    const bool several_leaves = greater(plan.a.count, plan.b.count) > kLeaf;
    route_.prune = several_leaves && search_.may_skip(greater(bins_.edges.back(), 0.0));
    // Small tiles narrow the filter's margin, but sorting would hide which leaves lie below the diagonal.
    route_.sorted = route_.prune || (several_leaves && filter_ && route_.pairing == Pairing::all);
    route_.sorted |= several_leaves && bins_.drops_coincident && search_.searchable();
    route_.tile_leaves = filter_ ? traits.filter_leaves : 1;
  }

  std::vector<HeldTree> trees(ChosenRows all, int side) const {
    all.spaces = spaces_.get();
    if (!bins_.labels) return {search_.tree(all, route_.sorted)};
    std::vector<HeldTree> built;
    for (const std::vector<uint32_t>& labelled : (*bins_.labels)[side]) {
      built.push_back(tree_of(all, labelled));
    }
    return built;
  }

  // Of the listed points that are among `all`.
  HeldTree tree_of(const ChosenRows& all, std::span<const uint32_t> listed) const {
    const std::vector<uint32_t> chosen(std::ranges::lower_bound(listed, all.first),
                                       std::ranges::lower_bound(listed, all.first + all.count));
    if (chosen.empty()) return {};
    return search_.tree({all.frames, 0, std::ssize(chosen), search_.put(chosen).get(), spaces_.get()},
                        route_.sorted);
  }

  // `sink` is the histogram's, or that of coincident points.
  void add_pairs(size_t s, size_t t, const HistogramSink& sink, double share_of_frames) {
    const bool one_tree = search_.is_whole() && s == t;
    if (work_.pass == BinPass::excluded) return add_molecules(s, t, sink, one_tree);
    const PointTree& rows = rows_[s].tree;
    const PointTree& columns = columns_[t].tree;
    const double share =
        share_of_frames * static_cast<double>(rows.count) * static_cast<double>(columns.count) /
        (static_cast<double>(search_.rows().count) * static_cast<double>(search_.columns().count));
    add_trees(rows, columns, one_tree, search_.plan().one_input && s == t, sink,
              search_.is_whole() && s != t ? 2 * share : share);
  }

  void add_trees(const PointTree& rows, const PointTree& columns, bool one_tree, bool has_own_images,
                 const HistogramSink& sink, double share) {
    if (rows.count == 0 || columns.count == 0) return;
    const bool of_bins = &sink == &sink_;
    Route route =
        of_bins ? route_ : Route{.pairing = route_.pairing, .prune = route_.sorted, .sorted = route_.sorted};
    if (one_tree) route.pairing = Pairing::later_position;
    const Share report = search_.progress().next(share);
    if (!walks()) {
      PairTasks tasks = search_.tasks(rows, columns, route);
      // A block of a GPU then keeps to one frame, and its warps end together only if each has several tasks.
      while (sink.each_frame.is_any() && tasks.part_level > 1 && tasks.count() < 128 * rows.frames)
        --tasks.part_level;
      return search_.run(tasks, filter_ && of_bins ? AnySink(*filter_) : AnySink(sink), report);
    }
    if (bins_.cone && search_.magnitude() > 0)
      cpu::most_square_within(search_.magnitude(), "the largest coordinate");
    const double range = greater(sink.find.high, 1e-140);  // it may be 0 or less
    NearPairs near =
        near_pairs(search_, rows, columns, route, range, cpu::most_square_within(range, "the last edge"));
    if (lattice_) lattice_->lend_to(near, has_own_images);
    near.skips_nearest = work_.pass == BinPass::images;
    if (bins_.cone) {
      near.axis = axis_.get();
      near.cone = bins_.cone->threshold;
    }
    if (search_.on_gpu()) return cuda::bin_near_pairs(near, sink, report, search_.stream());
    cpu::bin_near_pairs(near, sink, threads_, report);
  }

  // A large molecule gets trees of its own.
  void add_molecules(size_t s, size_t t, const HistogramSink& sink, bool one_tree) {
    const size_t most_singly = search_.on_gpu() ? 1 << 24 : 1024;
    const PairPlan& plan = search_.plan();
    std::vector<cpu::IndexBlock> small;
    for (auto [rows, columns] : work_.molecules.shared_by(s, t)) {
      if (rows.size() * columns.size() <= most_singly) {
        small.push_back(
            {{std::ranges::lower_bound(rows, plan.row_first), std::ranges::lower_bound(rows, plan.row_end)},
             columns});
        continue;
      }
      const HeldTree of_columns = tree_of(search_.columns(), columns);
      const HeldTree of_rows = one_tree ? of_columns : tree_of(search_.rows(), rows);
      add_trees(of_rows.tree, of_columns.tree, one_tree, false, sink, 0);
    }
    const Route route{.pairing = one_tree ? Pairing::later_index : route_.pairing};
    const PairTasks tasks = search_.tasks(in_order_[0].tree, in_order_[1].tree, route);
    if (!search_.on_gpu()) return cpu::bin_blocks(tasks, small, sink, threads_);
    if (small.empty()) return;
    std::vector<uint32_t> spans(2 * plan.a.count);
    std::vector<uint32_t> partners;
    for (const auto& [rows, columns] : small) {
      partners.insert(partners.end(), columns.begin(), columns.end());
      for (const size_t row : rows) {
        spans[2 * row] = partners.size() - columns.size();
        spans[(2 * row) + 1] = partners.size();
      }
    }
    cuda::bin_partners(tasks, {search_.put(spans).get(), search_.put(partners).get()}, sink,
                       search_.stream());
  }

  // A pass of its own, to a radius of 0, so that the histogram's kernels need not look for them.
  std::vector<uint32_t> count_coincident(size_t s, size_t t, size_t tables) {
    const auto words = static_cast<int64_t>(tables) * kCountWords;
    const auto counts = search_.filled<uint32_t>(static_cast<double>(words), 0, "pairs: a count");
    add_pairs(s, t,
              {.find = bin_finder(std::array{0.0, 0.0}, zeros_.get()),
               .tally = {counts.get()},
               .each_frame = {boxes_.get(), spaces_.get(), tables > 1}},
              0);
    return search_.get(counts.get(), words);
  }

  int bin_of_zero() const {
    BinFinder on_host = sink_.find;
    on_host.edges = bins_.edges.data();
    return on_host(0);
  }

  static int64_t count_in(const uint32_t* words) { return (int64_t{words[1]} << 32) + words[0]; }

  // Returns the pairs counted.
  int64_t store(const uint32_t* table, size_t histogram) const {
    ExactSums& sums = work_.totals.sums;
    int64_t total = 0;
    cpu::StopPacer pacer;
    for (int64_t bin = 0; bin < sink_.find.bins; ++bin) {
      const uint32_t* words = &table[bin * sink_.bin_words()];
      const size_t at = (histogram * sink_.find.bins) + bin;
      total += sign() * count_in(words);
      work_.totals.binned.histogram.counts[at] += sign() * count_in(words);
      for (int k = 0; k < sums.format.words(); ++k)
        sums.words[(at * sums.format.words()) + k] += sign() * words[kCountWords + k];
      pacer.after();
    }
    return total;
  }

  PairSearch& search_;
  const BinWork& work_;
  const BinJob& bins_;
  int threads_;
  bool is_clear_ = true;  // the table
  std::shared_ptr<double> edges_;
  std::shared_ptr<double> zeros_;  // the edges of the bin of coincident points
  std::shared_ptr<double> values_[2];
  std::shared_ptr<double> axis_;
  std::shared_ptr<MetricParameters<double>> boxes_;
  std::shared_ptr<Space> spaces_;
  std::optional<MetricPlan> narrowest_;  // of those
  std::shared_ptr<uint32_t> table_;
  HistogramSink sink_{};
  std::optional<BinFilter> filter_;
  Route route_;
  std::vector<HeldTree> rows_;
  std::vector<HeldTree> columns_;
  HeldTree in_order_[2];  // all the points, for small molecules
  std::optional<ImageLattice> lattice_;
};

// Small frames with boxes of their own are shared out whole, since one is too little work to share.
bool suits_one_thread_each(const FramePlan& framed, std::span<const BoxRun> runs, int threads) {
  const int64_t frames = std::ranges::max(runs, {}, &BoxRun::frames).frames;
  const int64_t points = frames * greater(framed.plan.a.count, framed.plan.b.count);
  return threads > 1 && runs.size() > 1 &&
         points <= (std::ssize(runs) >= 4 * int64_t{threads} ? 1 << 15 : 1 << 11);
}

// Frames that a GPU takes in one launch, though they have boxes or results of their own.
struct FrameBatch {
  BoxRun frames;  // with the first one's box
  std::vector<int64_t> runs = {};
  std::vector<MetricPlan> metrics = {};  // none in open space
};

// Calls `add(batch)` for batches of at most `most` frames whose boxes have one formula.
template <class Add>
void each_batch(const PairPlan& plan, std::span<const BoxRun> runs, int64_t most, Add add) {
  FrameBatch batch{};
  for (int64_t number = 0; number < std::ssize(runs); ++number) {
    const BoxRun& run = runs[number];
    const MetricPlan metric =
        run.box == nullptr ? plan.metric
                           : plan_metric(metric::periodic(*run.box), plan.a.dimensions, plan.metric.single);
    for (int64_t frame = run.first; frame < run.first + run.frames; ++frame) {
      if (batch.frames.frames == most ||
          (!batch.metrics.empty() && batch.metrics[0].formula != metric.formula))
        add(std::exchange(batch, {}));
      if (batch.frames.frames++ == 0) batch.frames = {run.box, frame, 1};
      batch.runs.push_back(number);
      if (run.box == nullptr) continue;
      batch.metrics.reserve(lesser(most, runs.back().first + runs.back().frames));
      batch.metrics.push_back(metric);
    }
  }
  add(batch);
}

// Enough to fill a GPU many times over, in a few hundred megabytes.
int64_t most_in_batch(const PairPlan& plan, const BinWork& work) {
  const int64_t coordinates =
      (greater(plan.a.count, plan.b.count) + kLeaf) * greater(plan.a.dimensions, kAxes);
  const int64_t words = work.totals.per_frame
                            ? std::ssize(work.bins.edges) * (kCountWords + work.totals.sums.format.words())
                            : 1;
  return std::clamp<int64_t>(lesser((3 << 21) / coordinates, (1 << 24) / words), 1, 1 << 13);
}

void run_pass(const PlannedPairs& pairs, const FramePlan& own, const BinWork& work, bool reports,
              const Context& context) {
  const PairJob quiet{pairs.job().a, pairs.job().b, pairs.job().function, pairs.job().result};
  PairSearch::run(reports ? pairs.job() : quiet, own, {}, context, [&](PairSearch& search) {
    const std::vector<BoxRun> runs = runs_of(own, work.totals.per_frame);
    const int threads = cpu::thread_count(context.threads);
    const bool shares_frames = !search.on_gpu() && suits_one_thread_each(own, runs, threads);
    const bool batches = search.on_gpu() && runs.size() > 1 && work.pass != BinPass::images;
    if (!shares_frames && !batches && !work.totals.per_frame) {
      PairBinning binning(search, work, threads);
      return search.each_box(own, [&](int64_t run, double share) { binning.add_frames({&run, 1}, share); });
    }
    Context inner = context;
    inner.device = choose_device(own.plan, context);
    inner.threads = shares_frames ? 1 : threads;
    // The search has brought the points to where the work runs, but it may also have embedded them.
    const PairPlan& plan =
        std::get<Metric>(quiet.function).kind == MetricKind::euclidean ? search.plan() : own.plan;
    const auto with_frames = [&](const BoxRun& frames, const PairJob& job, const auto& add) {
      const FramePlan some = some_frames(plan, own.strides, frames);
      PairSearch::run(job, some, {}, inner, [&](PairSearch& part) {
        part.each_box(some, [&](int64_t, double) { add(PairBinning(part, work, inner.threads)); });
      });
    };
    if (batches) {
      return each_batch(plan, runs, most_in_batch(plan, work), [&](const FrameBatch& batch) {
        const Share report = search.progress().next(static_cast<double>(batch.frames.frames) / own.frames);
        PairJob job = quiet;
        job.progress = [&](int64_t done, int64_t total) { report(static_cast<double>(done) / total); };
        with_frames(batch.frames, job, [&](PairBinning&& binning) {
          if (batch.metrics.size() > 1) binning.set_boxes(batch.metrics);
          binning.add_frames(batch.runs, 1);
        });
      });
    }
    const auto add_run = [&](int64_t run) {
      with_frames(runs[run], quiet, [&](PairBinning&& binning) { binning.add_frames({&run, 1}, 1); });
    };
    const int64_t least = shares_frames ? threads : 1;
    in_steps(std::ssize(runs), {least, least}, search.progress().next(1), [&](TaskRange range) {
      cpu::parallel_for(range.end - range.first, shares_frames ? threads : 1,
                        [&](int, int64_t k) { add_run(range.first + k); });
    });
  });
}

}  // namespace

BinJob bin_job(std::vector<double> edges, const PerPoint& labels, const PlannedPairs& pairs, Stream stream) {
  const PairPlan& plan = pairs.framed().plan;
  check_edges("pairs", edges);
  BinJob bins{std::move(edges)};
  if (labels.first || labels.second) bins.labels = indices_by_label(labels, plan, stream);
  bins.molecules = molecules_of(pairs.job().exclude, plan, stream);
  return bins;
}

Binned bin_pairs(const PlannedPairs& pairs, const BinJob& bins, const Context& context) {
  const FramePlan& framed = pairs.framed();
  const bool has_images = reaches_images(pairs, bins.edges.back());
  // The walk does not rescale its squares.
  for (const double edge : bins.edges) {
    if ((has_images || bins.cone) && edge > 0) cpu::most_square_within(edge, "an edge or a radius");
  }
  if (has_images && bins.edges.back() == INFINITY)
    throw ArgumentError("pairs: all images within an infinite distance are too many");
  const bool has_terms =
      framed.size() > 0 || (has_images && framed.plan.a.count > 0 && framed.plan.one_input);
  BinTotals totals{
      {}, has_terms ? sums_for(bins, framed.plan.one_input) : ExactSums{}, pairs.job().per_frame};
  Binned& binned = totals.binned;
  ExactSums& sums = totals.sums;
  PairHistogram& result = binned.histogram;
  result.edges = bins.edges;
  if (bins.labels) result.shape = {std::ssize((*bins.labels)[0]), std::ssize((*bins.labels)[1])};
  const int64_t histograms = bins.labels ? result.shape[0] * result.shape[1] : 1;
  if (totals.per_frame) result.shape.insert(result.shape.begin(), framed.frames);
  result.shape.push_back(std::ssize(bins.edges) - 1);
  const double cells =
      std::accumulate(result.shape.begin(), result.shape.end(), 1.0, std::multiplies<double>{});
  require_host_memory(cells * 8 * (bins.term == Term::none ? 1 : 2 + sums.format.words()),
                      "pairs: the histogram");
  const auto size = static_cast<int64_t>(cells);
  sums.words.resize(size * sums.format.words());
  result.counts.resize(size);
  if (bins.term != Term::none) result.sums.resize(size, bins.term == Term::product ? 0 : quiet_nan<double>());
  if (bins.drops_coincident) {
    const int64_t counts = histograms * std::ssize(runs_of(framed, totals.per_frame));
    require_host_memory(static_cast<double>(counts) * 8, "pairs: a count for each box and each two labels");
    binned.coincident.resize(counts);
  }
  const Ranks& ranks = ranks_of(context);
  const FramePlan own = own_rows(framed, ranks);
  result.outside = own.size();
  const Molecules molecules(bins);
  if (has_images) {
    run_pass(pairs, own_rows(with_own_images(framed), ranks), {bins, molecules, BinPass::images, totals},
             true, context);
  }
  run_pass(pairs, own, {bins, molecules, BinPass::nearest, totals}, !has_images, context);
  if (!bins.molecules[0].empty())
    run_pass(pairs, own, {bins, molecules, BinPass::excluded, totals}, false, context);
  for (const std::span<int64_t> words : {std::span(result.counts), std::span(sums.words),
                                         std::span(&result.outside, 1), std::span(binned.coincident)})
    ranks.combine(Ranks::Combine::add, words);
  cpu::StopPacer pacer;
  for (size_t at = 0; at < result.sums.size(); ++at) {
    pacer.after(sums.format.words());
    if (result.counts[at] > 0) result.sums[at] = sums.rounded(at, bins.term, result.counts[at]);
  }
  return std::move(binned);
}

}  // namespace onefold::detail
