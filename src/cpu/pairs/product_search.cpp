#include "cpu/pairs/product_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/host_memory.hpp"
#include "base/paths.hpp"
#include "base/stop_pacer.hpp"
#include "cpu/pairs/batches.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

struct Projected {
  double along;
  uint32_t slot;
};

// Any line would be right. These weights have no small whole ratios, so lattice points seldom collide.
std::vector<double> line_in(int dimensions) {
  std::vector<double> weights(dimensions);
  uint64_t state = 1;
  for (double& weight : weights) {
    state = (state * 6364136223846793005ULL) + 1442695040888963407ULL;
    weight = (static_cast<double>(state >> 11) * 0x1p-53) - 0.5;
  }
  return weights;
}

// From the median of a few points' offsets, which no outlier moves.
double scale_of(const ProjectedPoints& points, bool centred) {
  constexpr int64_t kSamples = 32;
  const double* middle = points.at(points.count / 2);
  std::vector<double> offsets;
  for (int64_t sample = 0; sample <= kSamples; ++sample) {
    const double* point = points.at((points.count - 1) * sample / kSamples);
    double most = 0;
    for (int k = 0; k < points.dimensions; ++k)
      most = greater(most, std::abs((point[k] / 2) - (centred ? middle[k] / 2 : 0)));
    if (most > 0) offsets.push_back(most);
  }
  if (offsets.empty()) return 1;
  std::ranges::sort(offsets);
  return std::ldexp(1.0, std::clamp(-std::ilogb(offsets[offsets.size() / 2]), -1000, 1000));
}

// A task is a block of rows and a part of the columns. The tasks of one round have different rows.
class ProductTasks {
 public:
  ProductTasks(const ProductSearch& search, int threads) : search_(search), threads_(threads) {
    // The block's float32 rows stay in the L2 cache, and enough are left for every thread.
    const int dimensions = search.rows.dimensions;
    const int64_t leaves = lesser<int64_t>((1 << 12) / dimensions, search.rows.count / kLeaf / threads / 2);
    leaves_ = static_cast<int>(std::clamp<int64_t>(leaves, 1, ProductTask::kMostRows / kLeaf));
    blocks_ = divide_up<int64_t>(search.rows.count, leaves_ * kLeaf);
    groups_ = divide_up<int64_t>(search.columns.count, ProductTask::kGroup);
    // About 20 ms, and never so few columns that packing the rows would matter.
    const int64_t in_time = (int64_t{1} << 31) / (leaves_ * kLeaf * ProductTask::kGroup) / (dimensions + 8);
    turns_ = greater<int64_t>(lesser(in_time, divide_up(groups_, rounds_at_once())), 128);
  }

  // So many of a row's tasks may run together.
  int64_t copies() const { return lesser(divide_up(groups_, turns_), rounds_at_once()); }

  // Columns met in their own order could each be nearer than the last.
  int64_t scattering_stride() const {
    auto stride = static_cast<int64_t>(0.618 * static_cast<double>(groups_));
    while (std::gcd(stride, groups_) != 1) ++stride;
    return stride;
  }

  template <class Sink>
  void run(const Sink& sink, int64_t stride, int shortlist, int64_t most_in_step, const Share& report) const {
    note(watched_paths(), Path::product_filter);
    std::vector<std::shared_ptr<void>> rooms(threads_);
    const auto bytes = static_cast<double>(ProductTask::bytes(leaves_, search_.rows.dimensions, shortlist));
    const auto run_one = [&](int worker, int64_t number) {
      if (!rooms[worker]) rooms[worker] = allocate_on_host(bytes, "pairs: a block of rows");
      const int64_t round = number / blocks_;
      const int64_t first = number % blocks_ * leaves_ * kLeaf;
      const auto rows = static_cast<int>(lesser<int64_t>(leaves_ * kLeaf, search_.rows.count - first));
      const int64_t from = greater(round * turns_, search_.mirrored ? first / ProductTask::kGroup : 0);
      const ProductTask task{first,  rows,  from,     lesser((round + 1) * turns_, groups_),
                             stride, round, shortlist};
      if (task.first_turn >= task.end_turn) return;
      dispatch([&]<Isa kIsa>() { run_product_task<kIsa>(search_, task, sink, rooms[worker].get()); });
    };
    const StepSizes sizes{8 * int64_t{threads_}, 4 * int64_t{threads_}, most_in_step};
    each_task_in_steps(blocks_ * divide_up(groups_, turns_), sizes, threads_, report, run_one);
  }

