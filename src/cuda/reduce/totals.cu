// One exact total: blocks add to one long accumulator, and the last of them, or a small kernel, rounds it.
#include "cuda/arrays.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/whole/job.hpp"
#include "cuda/runtime/scratch.hpp"
#include "onefold/detail/functor_core.hpp"
#include "onefold/exact/block_sum.cuh"
#include "reduce/total.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = kFunctorThreads / kWarp;

struct DotJob {
  Outputs outputs;
  Meeting* meeting;  // null for a single block
  Lines lines;
};

// Products of 32-bit integers, as the sums of their halves. A thread has at most 2^19, so doubles hold those.
struct HalfProducts {
  int64_t low = 0;
  int64_t high = 0;

  template <class Integer, class X, class Y>
  __device__ void add(const X& x, const Y& y, int count) {
#pragma unroll
    for (int k = 0; k < count; ++k) {
      using Wide = std::conditional_t<std::is_signed_v<Integer>, int64_t, uint64_t>;
      const Wide product = Wide{static_cast<Integer>(x[k])} * static_cast<Integer>(y[k]);
      low += static_cast<uint32_t>(product);
      high += static_cast<int64_t>(product >> 32);
    }
  }
};

// Called by the whole block, which has added to `total`. The last to arrive rounds it, and leaves it zero.
__device__ __noinline__ void put_if_last(const DotJob& job, Sums& total, Sums& shared) {
  if (job.meeting != nullptr) {
    if (!arrives_last(job.meeting->arrived, gridDim.x)) return;
    for (unsigned k = threadIdx.x; k < sizeof(Sums) / 8; k += blockDim.x) {
      int64_t* word = reinterpret_cast<int64_t*>(&total) + k;
      reinterpret_cast<int64_t*>(&shared)[k] = __ldcg(word);
      *word = 0;
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) put_total(job.outputs, shared);
}

template <class T>
__global__ void __launch_bounds__(kFunctorThreads, 4) dot_kernel(const __grid_constant__ DotJob job) {
  constexpr bool kIsInt32 = std::is_same_v<T, LongInteger<uint32_t>>;
  constexpr int kCount = std::is_void_v<T> ? kBatch<T> : kBatch<T> / 2;
  __shared__ Sums shared;
  if (job.meeting == nullptr) clear_block_sums(shared);
  std::conditional_t<kReadsFloat32<T> || kIsInt32, ShortBlockSum,
                     BlockSum<2 * kLeastUnit<double>, (2 * kGreatestUnit<double>)+53>>
      sum;
  HalfProducts halves;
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
    if constexpr (kIsInt32) {
      type == DType::int32 ? halves.add<int32_t>(x, y, kCount) : halves.add<uint32_t>(x, y, kCount);
    } else if constexpr (kReadsFloat32<T>) {
      sum.add_terms([&](auto use) { each([&](double a, double b) { use(a * b); }); });
    } else {
      sum.add_products(each);
    }
  }
  if constexpr (kIsInt32) {
    sum.add_terms([&](auto use) {
      use(static_cast<double>(halves.low));
      use(static_cast<double>(halves.high) * 0x1p32);
    });
  }
  Sums& total = job.meeting != nullptr ? job.meeting->sums : shared;
  sum.finish(total);
  put_if_last(job, total, shared);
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
  const Kernel<DotJob> kernel(visit_value_reader(lines, []<class T>() { return &dot_kernel<T>; }), kWarps);
  const int64_t blocks = kernel.blocks_for(lines.length, 8 * kFunctorThreads);
  if (blocks == 1) return kernel.launch(1, {outputs, nullptr, lines}, stream);
  const Workspace workspace(stream);
  kernel.launch(blocks, {outputs, static_cast<Meeting*>(workspace.data()), lines}, stream);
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
