// Loops and kernels as a user would write them. They are compiled as C++17 with fast math, and the host's run
// with subnormals flushed. T is float, double, int64_t or uint64_t.
#pragma once

#include <onefold/accumulator.hpp>

namespace onefold::testing {

// Each thread has an Accumulator, but for `each_atomic`.
enum class Way : std::uint8_t {
  one_thread,
  subtracted,  // one thread, which subtracts each term; not for products
  merged,      // one thread, with an Accumulator for each few terms
  each_atomic,
  thread_atomic,
  block_sum,  // these three are for a GPU
  warp_sum,
  odd_even_warp,  // the odd lanes and the even ones have a warp_sum each; up to 512 threads
};

// Term k is a[k], or a[k] * b[k] if there is a `b`. Each is added `times` times.
template <class T>
struct Terms {
  const T* a;
  const T* b;
  std::int64_t count;
  std::int64_t times = 1;
};

// A host runs one thread for each block.
struct Launch {
  bool on_gpu;
  unsigned blocks = 3;
  unsigned block[3] = {96, 1, 1};
  Stream stream = nullptr;
};

template <class T>
struct Total {
  Accumulator<T> sum;
  float as_float = 0;  // both rounded where they were summed
  double as_double = 0;
};

template <class T>
struct UserCode {
  // `total` is zero.
  static void add_up(Way way, Terms<T> terms, Launch launch, Total<T>* total);

  // Term k goes to cell `indices[k]`; a product goes by way of an Accumulator. Threads diverge before they
  // add.
  // One of the host's has PendingAdds.
  static void deposit(Terms<T> terms, const int* indices, Launch launch, AccumulatorsRef<T> cells);
};

}  // namespace onefold::testing
