// The kernels that a caller's functor is compiled into, under the caller's flags.
#pragma once

#include "onefold/detail/functor_core.hpp"
#include "onefold/exact/block_sum.cuh"

namespace onefold::detail {

static_assert(kFunctorThreads == kBlockSumThreads);

// No flag flushes this conversion, or fuses the functor's last product into the sum.
template <class Value>
__device__ double exactly_as_double(Value value) {
  if constexpr (std::is_same_v<Value, double>) {
    return __dadd_rn(value, 0.0);
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<double>(value);
  } else {
    return widened_exactly(static_cast<float>(value));
  }
}

// Calls `use` for doubles that add up to `value`.
template <class Value, class Use>
__device__ __forceinline__ void as_doubles(Value value, Use use) {
  if constexpr (std::is_integral_v<Value> && sizeof(Value) == 8) {
    use(static_cast<double>(value >> 32) * 0x1p32);
    use(static_cast<double>(value & 0xffffffff));
  } else {
    use(exactly_as_double(value));
  }
}

template <bool kGivesInteger, class Term>
__global__ void __launch_bounds__(kFunctorThreads)
    sum_terms_kernel(const Term term, int64_t count, Sums* total) {
  using Value = std::remove_cvref_t<decltype(term(count))>;
  static_assert(Element<Value>, "the function must return bool, an integer or a float");
  static_assert(std::is_integral_v<Value> || !kGivesInteger, "only a sum of integers is an Int128");
  constexpr int kBatch = 8;
  std::conditional_t<std::is_same_v<Value, double>, BlockSum<kLeastUnit<double>, kGreatestUnit<double>>,
                     ShortBlockSum>
      sum;
  const auto add = [&](const auto& values) {
    sum.add_terms([&](auto use) {
#pragma unroll
      for (const Value& value : values) as_doubles(value, use);
    });
  };
  const int64_t step = int64_t{gridDim.x} * kFunctorThreads;
  int64_t first = int64_t{blockIdx.x} * kFunctorThreads;
  for (; first + ((kBatch - 1) * step) + kFunctorThreads <= count; first += kBatch * step) {
    Value values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = term(first + threadIdx.x + (k * step));
    add(values);
  }
  for (; first < count; first += step) {
    const Value last[] = {first + threadIdx.x < count ? Value(term(first + threadIdx.x)) : Value{}};
    add(last);
  }
  sum.finish(*total);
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

template <class Value, class Term>
__global__ void __launch_bounds__(kFunctorThreads)
    store_terms_kernel(const Term term, int64_t count, Value* values) {
  const int64_t step = int64_t{gridDim.x} * kFunctorThreads;
  for (int64_t index = (int64_t{blockIdx.x} * kFunctorThreads) + threadIdx.x; index < count; index += step)
    values[index] = term(index);
}

template <class Value, class Term>
void launch_store(const Term& term, int64_t count, Value* values, Stream stream) {
  if (count == 0) return;
  const auto blocks =
      static_cast<unsigned>(lesser<int64_t>(divide_up<int64_t>(count, 4 * kFunctorThreads), 1 << 20));
  store_terms_kernel<<<blocks, kFunctorThreads, 0, stream>>>(term, count, values);
  check_launch();
}

}  // namespace onefold::detail
