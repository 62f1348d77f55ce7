// Sums of any function of pairs: a chunk of values is stored, and then reduced.
#include "cuda/backend.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs/engine.hpp"
#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/stream_memory.hpp"
#include "pairs/packing.hpp"

namespace onefold::cuda {
namespace {

// A thread's sum, exact while its terms stay within 40 binades of each other.
class WindowSum {
 public:
  __device__ void add(int64_t significand, int exponent, ValueSum& sum) {
    if (significand == 0) return;
    if (exponent < lowest_ && held_ != 0) return sum.add(significand, exponent, SharedAdd{});
    if (exponent < lowest_ || exponent > lowest_ + kBinades) {
      drain(sum);
      lowest_ = greater(exponent + 8 - kBinades, int{ValueSum::kLowestExponent});
    }
    held_ += int128{significand} << (exponent - lowest_);
  }

  __device__ void drain(ValueSum& sum) {
    if (held_ == 0) return;
    sum.add(static_cast<int64_t>(held_) & INT64_MAX, lowest_, SharedAdd{});
    sum.add(static_cast<int64_t>(held_ >> 63), lowest_ + 63, SharedAdd{});
    held_ = 0;
  }

 private:
  static constexpr int kBinades = 40;  // with 53 bits a term and 2^32 terms, 125 bits

  int128 held_ = 0;
  int lowest_ = 0;
};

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
  for (int k = threadIdx.x; k < sizeof(Totals) / 8; k += blockDim.x)
    reinterpret_cast<int64_t*>(&totals)[k] = 0;
  __syncthreads();
  const PairBlock& block = arguments.block;
  const int64_t i = block.row_first + blockIdx.x;
  const Rows values{arguments.values, arguments.type};
  const int64_t offset = block.offset(i);
  WindowSum window;
  for (int64_t j = block.first_column(i) + threadIdx.x; j < block.column_end; j += blockDim.x) {
    if (j == i && arguments.skip_diagonal) continue;
    if (!is_float(values.type)) {
      const auto value = element_as<int64_t>(values, offset + j, 0);
      window.add(value & UINT32_MAX, 0, totals.sums.values);
      window.add(values.type == DType::uint64 ? (value >> 32) & UINT32_MAX : value >> 32, 32,
                 totals.sums.values);
    } else if (const auto value = element_as<double>(values, offset + j, 0); is_finite(value)) {
      window.add(Decoded<double>(value).significand(), Decoded<double>(value).exponent, totals.sums.values);
    } else {
      SharedAdd{}(totals.sums.counter_of(value), 1);
    }
  }
  window.drain(totals.sums.values);
  __syncthreads();
  if (threadIdx.x != 0) return;
  totals.count = block.column_end - block.first_column(i) - (arguments.skip_diagonal ? 1 : 0);
  write_statistics<Pass::sum>(totals, totals.sums.values.used(), arguments.type, arguments.query,
                              arguments.results + blockIdx.x);
}

// Calls `reduce(run, values)` for chunks of at most `most` pairs.
template <class Reduce>
void each_chunk(const PairPlan& plan, int64_t most, const Share& report, Reduce reduce) {
  if (plan.size() == 0) return;
  const PairEngine engine(plan, nullptr);
  const auto values = allocate_in_stream(lesser(most, plan.size()) * size_of(plan.result), nullptr);
  for (int64_t first = plan.first(); first < plan.end();) {
    const PairRun run = next_run(plan.order, first, plan.end(), most);
    engine.fill(run.block, values.get(), nullptr);
    reduce(run, values.get());
    first += run.count;
    report(static_cast<double>(first - plan.first()) / plan.size());
  }
}

}  // namespace

Totals total_of_pairs(const PairPlan& plan, int64_t memory, const Share& report) {
  Totals totals = Totals::none();
  each_chunk(plan, memory / size_of(plan.result), report, [&](const PairRun& run, const void* values) {
    totals.merge(totals_of("pairs", {values, run.count, plan.result, true}, nullptr));
  });
  return totals;
}

void sum_rows(const RowSums& job, int64_t memory, const Share& report) {
  const PairPlan& plan = job.plan;
  const auto results = allocate_in_stream((plan.row_end - plan.row_first) * sizeof(Int128), nullptr);
  const int64_t most = greater(lesser<int64_t>(memory / size_of(plan.result), 1 << 30), plan.order.columns);
  const int warps = static_cast<int>(lesser<int64_t>(divide_up<int64_t>(plan.order.columns, 16 * kWarp), 32));
  each_chunk(plan, most, report, [&](const PairRun& run, const void* values) {
    const int64_t done = run.block.row_first - plan.row_first;
    const int64_t rows = run.block.row_end - run.block.row_first;
    Int128* const own = static_cast<Int128*>(results.get()) + done;
    launch_over(row_sums_kernel, rows * warps * kWarp,
                {run.block, values, plan.result, job.skip_diagonal, job.query, own}, warps);
    copy_to_host(job.results + done, own, rows * sizeof(Int128), nullptr);
  });
}

}  // namespace onefold::cuda
