#include "accumulator/user_code.hpp"

#include <thread>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace onefold::testing {
namespace {

using std::int64_t;

// A thread's terms.
struct Share {
  int64_t first;
  int64_t step;
};

template <class T>
ONEFOLD_INLINE void add_share(Accumulator<T>& sum, Terms<T> terms, Share share, bool subtracts = false) {
  for (int64_t k = share.first; k < terms.count; k += share.step) {
    for (int64_t time = 0; time < terms.times; ++time) {
      if (terms.b != nullptr) {
        sum.add_product(terms.a[k], terms.b[k]);
      } else if (subtracts) {
        sum -= terms.a[k];
      } else {
        sum += terms.a[k];
      }
    }
  }
}

template <class T>
ONEFOLD_INLINE void put(const Accumulator<T>& sum, Total<T>* total) {
  total->as_float = sum.template value<float>();
  total->as_double = sum.template value<double>();
  total->sum = sum;
}

template <class T>
ONEFOLD_HD void add_alone(Way way, Terms<T> terms, Total<T>* total) {
  Accumulator<T> sum;
  if (way == Way::merged) {
    for (int part = 0; part < 7; ++part) {
      Accumulator<T> some;
      add_share(some, terms, {part, 7});
      sum = some + sum;
    }
  } else {
    add_share(sum, terms, {0, 1}, way == Way::subtracted);
  }
  put(sum, total);
}

template <class T>
ONEFOLD_HD void add_atomically(Way way, Terms<T> terms, Share share, Accumulator<T>* total) {
  if (way == Way::each_atomic && terms.b == nullptr) {
    for (int64_t k = share.first; k < terms.count * terms.times; k += share.step)
      atomic_add(total, terms.a[k % terms.count]);
    return;
  }
  Accumulator<T> mine;
  add_share(mine, terms, share);
  atomic_add(total, mine);
}

template <class T>
ONEFOLD_HD void deposit_share(Terms<T> terms, const int* indices, Share share, AccumulatorsRef<T> cells) {
  for (int64_t k = share.first; k < terms.count; k += share.step) {
    if (terms.b != nullptr) {
      atomic_add(cells[indices[k]], Accumulator<T>().add_product(terms.a[k], terms.b[k]));
    } else if (k % 3 == 0) {
      for (int64_t time = 0; time < terms.times; ++time) atomic_add(&cells[indices[k]], terms.a[k]);
    } else {
      for (int64_t time = terms.times; time > 0; --time) atomic_add(cells + indices[k], terms.a[k]);
    }
  }
}

template <class Work>
void on_threads(unsigned count, Work work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (unsigned k = 0; k < count; ++k) {
    threads.emplace_back([=] {
#ifdef __x86_64__
      _mm_setcsr(_mm_getcsr() | 0x8040);  // as linking with -ffast-math does
#endif
      work(Share{k, count});
    });
  }
  for (std::thread& thread : threads) thread.join();
}

#ifdef __CUDACC__
__device__ unsigned thread_in_block() {
  return threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
}

__device__ Share own_share() {
  const int64_t threads = blockDim.x * blockDim.y * blockDim.z;
  return {(blockIdx.x * threads) + thread_in_block(), gridDim.x * threads};
}

template <class T>
__global__ void alone_kernel(Way way, Terms<T> terms, Total<T>* total) {
  add_alone(way, terms, total);
}

template <class T>
__global__ void __launch_bounds__(1024) together_kernel(Way way, Terms<T> terms, Accumulator<T>* total) {
  if (way < Way::block_sum) return add_atomically(way, terms, own_share(), total);
  __shared__ SumStorage<T> storage[32];
  const unsigned thread = thread_in_block();
  Accumulator<T> mine;
  add_share(mine, terms, own_share());
  if (way == Way::block_sum) {
    block_sum(T{1}, storage[0]);  // the storage is used again at once
    const auto& sum = block_sum(mine, storage[0]);
    if (thread + 1 == blockDim.x) atomic_add(total, sum);
  } else {
    const unsigned side = way == Way::odd_even_warp ? thread % 2 : 0;
    const unsigned lanes = way == Way::odd_even_warp ? 0x55555555U << side : ~0U;
    const auto& sum = warp_sum(mine, storage[(thread / 32) + (16 * side)], lanes);
    if (thread % 32 == side) atomic_add(total, sum);
  }
}

template <class T>
__global__ void put_kernel(Total<T>* total) {
  put(total->sum, total);
}

template <class T>
__global__ void __launch_bounds__(1024)
    deposit_kernel(Terms<T> terms, const int* indices, AccumulatorsRef<T> cells) {
  deposit_share(terms, indices, own_share(), cells);
}

dim3 block_of(const Launch& launch) { return {launch.block[0], launch.block[1], launch.block[2]}; }
#endif

}  // namespace

template <class T>
void UserCode<T>::add_up(Way way, Terms<T> terms, Launch launch, Total<T>* total) {
  const bool is_alone = way < Way::each_atomic;
#ifdef __CUDACC__
  if (launch.on_gpu) {
    if (is_alone) {
      alone_kernel<<<1, 1>>>(way, terms, total);
    } else {
      together_kernel<<<launch.blocks, block_of(launch)>>>(way, terms, &total->sum);
      put_kernel<<<1, 1>>>(total);
    }
    return check_launch();
  }
#endif
  if (!is_alone)
    on_threads(launch.blocks, [=](Share share) { add_atomically(way, terms, share, &total->sum); });
  on_threads(1, [=](Share /*share*/) { is_alone ? add_alone(way, terms, total) : put(total->sum, total); });
}

template <class T>
void UserCode<T>::deposit(Terms<T> terms, const int* indices, Launch launch, AccumulatorsRef<T> cells) {
#ifdef __CUDACC__
  if (launch.on_gpu) {
    deposit_kernel<<<launch.blocks, block_of(launch), 0, launch.stream>>>(terms, indices, cells);
    return check_launch();
  }
#endif
  on_threads(launch.blocks, [=](Share share) {
    if (share.first != 1 || terms.b != nullptr || terms.times != 1)
      return deposit_share(terms, indices, share, cells);
    PendingAdds adds(cells);
    for (int64_t k = share.first; k < terms.count; k += share.step) adds.add(indices[k], terms.a[k]);
  });
}

template struct UserCode<float>;
template struct UserCode<double>;
template struct UserCode<std::int64_t>;
template struct UserCode<std::uint64_t>;

}  // namespace onefold::testing
