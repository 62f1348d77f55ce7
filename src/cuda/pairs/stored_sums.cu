// Sums of any function of pairs: a chunk of values is stored, and then reduced.
#include "cuda/backend.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs/engine.hpp"
#include "cuda/pairs/tasks.cuh"
#include "onefold/exact/spilling_sum.hpp"
#include "reduce/moments.hpp"

namespace onefold::cuda {
namespace {

struct RowArguments {
  PairBlock block;
  const void* values;
  DType type;
  bool skip_diagonal;
  Query query;
  Int128* results;  // from the block's first row
};

// A block for each row.
__global__ void __launch_bounds__(1024) row_sums_kernel(const __grid_constant__ RowArguments arguments) {
  __shared__ Totals totals;
  clear_words(reinterpret_cast<int64_t*>(&totals), sizeof(Totals) / 8);
  __syncthreads();
  const PairBlock& block = arguments.block;
  const int64_t i = block.row_first + blockIdx.x;
  const DType type = arguments.type;
  const int64_t offset = block.offset(i);
  SpillingSum sum;
  for (int64_t j = block.first_column(i) + threadIdx.x; j < block.column_end; j += blockDim.x) {
    if (j == i && arguments.skip_diagonal) continue;
    const Halves value = value_of(type, load_bits(type, arguments.values, offset + j));
    sum.add_any(value.high, totals.sums, SharedAdd{});
    if (is_wide_integer(type)) sum.add_safe(value.low, totals.sums.values, SharedAdd{});
  }
  sum.drain([&](double part) { deposit(totals.sums.values, part, SharedAdd{}); });
  __syncthreads();
  if (threadIdx.x != 0) return;
  totals.count = block.column_end - block.first_column(i) - (arguments.skip_diagonal ? 1 : 0);
  MomentRoom<false> room;
  const Outputs out{arguments.query, type,
                    Targets::in_struct(arguments.query, arguments.results + blockIdx.x)};
  put_exact_moments(out, 0, totals, totals.sums.values.used(), room);
}

// Calls `reduce(run, values)` for chunks of at most `most` pairs.
template <class Reduce>
void each_chunk(const PairPlan& plan, int64_t most, const Share& report, Stream stream, Reduce reduce) {
  if (plan.size() == 0) return;
  const PairEngine engine(plan, stream);
  const auto values = allocate_in_stream(lesser(most, plan.size()) * size_of(plan.result), stream);
  for (int64_t first = plan.first(); first < plan.end();) {
    const PairRun run = next_run(plan.order, first, plan.end(), most);
    engine.fill(run.block, values.get(), stream);
    reduce(run, values.get());
    first += run.count;
    report(static_cast<double>(first - plan.first()) / plan.size());
  }
}

}  // namespace

Totals total_of_pairs(const PairPlan& plan, int64_t memory, const Share& report, Stream stream) {
  Totals totals = Totals::none();
  each_chunk(plan, memory / size_of(plan.result), report, stream,
             [&](const PairRun& run, const void* values) {
               totals.merge(totals_of("pairs", {values, run.count, plan.result, true}, stream));
             });
  return totals;
}

void sum_rows(const RowSums& job, int64_t memory, const Share& report, Stream stream) {
  const PairPlan& plan = job.plan;
  const Scratch<Int128> results(plan.row_end - plan.row_first, stream);
  const int64_t most = greater(lesser<int64_t>(memory / size_of(plan.result), 1 << 30), plan.order.columns);
  const int warps = static_cast<int>(lesser<int64_t>(divide_up<int64_t>(plan.order.columns, 16 * kWarp), 32));
  each_chunk(plan, most, report, stream, [&](const PairRun& run, const void* values) {
    const int64_t done = run.block.row_first - plan.row_first;
    const int64_t rows = run.block.row_end - run.block.row_first;
    Int128* const own = results.data() + done;
    Kernel(row_sums_kernel, warps)
        .launch(rows, {run.block, values, plan.result, job.skip_diagonal, job.query, own}, stream);
    copy_to_host(job.results + done, own, rows * sizeof(Int128), stream);
  });
}

}  // namespace onefold::cuda
