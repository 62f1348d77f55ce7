#include "cpu/pairs/sums.hpp"

#include <span>

#include "base/stop_pacer.hpp"
#include "cpu/pairs/batches.hpp"
#include "cpu/pairs/stored.hpp"
#include "cpu/reduce/whole.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kBandRows = 16;
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kTaskCost = 1 << 24;  // in units of PairPlan::cost()

// A band of rows and a range of columns, summed into one Totals for each row, or into one for all.
class Band {
 public:
  Band(const PairEngine& engine, const PairPlan& plan, int64_t first, int64_t end, std::span<Totals> totals)
      : engine_(engine), plan_(plan), first_(first), end_(end), totals_(totals) {}

  // Only pairs that count are computed, since a functor may trap on the diagonal.
  void add(int64_t from, int64_t to, bool skip_diagonal) {
    if (!skip_diagonal && !plan_.order.upper) return add_block(first_, end_, from, to);
    if (skip_diagonal) add_block(first_, end_, from, lesser(first_, to));
    for (int64_t i = first_; i < end_; ++i) {
      if (skip_diagonal) add_block(i, i + 1, greater(from, first_), lesser(i, to));
      add_block(i, i + 1, greater(from, i + 1), lesser(end_, to));
    }
    add_block(first_, end_, greater(from, end_), to);
  }

 private:
  void add_block(int64_t first, int64_t end, int64_t from, int64_t to) {
    while (from < to) {
      const int64_t width = lesser(((from / kBlockColumns) + 1) * kBlockColumns, to) - from;
      engine_.fill_alone({{width, false}, first, end, from, from + width, (first * width) + from}, values_);
      const int64_t together = totals_.size() == 1 ? end - first : 1;
      for (int64_t i = first; i < end; i += together) {
        const Elements run{values_ + ((i - first) * width * size_of(plan_.result)), together * width,
                           plan_.result};
        Totals& totals = totals_[totals_.size() == 1 ? 0 : i - first_];
        dispatch([&]<Isa kIsa>() { accumulate_with<kIsa>(run, 0, Pass::sum, totals); });
        // Far more often than the digits need.
        if (totals.count % (1 << 20) < run.count) totals.sums.values.carry();
      }
      from += width;
      pacer_.after((end - first) * width * plan_.cost());
    }
  }

  const PairEngine& engine_;
  const PairPlan& plan_;
  int64_t first_;
  int64_t end_;
  std::span<Totals> totals_;
  StopPacer pacer_;  // a task of row sums takes all the columns
  alignas(64) char values_[kBandRows * kBlockColumns * sizeof(double)];
};

StepSizes step_sizes(int threads) { return {4 * int64_t{threads}, threads}; }

}  // namespace

Totals total_of_pairs(const PairPlan& plan, int threads, const Share& report) {
  threads = thread_count(threads);
  const PairEngine engine(plan, threads);
  const int64_t bands = divide_up(plan.row_end - plan.row_first, kBandRows);
  const int64_t width = divide_up(kTaskCost, plan.cost() * kBandRows * kBlockColumns) * kBlockColumns;
  const int64_t parts = divide_up(plan.order.columns, width);
  std::vector<Totals> sums(threads, Totals::none());
  each_task_in_steps(bands * parts, step_sizes(threads), threads, report, [&](int worker, int64_t task) {
    // Bands alternate between the ends, so that a triangle's progress is even.
    const int64_t turn = task / parts;
    const int64_t first = plan.row_first + (kBandRows * (turn % 2 == 0 ? turn / 2 : bands - 1 - (turn / 2)));
    const int64_t from = task % parts * width;
    Band(engine, plan, first, lesser(first + kBandRows, plan.row_end), {&sums[worker], 1})
        .add(from, lesser(from + width, plan.order.columns), false);
  });
  Totals totals = Totals::none();
  for (const Totals& part : sums) totals.merge(part);
  return totals;
}

void sum_rows(const RowSums& job, int threads, const Share& report) {
  threads = thread_count(threads);
  const PairPlan& plan = job.plan;
  const PairEngine engine(plan, threads);
  const int64_t rows = plan.row_end - plan.row_first;
  const int64_t band = lesser(divide_up<int64_t>(rows, threads), kBandRows);
  each_task_in_steps(
      divide_up(rows, band), step_sizes(threads), threads, report, [&](int /*worker*/, int64_t task) {
        const int64_t first = task * band;
        std::vector<Totals> sums(lesser(band, rows - first), Totals::none());
        Band(engine, plan, plan.row_first + first, plan.row_first + first + std::ssize(sums), sums)
            .add(0, plan.order.columns, job.skip_diagonal);
        for (size_t k = 0; k < sums.size(); ++k)
          put_totals(outputs_at(job.query, plan.result, job.results + first + k), 0, sums[k]);
      });
}

}  // namespace onefold::cpu
