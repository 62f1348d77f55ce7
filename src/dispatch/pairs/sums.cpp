// Exact sums and means over all pairs, or for each row.
#include "cpu/pairs/sums.hpp"

#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/pairs/batches.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/search.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

// Enough that threads seldom add to one at the same time.
constexpr int64_t kSumsOfTotal = 4096;

// The results, on the host, of the GPU's kernel that sums float32 distances without storing them.
class UnstoredSums {
 public:
  static bool applies(const PairSearch& search) {
    const PairPlan& plan = search.plan();
    return search.on_gpu() && plan.metric.single && plan.metric.formula == FormulaId::euclidean &&
           plan.a.dimensions <= kAxes && search.magnitude() <= DistanceSums::kMostMagnitude;
  }

  UnstoredSums(PairSearch& search, Pairing pairing, int64_t count) {
    const auto table =
        search.filled<uint32_t>(static_cast<double>(count * sum_.words()), 0, "pairs: the sums");
    const auto [rows, columns] = search.trees(false);
    const Route route{.pairing = pairing, .tile_leaves = search.pair_backend().traits().filter_leaves};
    search.run(search.tasks(rows.tree, columns.tree, route),
               DistanceSums{{table.get()}, sum_, search.plan().row_first, count}, search.progress().next(1));
    words_ = search.get(table.get(), count * sum_.words());
  }

  void add_to(Totals& totals, int64_t number) const {
    sum_.add_to(totals.sums.values, &words_[number * sum_.words()]);
  }

 private:
  // The kernel adds up to 2^31 distances before it deposits them.
  FixedPoint sum_ = FixedPoint::covering(0x1p-149, 4 * DistanceSums::kMostMagnitude * 0x1p31, false);
  std::vector<uint32_t> words_;
};

// A job reports, and can be stopped, only between chunks, so costly pairs come in small ones.
int64_t gpu_chunk_bytes(const PairJob& job, const PairPlan& plan) {
  return lesser(job.memory, cuda::pairs_in_a_step(plan) * size_of(plan.result));
}

struct SumWork {
  std::function<void(PairSearch&)> unstored;
  std::function<void(const PairPlan& placed, const Share& report)> stored;
};

// The caller has checked an operation's data.
void run_sums(const PlannedPairs& pairs, const PairPlan& plan, const SumWork& work, const Context& context) {
  if (std::holds_alternative<Metric>(pairs.job().function)) {
    check_search(pairs, "a sum of distances");
    refuse_all_images(pairs.job(), "a sum with no cutoff");
    FramePlan framed = pairs.framed();
    framed.plan = plan;
    return PairSearch::run(pairs.job(), framed, {}, context, [&](PairSearch& search) {
      if (UnstoredSums::applies(search)) return work.unstored(search);
      work.stored(search.plan(), search.progress().next(1));
    });
  }
  const Device device = choose_device(plan, context);
  run_on(device, [&] {
    ProgressMeter progress(progress_of(pairs.job(), context), plan.size());
    if (plan.size() > 0)
      work.stored(PlacedPlan(plan, device.is_gpu(), context.stream).plan(), progress.next(1));
    progress.finish();
  });
}

void check_operation(const PairPlan& plan, const Context& context) {
  choose_device(plan, context);
  if (plan.op) check_data_anywhere(plan, context.stream);
}

// Of one input, a row has all the others.
RowSums checked_row_sums(const PairPlan& plan, const Query& query, const Context& context) {
  RowSums sums{plan, plan.one_input, query, nullptr};
  PairPlan checked = sums.plan;
  if (sums.skip_diagonal) {
    if (sums.plan.a.count > INT32_MAX)
      throw ArgumentError("pairs: sums for each row take fewer than 2^31 rows");
    sums.plan.order.upper = false;
    // Only subtract differs below the diagonal, and on it that gives 0.
    checked = sums.plan;
    if (checked.op != Op::subtract) {
      checked.order.upper = true;
      checked.row_first = 0;
    }
  }
  check_operation(checked, context);
  return sums;
}

void unstored_row_sums(PairSearch& search, const RowSums& job) {
  const PairPlan& plan = job.plan;
  const int64_t rows = plan.row_end - plan.row_first;
  const UnstoredSums sums(
      search, job.skip_diagonal ? Pairing::others : (plan.order.upper ? Pairing::later_index : Pairing::all),
      rows);
  constexpr int64_t kStepsOfRounding = 8;
  cpu::in_batches(rows, kStepsOfRounding, search.threads(), [&](int64_t row) {
    Totals totals = Totals::none();
    sums.add_to(totals, row);
    totals.count = greater<int64_t>(
        plan.b.count - plan.order.first_column(plan.row_first + row) - (job.skip_diagonal ? 1 : 0), 0);
    put_totals(outputs_at(job.query, plan.result, job.results + row), 0, totals);
  });
}

