#include "dispatch/pairs/finder.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "dispatch/pairs/index.hpp"
#include "pairs/product_filter.hpp"

namespace onefold::detail {
namespace {

// The candidates that one thread merges for a row; about 10 ms on a GPU.
constexpr int64_t kMostMerged = 1 << 14;

// Sorting a point into a tree takes as long as measuring it from about this many rows.
constexpr int64_t kRowsWorthSorting = 64;

// On a GPU a heap is one thread's, and filling a larger one takes longer than building a tree.
constexpr int kMostInGpuHeap = 32;

// `dot` has no other way, since only this one orders negative distances.
bool takes_product(const PairPlan& plan) {
  const FormulaId formula = plan.metric.formula;
  const int dimensions = plan.a.dimensions;
  return formula == FormulaId::dot ||
         ((formula == FormulaId::euclidean || formula == FormulaId::squared) &&
          dimensions > WideTree::kMostAxes && dimensions <= ProductFilter::kMostDimensions);
}

bool takes_wide_tree(const PairPlan& plan) { return has_wide_tree(plan.metric, plan.a.dimensions); }

HeldTree sorted_tree(const PairSearch& search, const ChosenRows& selection) {
  if (search.searchable()) return search.tree(selection, true);
  const auto order =
      search.filled<uint32_t>(static_cast<double>(selection.count), 0, "pairs: the points' order");
  search.pair_backend().tree_order(selection, search.plan().metric.preparation, order.get());
  return search.tree({selection.frames, 0, selection.count, order.get()}, false);
}

ArrangedColumns with_wide_tree(const PairSearch& search) {
  const HeldTree points = sorted_tree(search, search.columns());
  PairBackend& backend = search.pair_backend();
  WideTree tree = WideTree::over(points.tree, backend.traits().log_fan);
  const int64_t children = tree.families() * tree.fan();
  const int64_t doubles = 2 * children * tree.axes;
  const auto memory =
      backend.allocate(static_cast<double>((8 * doubles) + children), "pairs: a tree of the points");
  tree.bounds = static_cast<double*>(memory.get());
  tree.copies = reinterpret_cast<uint8_t*>(tree.bounds + doubles);
  backend.widen(points.tree, tree);
  return {points, {tree, memory}, {}};
}

ArrangedColumns for_product(const PairSearch& search, int64_t rows, bool may_be_for_nearest) {
  const MetricPlan& metric = search.plan().metric;
  if (!search.on_gpu()) return {{}, {}, cpu::project(search.columns(), metric, search.threads())};
  return {
      {}, {}, {}, cuda::round_columns(search.plan().b, metric, rows, may_be_for_nearest, search.stream())};
}

// Tiles of rows meet every leaf of columns, on either back end.
class TileFinder final : public Finder {
 public:
  TileFinder(const PairSearch& search, HeldTree columns)
      : search_(search),
        columns_(std::move(columns)),
        rows_(search.is_whole() ? columns_ : search.tree(search.rows(), false)) {}

  void nearest(Pairing pairing, int k, const NearestOutput& out, const Share& report) override {
    const PairTasks tasks = search_.tasks(rows_.tree, columns_.tree, {pairing});
    PairBackend& backend = search_.pair_backend();
    const PairBackend::Traits traits = backend.traits();
    const int64_t copies =
        std::min({tasks.parts(), divide_up(traits.least_tasks, tasks.tasks_in_round()),
                  divide_up<int64_t>(lesser(kMostMerged, columns_.tree.count / 8) + 1, k)});
    const int64_t positions = rows_.tree.positions();
    const auto heaps = search_.filled<Candidate>(static_cast<double>(positions) * copies * k, 0xff,
                                                 "pairs: the search for the nearest");
    const NearestSink sink{{heaps.get(), k, traits.log_heap_width, positions, copies}};
    search_.run(tasks, sink, report, copies * tasks.tasks_in_round());
    backend.finish_nearest(rows_.tree, sink, out);
  }

  void hits(int64_t end, Pairing pairing, const HitSink& sink, const Share& report) override {
    const ChosenRows chosen = search_.rows(sink.first_index, end);
    const HeldTree rows = chosen.count == rows_.tree.count ? rows_ : search_.tree(chosen, false);
    search_.run(search_.tasks(rows.tree, columns_.tree, {pairing}), sink, report);
  }

 private:
  const PairSearch& search_;
  HeldTree columns_;
  HeldTree rows_;
};

// Each row walks a WideTree.
class WalkFinder final : public Finder {
 public:
  WalkFinder(const PairSearch& search, ArrangedColumns columns)
      : search_(search), columns_(std::move(columns)) {
    note(watched_paths(), Path::tree);
  }

  void nearest(Pairing pairing, int k, const NearestOutput& out, const Share& report) override {
    const HeldTree rows = tree_of(search_.rows());
    search_.pair_backend().walk(walks(rows.tree, pairing), k, out, report);
  }

  void hits(int64_t end, Pairing pairing, const HitSink& sink, const Share& report) override {
    const HeldTree rows = tree_of(search_.rows(sink.first_index, end));
    search_.pair_backend().walk(walks(rows.tree, pairing), sink, report);
  }

