// Typed scratch memory in stream order, and launches of kernels that take one job.
#pragma once

#include <span>

#include "cuda/runtime/launch.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"
#include "onefold/exact/portable.hpp"

namespace onefold::cuda {

// Queues a copy that neither waits nor reads `from` after it returns, up to kMostQueuedBytes: the bytes
// travel as kernel arguments. A larger copy waits.
inline constexpr std::size_t kMostQueuedBytes = 64 << 10;
void upload(const char* operation, void* to, const void* from, std::size_t bytes, cudaStream_t stream);

template <class T>
class Scratch {
 public:
  Scratch(std::size_t count, cudaStream_t stream)
      : memory_(allocate_in_stream(count * sizeof(T), stream)), count_(count), stream_(stream) {}

  static Scratch zeroed(std::size_t count, cudaStream_t stream) {
    Scratch scratch(count, stream);
    if (count > 0) check(cudaMemsetAsync(scratch.data(), 0, count * sizeof(T), stream), "clearing memory");
    return scratch;
  }

  static Scratch copy_of(const char* operation, std::span<const T> values, cudaStream_t stream) {
    Scratch scratch(values.size(), stream);
    upload(operation, scratch.data(), values.data(), values.size_bytes(), stream);
    return scratch;
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

  // Waits.
  void copy_to(T* host, const char* operation) const {
    check(cudaMemcpyAsync(host, data(), count_ * sizeof(T), cudaMemcpyDeviceToHost, stream_), operation);
    check(cudaStreamSynchronize(stream_), operation);
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t count_;
  cudaStream_t stream_;
};

// Shared memory comes in whole KiB, so that few residencies are ever measured.
template <class Job>
class Kernel {
 public:
  Kernel(void (*function)(Job), int warps, int shared_bytes = 0)
      : function_(reinterpret_cast<const void*>(function)),
        needs_{warps, detail::divide_up(shared_bytes, 1024) * 1024},
        residency_(residency_of(function_, needs_)) {}

  int resident_blocks() const { return residency_.blocks; }
  int resident_warps() const { return resident_blocks() * needs_.most_warps; }
  int multiprocessors() const { return residency_.multiprocessors; }

  // For kernels that stride over the grid, and so may get fewer blocks than they could use.
  void launch(std::int64_t blocks, const Job& job, cudaStream_t stream) const {
    if (blocks == 0) return;
    cuda::launch(function_, static_cast<unsigned>(detail::lesser<std::int64_t>(blocks, 1 << 30)),
                 needs_.most_warps, needs_, &job, stream);
  }

  void launch_warps(std::int64_t warps, const Job& job, cudaStream_t stream) const {
    launch(detail::divide_up<std::int64_t>(warps, needs_.most_warps), job, stream);
  }

  // Enough blocks to fill the GPU, if each gets `least` of the items; and so many that none gets over 2^27.
  std::int64_t blocks_for(std::int64_t items, std::int64_t least) const {
    return detail::greater(detail::lesser<std::int64_t>(detail::divide_up(items, least), resident_blocks()),
                           (items >> 26) + 1);
  }

 private:
  const void* function_;
  BlockNeeds needs_;
  Residency residency_;
};

// A thread for each of `count` items.
template <class Job>
void launch_for_each(void (*function)(Job), std::int64_t count, const Job& job, cudaStream_t stream) {
  Kernel<Job>(function, 8).launch_warps(detail::divide_up<std::int64_t>(count, 32), job, stream);
}

// For CUB's algorithms: `call(scratch, bytes)` is first asked for its memory, and then given it.
template <class Call>
void run_with_scratch(const char* operation, cudaStream_t stream, Call call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes), operation);
  check(call(Scratch<char>(bytes, stream).data(), bytes), operation);
}

// For one block on the current GPU.
inline int most_shared_bytes() { return attribute_of(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

}  // namespace onefold::cuda
