// Streams and graphs for the tests that nvcc compiles.
#pragma once

#include <onefold/device.hpp>

namespace onefold::testing {

struct OwnStream {
  cudaStream_t handle = nullptr;

  OwnStream() { check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  ~OwnStream() { cudaStreamDestroy(handle); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  operator cudaStream_t() const { return handle; }
};

// Gives up after some seconds, so that a call which wrongly waits fails the test instead of hanging it.
static __global__ void hold(const volatile int* released) {
  for (int k = 0; k < 5'000'000 && *released == 0; ++k) __nanosleep(1000);
}

template <class Work>
cudaGraph_t capture(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

}  // namespace onefold::testing