 private:
  HeldTree tree_of(const ChosenRows& rows) const {
    const bool are_columns = search_.plan().one_input && rows.count == columns_.tree.tree.count;
    return are_columns ? columns_.tree : sorted_tree(search_, rows);
  }

  Walks walks(const PointTree& rows, Pairing pairing) const {
    const MetricPlan& metric = search_.plan().metric;
    return {{rows, columns_.tree.tree, metric, search_.space(), pairing},
            columns_.wide.tree,
            {metric, search_.space()}};
  }

  const PairSearch& search_;
  ArrangedColumns columns_;
};

// A matrix product rules out most pairs, on either back end.
class ProductFinder final : public Finder {
 public:
  ProductFinder(const PairSearch& search, ArrangedColumns columns)
      : search_(search), columns_(std::move(columns)), metric_(search.plan().metric) {
    if (metric_.formula == FormulaId::dot) metric_.in_double.factor = -1;
  }

  void nearest(Pairing pairing, int k, const NearestOutput& out, const Share& report) override {
    if (search_.on_gpu()) return cuda::nearest_by_product(on_gpu(search_.rows(), pairing), k, out, report);
    const cpu::HeldProjection rows = search_.is_whole() ? columns_.projected : projected(search_.rows());
    cpu::nearest_by_product({rows.points, columns_.projected.points, metric_, pairing}, k, out,
                            search_.threads(), report);
  }

  void hits(int64_t end, Pairing pairing, const HitSink& sink, const Share& report) override {
    // Near duplicates are rare, so a list needs few of the rows that were counted.
    ChosenRows chosen = search_.rows(sink.first_index, end);
    const bool whole = search_.plan().one_input && chosen.count == search_.columns().count;
    std::vector<uint32_t> with_hits;
    if (sink.starts != nullptr) {
      const std::vector<int64_t> starts = search_.get(sink.starts, chosen.count + 1);
      for (int64_t row = 0; row < chosen.count; ++row) {
        if (starts[row + 1] > starts[row]) with_hits.push_back(chosen.index(row));
      }
      chosen = {chosen.frames, 0, std::ssize(with_hits), with_hits.data()};
    }
    if (chosen.count == 0) return;
    if (search_.on_gpu()) return cuda::hits_by_product(on_gpu(chosen, pairing), sink, report);
    const cpu::HeldProjection& columns = columns_.projected;
    const bool mirrored = whole && chosen.count > columns.points.count / 2;
    const cpu::HeldProjection rows = mirrored ? columns : projected(chosen);
    cpu::hits_by_product({rows.points, columns.points, metric_, pairing, mirrored}, sink, search_.threads(),
                         report);
  }

 private:
  cpu::HeldProjection projected(const ChosenRows& rows) const {
    return cpu::project(rows, metric_, search_.threads());
  }

  cuda::ProductSearch on_gpu(const ChosenRows& rows, Pairing pairing) const {
    return {rows, *columns_.rounded, search_.plan().one_input, metric_, pairing, search_.stream()};
  }

  const PairSearch& search_;
  ArrangedColumns columns_;
  MetricPlan metric_;
};

ArrangedColumns arrange_for_job(const PairSearch& search, std::optional<double> radius, int k) {
  const PairPlan& plan = search.plan();
  if (takes_product(plan)) return for_product(search, search.rows().count, !radius);
  const bool few_rows =
      search.rows().count * plan.metric.cost < lesser(kRowsWorthSorting, plan.b.count / kRowsWorthSorting);
  const bool all_are_near = radius && search.searchable() && !search.may_skip(*radius);
  const bool worth_sorting = !few_rows || (search.on_gpu() && k > kMostInGpuHeap);
  if (takes_wide_tree(plan) && worth_sorting && !all_are_near) return with_wide_tree(search);
  return {search.tree(search.columns(), false), {}, {}};
}

}  // namespace

ArrangedColumns arrange_for_index(const PairSearch& search) {
  if (takes_product(search.plan())) return for_product(search, INT64_MAX, true);
  if (takes_wide_tree(search.plan())) return with_wide_tree(search);
  return {search.tree(search.columns(), false), {}, {}};
}

std::unique_ptr<Finder> Finder::of(const PairSearch& search, std::optional<double> radius, int k) {
  ArrangedColumns columns =
      search.index() != nullptr ? search.index()->arranged : arrange_for_job(search, radius, k);
  if (takes_product(search.plan())) return std::make_unique<ProductFinder>(search, std::move(columns));
  if (columns.wide.memory) return std::make_unique<WalkFinder>(search, std::move(columns));
  return std::make_unique<TileFinder>(search, std::move(columns.tree));
}

bool Finder::counts_sooner(const PairJob& job, const PairPlan& plan, bool on_gpu) {
  if (job.index || takes_product(plan) || (plan.a.dimensions > kAxes && takes_wide_tree(plan))) return true;
  // A GPU's histogram has a float32 filter for Euclidean distances, in a box or not, and for no others.
  return on_gpu && takes_wide_tree(plan) && std::get<Metric>(job.function).kind != MetricKind::euclidean;
}

}  // namespace onefold::detail