void deliver_rows(const RowSums& job, const Elements& out, Stream stream) {
  const int size = size_of(out.type);
  std::vector<char> packed(out.count * size);
  for (int64_t row = 0; row < out.count; ++row) {
    const Int128 sum = job.results[row];
    if (job.query.integer_sum && !(out.type == DType::int64 ? sum.fits<int64_t>() : sum.fits<uint64_t>())) {
      throw OverflowError(join("pairs: the sum of row ", job.plan.row_first + row, " is ", sum,
                               ", which overflows ", name_of(out.type)));
    }
    std::memcpy(&packed[row * size], &sum, size);
  }
  if (out.on_device) return copy_to_device(const_cast<void*>(out.data), packed.data(), packed.size(), stream);
  std::ranges::copy(packed, static_cast<char*>(const_cast<void*>(out.data)));
}

Totals total_of_pairs(const PlannedPairs& pairs, const Context& context) {
  check_operation(pairs.framed().plan, context);
  const PairPlan plan = own_rows(pairs.framed().plan, ranks_of(context));
  Totals totals = Totals::none();
  const auto unstored = [&](PairSearch& search) {
    const Pairing pairing = search.is_whole() ? Pairing::later_position : Pairing::later_index;
    const UnstoredSums sums(search, plan.order.upper ? pairing : Pairing::all, kSumsOfTotal);
    for (int64_t number = 0; number < kSumsOfTotal; ++number) sums.add_to(totals, number);
    totals.count = plan.size();
  };
  const auto stored = [&](const PairPlan& placed, const Share& report) {
    totals = placed.on_device
                 ? cuda::total_of_pairs(placed, gpu_chunk_bytes(pairs.job(), placed), report, context.stream)
                 : cpu::total_of_pairs(placed, context.threads, report);
  };
  run_sums(pairs, plan, {unstored, stored}, context);
  ranks_of(context).merge({&totals, 1});
  return totals;
}

void sum_rows(const PlannedPairs& pairs, const Query& query, const Elements& out, const Context& context) {
  RowSums sums = checked_row_sums(pairs.framed().plan, query, context);
  Totals none = Totals::none();
  Int128 of_nothing = 0;
  put_totals(outputs_at(query, sums.plan.result, &of_nothing), 0, none);
  std::vector<Int128> results(out.count, 0);
  const PairPlan whole = sums.plan;
  sums.plan = own_rows(whole, ranks_of(context));
  sums.results = results.data() + (sums.plan.row_first - whole.row_first);
  std::fill_n(sums.results, sums.plan.row_end - sums.plan.row_first, of_nothing);
  const auto unstored = [&](PairSearch& search) { unstored_row_sums(search, sums); };
  const auto stored = [&](const PairPlan& placed, const Share& report) {
    sums.plan = placed;
    if (!placed.on_device) return cpu::sum_rows(sums, context.threads, report);
    cuda::sum_rows(sums, gpu_chunk_bytes(pairs.job(), placed), report, context.stream);
  };
  run_sums(pairs, sums.plan, {unstored, stored}, context);
  ranks_of(context).overlay(std::as_writable_bytes(std::span(results)));
  deliver_rows({whole, sums.skip_diagonal, query, results.data()}, out, context.stream);
}

}  // namespace

void pairs_statistic(const PlannedPairs& pairs, const Query& query, void* result, const Context& context) {
  run_waiting(pairs, context, [&] {
    Totals totals = total_of_pairs(pairs, context);
    put_totals(outputs_at(query, pairs.job().result, result), 0, totals);
  });
}

int64_t pairs_row_count(const PlannedPairs& pairs) {
  const PairPlan& plan = pairs.framed().plan;
  require_host_memory(static_cast<double>(plan.row_end - plan.row_first) * 32, "pairs: a sum for each row");
  return plan.row_end - plan.row_first;
}

void row_statistics(const PlannedPairs& pairs, const Query& query, const Elements& out,
                    const Context& context) {
  check_elements("pairs", out);
  if (const int64_t rows = pairs_row_count(pairs); out.count != rows) {
    throw ArgumentError(
        join("pairs: the output has ", out.count, " elements, and there are ", rows, " rows"));
  }
  run_waiting(pairs, context, [&] { sum_rows(pairs, query, out, context); });
}

}  // namespace onefold::detail
