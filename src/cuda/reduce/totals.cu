// One exact total: blocks add to one long accumulator, and a last small kernel rounds it.
#include "cuda/arrays.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/runtime/scratch.hpp"
#include "onefold/detail/functor_core.hpp"
#include "onefold/exact/block_sum.cuh"
#include "reduce/total.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = kFunctorThreads / kWarp;

struct DotJob {
  Lines lines;
  Sums* total;
};

// A batch of 32-bit integers, as doubles, needs more registers than four blocks leave.
template <class T>
constexpr int kDotBlocks = std::is_same_v<T, LongInteger<uint32_t>> ? 3 : 4;

template <class T>
__global__ void __launch_bounds__(kFunctorThreads, kDotBlocks<T>)
    dot_kernel(const __grid_constant__ DotJob job) {
  constexpr int kCount = std::is_void_v<T> ? kBatch<T> : kBatch<T> / 2;
  std::conditional_t<kReadsFloat32<T>, ShortBlockSum,
                     BlockSum<2 * kLeastUnit<double>, (2 * kGreatestUnit<double>)+53>>
      sum;
  const DType type = read_type<T>(job.lines);
  const Line line{job.lines.origin, 0, job.lines.length};
  constexpr int kSpan = kCount * kFunctorThreads;
#pragma unroll 1
  for (int64_t first = int64_t{blockIdx.x} * kSpan; first < line.end; first += int64_t{gridDim.x} * kSpan) {
    const Batch<T, kCount> x(job.lines, line, first + threadIdx.x, kFunctorThreads);
    const Batch<T, kCount, Role::second> y(job.lines, line, first + threadIdx.x, kFunctorThreads);
    const auto each = [&](auto use) {
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        for_each_product(type, value_of(type, x[k]), value_of(type, y[k]), use);
    };
    if constexpr (kReadsFloat32<T>) {
      sum.add_terms([&](auto use) { each([&](double a, double b) { use(a * b); }); });
    } else {
      sum.add_products(each);
    }
  }
  sum.finish(*job.total);
}

struct RoundJob {
  const Sums* total;
  Outputs outputs;
};

__global__ void round_kernel(const __grid_constant__ RoundJob job) {
  __shared__ Sums sums;
  for (unsigned k = threadIdx.x; k < sizeof(Sums) / 8; k += blockDim.x) {
    reinterpret_cast<int64_t*>(&sums)[k] = reinterpret_cast<const int64_t*>(job.total)[k];
  }
  __syncthreads();
  if (threadIdx.x == 0) put_total(job.outputs, sums);
}

// A caller's kernel is not known here, so it gets the blocks that one like it would.
unsigned functor_blocks(int64_t count) {
  return count == 0 ? 0 : Kernel<DotJob>(dot_kernel<float>, kWarps).blocks_for(count, 8 * kFunctorThreads);
}

}  // namespace

void dot(const Lines& lines, const Outputs& outputs, Stream stream) {
  const auto total = Scratch<Sums>::zeroed(1, stream);
  const Kernel<DotJob> kernel(visit_value_reader(lines, []<class T>() { return &dot_kernel<T>; }), kWarps);
  kernel.launch(kernel.blocks_for(lines.length, 8 * kFunctorThreads), {lines, total.data()}, stream);
  Kernel<RoundJob>(round_kernel, kWarps).launch(1, {total.data(), outputs}, stream);
}

void sum_terms(int64_t count, const Outputs& outputs, Stream stream,
               const std::function<void(unsigned, Sums*)>& launch) {
  const auto total = Scratch<Sums>::zeroed(1, stream);
  if (count > 0) launch(functor_blocks(count), total.data());
  Kernel<RoundJob>(round_kernel, kWarps).launch(1, {total.data(), outputs}, stream);
}

void fold_terms(int64_t count, size_t value_bytes, Stream stream,
                const std::function<void(unsigned, void*)>& launch) {
  const unsigned blocks = functor_blocks(count);
  launch(blocks, Scratch<char>(blocks * value_bytes, stream).data());
}

}  // namespace onefold::cuda
