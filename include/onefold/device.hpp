// GPUs and streams, and small helpers for your own kernels. Needs no CUDA header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

struct CUstream_st;

namespace onefold {

/// The same type as `cudaStream_t`. Null is the legacy default stream.
using Stream = CUstream_st*;

/// Where work on host data or on a file runs.
struct Device {
  int gpu = -1;  ///< the CUDA device number, or -1 for the CPU

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {index}; }
  constexpr bool is_gpu() const { return gpu >= 0; }
  std::string name() const { return is_gpu() ? "cuda:" + std::to_string(gpu) : "cpu"; }
  friend constexpr bool operator==(Device a, Device b) { return a.gpu == b.gpu; }
  friend constexpr bool operator!=(Device a, Device b) { return a.gpu != b.gpu; }
};

struct CpuInfo {
  int threads;       ///< used unless a call says otherwise
  std::string simd;  ///< "avx512", "avx2" or "scalar"
};

struct GpuInfo {
  int index;
  std::string name;
  int compute_major;
  int compute_minor;
  int multiprocessors;
  std::int64_t memory_bytes;
};

CpuInfo cpu_info();

/// Those that this build has code for. Empty where there is no GPU, no driver or no CUDA in this build.
std::vector<GpuInfo> gpus();

bool has_gpu();

/// Why `has_gpu()` is false; empty when it is true.
std::string why_no_gpu();

/// A captured call cannot throw for a bad offset, label, weight or term, or for an overflow. It records the
/// fault, and its float results are NaN or its sums wrap. This waits for the GPUs that have run such calls,
/// and throws for the first fault since it was last called.
void check_faults();

/// The first argument of a call that queues its work on a stream and does not wait.
struct On {
  Stream stream;
};

constexpr On on(Stream stream) { return {stream}; }

/// Device memory of the caller's that receives a result. The address of a `__device__` variable works too.
template <class T>
struct Into {
  T* pointer;
};

template <class T>
constexpr Into<T> into(T* pointer) {
  return {pointer};
}

namespace detail {
void check_status(int status, const char* file, int line);
}

/// Throws DeviceError or OutOfMemory, with the caller's file and line, unless `status` is `cudaSuccess`.
template <class CudaError, std::enable_if_t<std::is_enum_v<CudaError>, int> = 0>
void check(CudaError status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  detail::check_status(static_cast<int>(status), file, line);
}

#ifdef __CUDACC__
/// Call it after `kernel<<<...>>>(...)`: a launch that fails says nothing by itself. Does not wait.
inline void check_launch(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  check(cudaGetLastError(), file, line);
}
#endif

/// Times a stream's work with CUDA events, from construction on.
class StreamTimer {
 public:
  explicit StreamTimer(Stream stream = nullptr);

  /// Waits for the work queued so far.
  double seconds() const;

 private:
  Stream stream_;
  std::shared_ptr<void> start_;
};

}  // namespace onefold
