#include "cpu/pairs/term_sums.hpp"

#include <atomic>

#include "base/host_memory.hpp"
#include "base/paths.hpp"
#include "cpu/pairs/batches.hpp"
#include "pairs/digit_sum.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kNoFault = -1;

class TermWorker {
 public:
  TermWorker(const TermSums& job, std::atomic<int64_t>& fault)
      : job_(job),
        fault_(fault),
        components_(job.terms.components),
        room_{BatchRoom(job.near.tasks.rows.points.dimensions), nullptr, nullptr},
        values_(int64_t{components_} * room_.batches.batch.stride),
        lanes_(allocate_on_host(3.0 * 64 * kLeaf * components_, "pairs: the rows' sums")),
        estimates_(int64_t{kLeaf} * components_),
        row_(components_),
        totals_(components_) {
    room_.values = values_.data();
    room_.lanes = lanes_.get();
  }

  const DigitSum& total(int component) const { return totals_[component]; }

  void add_rows(const Task& task, uint32_t rows, bool estimates) {
    const uint32_t* indices = job_.near.tasks.rows.indices + (task.leaf << kLogLeaf);
    fetch_results(indices, rows);
    if (estimates) {
      dispatch([&]<Isa kIsa>() {
        estimate_rows<kIsa>(job_.near, job_.terms, task, rows, room_, estimates_.data());
      });
    }
    for (; rows != 0 && fault_ == kNoFault; rows &= rows - 1) {
      const int lane = __builtin_ctz(rows);
      const int64_t row = indices[lane] - job_.first_row;
      if (!estimates || !try_row(row, &estimates_[int64_t{lane} * components_])) redo_row(row, task, lane);
    }
    if (++tasks_ % (1 << 20) != 0) return;
    for (DigitSum& total : totals_) total.finite.carry();
  }

 private:
  // A sorted leaf's rows lie anywhere in the results.
  void fetch_results(const uint32_t* indices, uint32_t rows) const {
    for (; rows != 0; rows &= rows - 1) {
      const int64_t offset = (indices[__builtin_ctz(rows)] - job_.first_row) * size_of(job_.type);
      for (const SumTarget* target : {&job_.targets.front(), &job_.targets.back()})
        __builtin_prefetch(static_cast<char*>(target->first) + (offset * target->stride), 1);
    }
  }

  bool try_row(int64_t row, const Estimate* estimates) {
    for (int k = 0; k < components_; ++k) {
      const SumTarget& target = job_.targets[k];
      if (!is_in_range(estimates[k])) return false;
      if (target.stride == 0) continue;
      uint64_t bits = 0;
      if (!round_if_certain(job_.type, estimates[k], bits)) return false;
      store_bits(size_of(job_.type), target.first, row * target.stride, bits);
    }
    for (int k = 0; k < components_; ++k) {
      if (!job_.targets[k].is_total()) continue;
      totals_[k].add(estimates[k].high);
      totals_[k].add(estimates[k].low);
      totals_[k].lost += estimates[k].lost;
    }
    return true;
  }

  void redo_row(int64_t row, const Task& task, int lane) {
    note(watched_paths(), Path::exact);
    NearPairs near = job_.near;
    near.lists_columns = true;
    std::ranges::fill(row_, DigitSum{});
    const auto take = [](void* self, const PairBatch& batch) { static_cast<TermWorker*>(self)->add(batch); };
    dispatch([&]<Isa kIsa>() { each_batch<kIsa>(near, task, 1U << lane, room_.batches, {take, this}); });
    for (int k = 0; k < components_; ++k) {
      const SumTarget& target = job_.targets[k];
      if (target.is_total()) totals_[k].merge(row_[k]);
      if (target.stride != 0)
        store_bits(size_of(job_.type), target.first, row * target.stride, row_[k].round(job_.type));
    }
  }

  void add(const PairBatch& batch) {
    dispatch([&]<Isa kIsa>() { fill_terms<kIsa>(job_.terms, batch, values_.data()); });
    const bool carries = ++batches_ % (1 << 20) == 0;
    for (int64_t k = 0; k < components_; ++k) {
      const double* terms = &values_[k * batch.stride];
      for (int n = 0; n < batch.count; ++n) {
        row_[k].add(terms[n]);
        if (!is_finite(terms[n]) && job_.terms.functor == nullptr)
          fault_ = (int64_t{batch.row} << 32) | batch.columns[n];
      }
      if (carries) row_[k].finite.carry();
    }
  }

  const TermSums& job_;
  std::atomic<int64_t>& fault_;
  int components_;
  TermRoom room_;
  std::vector<double> values_;
  std::shared_ptr<void> lanes_;
  std::vector<Estimate> estimates_;
  std::vector<DigitSum> row_;
  std::vector<DigitSum> totals_;
  int64_t tasks_ = 0;
  int64_t batches_ = 0;
};

}  // namespace

void fill_functor_terms(const PairTerms& terms, const PairBatch& batch, double* values) {
  terms.functor->fill(batch, values);
}

std::optional<Pair> sum_terms(const TermSums& job, int threads, const Ranks& ranks, const Share& report) {
  threads = thread_count(threads);
  if (job.near.tasks.prune) note(watched_paths(), Path::tree);
  const RowSlices slices(job.near.tasks.rows, ranks.count > 1 ? 8 * ranks.count : threads);
  const int64_t tasks = divide_up<int64_t>(slices.count() - ranks.rank, ranks.count);
  // A second round sums every row in digits, which lose nothing, so it is the last.
  for (bool estimates = true;; estimates = false) {
    std::atomic<int64_t> fault = kNoFault;
    std::vector<std::unique_ptr<TermWorker>> workers(threads);
    const StepSizes sizes{2 * int64_t{threads}, 2 * int64_t{threads}};
    each_task_in_steps(tasks, sizes, threads, report, [&](int worker, int64_t own) {
      const int64_t number = (own * ranks.count) + ranks.rank;
      const uint32_t rows = slices.rows(number);
      if (fault != kNoFault || rows == 0) return;
      if (!workers[worker]) workers[worker] = std::make_unique<TermWorker>(job, fault);
      workers[worker]->add_rows(slices.task(number), rows, estimates);
    });
    if (const int64_t found = ranks.highest(fault); found != kNoFault)
      return Pair{found >> 32, found & UINT32_MAX};
    const auto total_of = [&](int component) {
      DigitSum total;
      for (const auto& worker : workers) {
        if (worker) total.merge(worker->total(component));
      }
      return total;
    };
    if (write_totals(job, ranks, total_of)) return std::nullopt;
  }
}

}  // namespace onefold::cpu
