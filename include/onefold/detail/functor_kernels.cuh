// The kernels that a caller's functor is compiled into, under the caller's flags.
#pragma once

#include "onefold/detail/block.cuh"
#include "onefold/detail/functor_core.hpp"
#include "onefold/detail/spilling_sum.hpp"

namespace onefold::cuda {

// Both are called by the whole block, whose `sums` are in shared memory.
__device__ inline void clear_block_sums(Sums& sums) {
  for (unsigned k = threadIdx.x; k < sizeof(Sums) / 8; k += blockDim.x)
    reinterpret_cast<int64_t*>(&sums)[k] = 0;
  __syncthreads();
}

// Each digit goes over in two halves, so that `total` takes 2^30 blocks without a carry.
__device__ inline void add_block_sums(const Sums& sums, Sums& total) {
  __syncthreads();
  const auto add = [](int64_t& word, int64_t part) {
    if (part != 0)
      atomicAdd(reinterpret_cast<unsigned long long*>(&word), static_cast<unsigned long long>(part));
  };
  const auto add_digits = [&](const int64_t* from, int64_t* to, unsigned count) {
    for (unsigned k = threadIdx.x; k < count; k += blockDim.x) {
      add(to[k], (k + 1 < count ? from[k] & ValueSum::kMask : from[k]) + (k > 0 ? from[k - 1] >> 32 : 0));
    }
  };
  add_digits(sums.values.digits, total.values.digits, ValueSum::kDigitCount);
  add_digits(sums.squares.digits, total.squares.digits, SquareSum::kDigitCount);
  if (threadIdx.x == 0) add(total.nans, sums.nans);
  if (threadIdx.x < 2) add(total.infinities[threadIdx.x], sums.infinities[threadIdx.x]);
}

// No flag flushes this conversion, or fuses the functor's last product into the sum.
template <class Value>
__device__ double exactly_as_double(Value value) {
  if constexpr (std::is_same_v<Value, double>) {
    return __dadd_rn(value, 0.0);
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<double>(value);
  } else {
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(static_cast<float>(value)));
    return wide;
  }
}

template <class Value, class Term>
__global__ void __launch_bounds__(kFunctorThreads)
    sum_terms_kernel(const Term term, int64_t count, Sums* total) {
  constexpr int kBatch = 8;
  __shared__ Sums sums;
  clear_block_sums(sums);
  SpillingSum mine;
  const auto add = [&](Value value) {
    if constexpr (std::is_integral_v<Value> && sizeof(Value) == 8) {
      mine.add_safe(static_cast<double>(value >> 32) * 0x1p32, sums.values, SharedAdd{});
      mine.add_safe(static_cast<double>(value & 0xffffffff), sums.values, SharedAdd{});
    } else {
      mine.add_any(exactly_as_double(value), sums, SharedAdd{});
    }
  };
  const int64_t step = int64_t{gridDim.x} * kFunctorThreads;
  int64_t index = (int64_t{blockIdx.x} * kFunctorThreads) + threadIdx.x;
  for (; index + ((kBatch - 1) * step) < count; index += kBatch * step) {
    Value values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = term(index + (k * step));
#pragma unroll
    for (const Value& value : values) add(value);
  }
  for (; index < count; index += step) add(term(index));
  mine.finish(sums.values, SharedAdd{});
  add_block_sums(sums, *total);
}

// Each block combines its share of the terms, which is not empty, into `results[blockIdx.x]`.
template <class Value, class Term, class Operator>
__global__ void __launch_bounds__(kFunctorThreads)
    fold_terms_kernel(const Term term, int64_t count, const Operator combine, Value* results) {
  __shared__ uint4 room[divide_up(kFunctorThreads * sizeof(Value), sizeof(uint4))];
  auto* values = reinterpret_cast<Value*>(room);
  const int64_t step = int64_t{gridDim.x} * kFunctorThreads;
  const int64_t first = int64_t{blockIdx.x} * kFunctorThreads;
  const auto holders = static_cast<unsigned>(lesser<int64_t>(kFunctorThreads, count - first));
  if (threadIdx.x < holders) {
    Value mine = term(first + threadIdx.x);
#pragma unroll 8
    for (int64_t index = first + threadIdx.x + step; index < count; index += step) {
      mine = combine(mine, Value(term(index)));
    }
    values[threadIdx.x] = mine;
  }
  for (unsigned half = kFunctorThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half && threadIdx.x + half < holders) {
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
    }
  }
  if (threadIdx.x == 0) results[blockIdx.x] = values[0];
}

template <class Value>
struct InitialAndPartials {
  Value initial;
  const Value* partials;

  __device__ Value operator()(int64_t index) const { return index == 0 ? initial : partials[index - 1]; }
};

template <class Value, class Term, class Operator>
void launch_fold(const Term& term, int64_t count, const Value& initial, const Operator& combine,
                 unsigned blocks, Value* partials, Value* result, Stream stream) {
  if (blocks > 0) {
    fold_terms_kernel<<<blocks, kFunctorThreads, 0, stream>>>(term, count, combine, partials);
    check_launch();
  }
  fold_terms_kernel<<<1, kFunctorThreads, 0, stream>>>(InitialAndPartials<Value>{initial, partials},
                                                       int64_t{blocks} + 1, combine, result);
  check_launch();
}

}  // namespace onefold::cuda
