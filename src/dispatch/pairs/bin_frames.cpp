#include "dispatch/pairs/bin_frames.hpp"

#include <algorithm>

#include "cpu/pairs/bins.hpp"
#include "cuda/pair_backend.hpp"
#include "dispatch/pairs/near.hpp"
#include "pairs/box.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

// Labelled points are sorted into a tree for each label, so that kernels know nothing of labels.
class FrameBinning {
 public:
  FrameBinning(const PlacedBins& work, const PairSearch& search, std::span<const int64_t> runs,
               ProgressMeter& progress)
      : work_(work),
        bins_(work.bins),
        search_(search),
        runs_(runs),
        progress_(progress),
        sink_(work.sink),
        narrowest_(search.plan().metric) {}

  void run(double share) {
    const size_t tables = work_.totals.per_frame() ? runs_.size() : 1;
    const int64_t words = sink_.words() * static_cast<int64_t>(tables);
    const auto table =
        search_.pair_backend().allocate(4.0 * static_cast<double>(words), "pairs: the histogram");
    sink_.tally.words = static_cast<uint32_t*>(table.get());
    if (work_.runs[runs_.front()].box != work_.runs[runs_.back()].box) place_boxes();
    sink_.each_frame = {boxes_.get(), spaces_.get(), tables > 1};
    choose_route();
    arrange_points();

    const bool symmetric = search_.plan().one_input;
    for (size_t s = 0; s < bins_.label_count(0); ++s) {
      for (size_t t = symmetric ? s : 0; t < bins_.label_count(1); ++t) {
        search_.pair_backend().fill(table.get(), 0, 4 * words);
        add_pairs(s, t, sink_, share);
        if (symmetric && s != t && !search_.is_whole()) add_pairs(t, s, sink_, share);
        const std::vector<uint32_t> found = search_.get(sink_.tally.words, words);
        for (size_t n = 0; n < tables; ++n)
          work_.totals.add(work_.pass, {runs_[n], {s, t}}, &found[n * sink_.words()]);
        if (bins_.drops_coincident && work_.pass != BinPass::images) drop_coincident(s, t);
      }
    }
  }

 private:
  bool needs_displacements() const { return work_.pass == BinPass::images || bins_.cone; }

  // Gives each frame its own, on a GPU. A small frame's pairs take it less than a microsecond, so this loop
  // allocates nothing.
  void place_boxes() {
    const int dimensions = search_.plan().a.dimensions;
    const MetricParameters<double> open = plan_metric(metric::euclidean, dimensions, false).in_double;
    MetricPlan metric = narrowest_;
    std::vector<MetricParameters<double>> boxes;
    std::vector<Space> spaces;
    boxes.reserve(runs_.size());
    spaces.reserve(runs_.size());
    for (const int64_t run : runs_) {
      metric.in_double = open;
      set_box(*work_.runs[run].box, metric.in_double);
      boxes.push_back(metric.in_double);
      spaces.push_back(space_of(metric, dimensions, search_.magnitude()));
      if (metric.in_double.inner_square < narrowest_.in_double.inner_square) narrowest_ = metric;
    }
    boxes_ = search_.put(boxes);
    spaces_ = search_.put(spaces);
  }

  void choose_route() {
    const PairPlan& plan = search_.plan();
    const PairBackend::Traits traits = search_.pair_backend().traits();
    if (work_.window && !needs_displacements()) {
      filter_ = bin_filter(sink_, narrowest_, plan.a.dimensions, search_.magnitude(),
                           traits.filter_cells / work_.window->words);
    }
    if (filter_) {
      filter_->window = *work_.window;
      filter_->top = work_.totals.top();
    }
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
    const Share report = progress_.next(share);
    if (!needs_displacements()) {
      PairTasks tasks = search_.tasks(rows, columns, route);
      // A block of a GPU then keeps to one frame, and its warps end together only if each has several tasks.
      while (sink.each_frame.is_any() && tasks.part_level > 1 && tasks.count() < 128 * rows.frames)
        --tasks.part_level;
      return search_.run(tasks, filter_ && of_bins ? AnySink(*filter_) : AnySink(sink), report);
    }
    if (bins_.cone && search_.magnitude() > 0)
      most_square_within(search_.magnitude(), "the largest coordinate");
    const double range = greater(sink.find.high, 1e-140);  // it may be 0 or less
    NearPairs near =
        near_pairs(search_, rows, columns, route, range, most_square_within(range, "the last edge"));
    if (lattice_) lattice_->lend_to(near, has_own_images);
    near.skips_nearest = work_.pass == BinPass::images;
    if (bins_.cone) {
      near.axis = work_.axis.get();
      near.cone = bins_.cone->threshold;
    }
    if (search_.on_gpu()) return cuda::bin_near_pairs(near, sink, report, search_.stream());
    cpu::bin_near_pairs(near, sink, search_.threads(), report);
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
    if (!search_.on_gpu()) return cpu::bin_blocks(tasks, small, sink, search_.threads());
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

  // A histogram of its own, to a radius of 0, so that the kernels need not look for them.
  void drop_coincident(size_t s, size_t t) {
    const int64_t words = std::ssize(runs_) * kCountWords;
    const auto counts = search_.filled<uint32_t>(static_cast<double>(words), 0, "pairs: a count");
    add_pairs(s, t,
              {.find = bin_finder(std::array{0.0, 0.0}, work_.zeros.get()),
               .tally = {counts.get()},
               .each_frame = {boxes_.get(), spaces_.get(), runs_.size() > 1}},
              0);
    const std::vector<uint32_t> found = search_.get(counts.get(), words);
    for (size_t n = 0; n < runs_.size(); ++n)
      work_.totals.drop_coincident(work_.pass, {runs_[n], {s, t}}, &found[n * kCountWords]);
  }

  const PlacedBins& work_;
  const BinJob& bins_;
  const PairSearch& search_;
  std::span<const int64_t> runs_;
  ProgressMeter& progress_;
  HistogramSink sink_;
  MetricPlan narrowest_;  // of the frames' boxes, which decides whether a filter serves them all
  std::shared_ptr<MetricParameters<double>> boxes_;
  std::shared_ptr<Space> spaces_;
  std::optional<BinFilter> filter_;
  Route route_;
  std::vector<HeldTree> rows_;
  std::vector<HeldTree> columns_;
  HeldTree in_order_[2];  // all the points, for small molecules
  std::optional<ImageLattice> lattice_;
};

}  // namespace

PlacedBins::PlacedBins(const BinWork& work, const PairSearch& search, const FramePlan& framed)
    : BinWork(work), runs(runs_of(framed, totals.per_frame())), edges(search.put(bins.edges)) {
  sink.find = bin_finder(bins.edges, edges.get());
  sink.term = bins.term;
  sink.sum = totals.format();
  sink.row_values = bins.values[0].data();
  sink.column_values = bins.values[1].data();
  if (bins.term != Term::none && search.on_gpu()) {
    values[0] = search.put(bins.values[0]);
    values[1] = search.plan().one_input ? values[0] : search.put(bins.values[1]);
    sink.row_values = values[0].get();
    sink.column_values = values[1].get();
    window = term_window(bins.term, bins.values[0], bins.values[1], totals.top());
  }
  if (bins.cone) axis = search.put(bins.cone->axis);
  if (bins.drops_coincident) zeros = search.put(std::vector<double>(2));
}

void bin_frames(const PlacedBins& placed, const PairSearch& search, std::span<const int64_t> runs,
                ProgressMeter& progress, double share) {
  FrameBinning(placed, search, runs, progress).run(share);
}

}  // namespace onefold::detail