  int64_t blocks() const { return blocks_; }

 private:
  int64_t rounds_at_once() const { return threads_ == 1 ? 1 : divide_up<int64_t>(2 * threads_, blocks_); }

  const ProductSearch& search_;
  int threads_;
  int leaves_;  // of a block
  int64_t blocks_;
  int64_t groups_;
  int64_t turns_;  // of a task
};

}  // namespace

HeldProjection project(const ChosenRows& selection, const MetricPlan& metric, int threads) {
  using Entry = ProjectedPoints::Entry;
  const Rows& rows = selection.frames.rows;
  const int64_t count = selection.count;
  const int dimensions = rows.dimensions;
  const auto memory = allocate_on_host(static_cast<double>(count) * ((8.0 * dimensions) + sizeof(Entry)),
                                       "pairs: a copy of the input");
  auto* const coordinates = static_cast<double*>(memory.get());
  auto* const entries = reinterpret_cast<Entry*>(coordinates + (count * dimensions));
  const std::vector<double> line = line_in(dimensions);
  std::vector<Projected> order(count);
  in_batches(count, dimensions, threads, [&](int64_t slot) {
    pack_point<double>(rows, selection.index(slot), metric.preparation, {coordinates, count, dimensions, 0},
                       slot);
    const double along =
        std::transform_reduce(line.begin(), line.end(), coordinates + (slot * dimensions), 0.0);
    order[slot] = {is_nan(along) ? 0 : along, static_cast<uint32_t>(slot)};
  });
  sort_with_polls(
      count, [](const Projected& point) { return std::pair(point.along, point.slot); },
      [&](auto key) { std::ranges::sort(order, {}, key); });

  ProjectedPoints points{count, dimensions, coordinates, entries};
  StopPacer pacer;
  for (int64_t position = 0; position < count; ++position) {
    entries[position] = {order[position].slot, selection.index(order[position].slot), 0};
    if (position == 0 || order[position].along != order[position - 1].along) continue;
    pacer.after(dimensions);
    if (std::equal(points.at(position), points.at(position) + dimensions, points.at(position - 1)))
      entries[position].earlier_copies = entries[position - 1].earlier_copies + 1;
  }
  points.scale = scale_of(points, metric.formula != FormulaId::dot);
  return {points, memory};
}

void nearest_by_product(const ProductSearch& search, int k, const NearestOutput& out, int threads,
                        const Share& report) {
  const ProductTasks tasks(search, threads);
  const int64_t rows = search.rows.count;
  const int64_t copies = lesser(tasks.copies(), divide_up<int64_t>(search.columns.count, 8 * int64_t{k}));
  const auto memory = allocate_on_host(static_cast<double>(rows * copies) * k * sizeof(SignedCandidate),
                                       "pairs: the search for the nearest");
  const SignedNearestSink sink{static_cast<SignedCandidate*>(memory.get()), k, 0, rows, copies};
  in_batches(rows * copies, k, threads, [&](int64_t heap) {
    std::fill_n(sink.heaps + (heap * k), k, SignedCandidate{{UINT64_MAX, kNoIndex}});
  });
  // For short points, measuring a column costs no more than putting it off.
  const int shortlist = search.rows.dimensions >= 32 && k <= 1024 ? (divide_up(k, 8) + 1) * 16 : 0;
  tasks.run(sink, tasks.scattering_stride(), shortlist, copies * tasks.blocks(), report);
  in_batches(rows, k, threads, [&](int64_t position) {
    sink.finish(position, search.rows.entries[position].index, out, StopPacer());
  });
}

void hits_by_product(const ProductSearch& search, const HitSink& sink, int threads, const Share& report) {
  ProductTasks(search, threads).run(sink, 1, 0, INT64_MAX / 16, report);
}

}  // namespace onefold::cpu
