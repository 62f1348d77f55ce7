// Whole-array reductions beside CUB and a bare read. Every result stays on the device.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/device/device_reduce.cuh>
#if CUB_VERSION >= 300100
#include <cuda/__execution/determinism.h>
#include <cuda/__execution/require.h>
#endif

#include "gpu.cuh"

namespace onefold::bench {
namespace {

constexpr std::size_t kLargest = std::size_t{4} << 30;
constexpr int kReadLoads = 4;
constexpr int kReadThreads = 256;

// The ceiling: reads whole tiles, and does next to nothing with them.
__global__ void bare_read(const uint4* words, std::size_t count, unsigned* out) {
  constexpr std::size_t kTile = std::size_t{kReadLoads} * kReadThreads;
  unsigned all = 0;
  for (std::size_t at = (blockIdx.x * kTile) + threadIdx.x; at < count; at += gridDim.x * kTile) {
    uint4 loaded[kReadLoads];
    for (int k = 0; k < kReadLoads; ++k) loaded[k] = __ldcs(words + at + (k * kReadThreads));
    for (const uint4& word : loaded) all ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (all == 1) *out = all;
}

struct Bench {
  DeviceArray<char> input{kLargest};
  DeviceArray<char> scratch{64 << 20};
  DeviceArray<std::int64_t> results{16};
  int multiprocessors = gpus().at(0).multiprocessors;
  std::size_t scratch_bytes = scratch.size();

  template <class T>
  T* out() {
    return reinterpret_cast<T*>(results.data());
  }

  Contender read() {
    return [this] {
      bare_read<<<8 * multiprocessors, kReadThreads>>>(reinterpret_cast<uint4*>(input.data()), kLargest / 16,
                                                       out<unsigned>());
    };
  }

  template <class T>
  Contender cub_sum(DeviceView<const T> x) {
    return [=, this] {
      check(cub::DeviceReduce::Sum(scratch.data(), scratch_bytes, x.data(), out<T>(), x.size()));
    };
  }
};

std::string micro(double seconds) { return fixed(seconds * 1e6, 1); }

template <class T>
void float_sums(Bench& bench, const Table& table) {
  for (const std::size_t bytes : {4UL << 10, 16UL << 10, 32UL << 10, 64UL << 10, 1UL << 20, 4UL << 20,
                                  32UL << 20, 256UL << 20, kLargest}) {
    for (const Data data : {Data::normal, Data::wide, Data::cancelling}) {
      if (data == Data::cancelling && bytes > 4 << 20) continue;
      const auto x = fill<T>(bench.input.data(), bytes, data);
      std::vector<Contender> contenders = {[&] { sum(on(nullptr), x); }, bench.cub_sum(x)};
#if CUB_VERSION >= 300100
      contenders.emplace_back([&] {
        const auto reproducible = ::cuda::execution::require(::cuda::execution::determinism::gpu_to_gpu);
        check(cub::DeviceReduce::Sum(x.data(), bench.out<T>(), static_cast<int>(x.size()), reproducible));
      });
#endif
      const std::vector<double> t = race(contenders, bytes == kLargest ? 21 : 101, gpu_seconds);
      table.row({join(name_of(dtype_of<T>), ", ", name_of(data)),
                 detail::size_text(static_cast<double>(bytes)), micro(t[0]), micro(t[1]),
                 fixed(t[0] / t[1], 3), t.size() > 2 ? micro(t[2]) : "",
                 t.size() > 2 ? fixed(t[0] / t[2], 3) : ""});
    }
  }
}

template <class T>
void against_cub(Bench& bench, const Table& table) {
  const auto x = fill<T>(bench.input.data(), kLargest, Data::normal);
  void* scratch = bench.scratch.data();
  const std::vector<double> t =
      race({[&] { sum(on(nullptr), x); }, bench.cub_sum(x), [&] { max(on(nullptr), x); },
            [&] {
              check(cub::DeviceReduce::Max(scratch, bench.scratch_bytes, x.data(), bench.out<T>(), x.size()));
            },
            [&] { argmax(on(nullptr), x); },
            [&] {
              check(cub::DeviceReduce::ArgMax(scratch, bench.scratch_bytes, x.data(), bench.out<T>(),
                                              bench.out<std::int64_t>() + 1, x.size()));
            }},
           21, gpu_seconds);
  int k = 0;
  for (const char* operation : {"sum", "max", "argmax"}) {
    table.row({std::string(name_of(dtype_of<T>)), operation, micro(t[k]), micro(t[k + 1]),
               fixed(t[k] / t[k + 1], 3)});
    k += 2;
  }
}

template <class T>
void against_read(Bench& bench, const Table& table, Data data) {
  const auto x = fill<T>(bench.input.data(), kLargest, data);
  const std::vector<double> t = race({bench.read(), [&] { sum(on(nullptr), x); },
                                      [&] { max(on(nullptr), x); }, [&] { describe(on(nullptr), x); }},
                                     11, gpu_seconds);
  table.row({join(name_of(dtype_of<T>), ", ", std::is_integral_v<T> ? "random bits" : name_of(data)),
             micro(t[0]), fixed(t[1] / t[0], 2), fixed(t[2] / t[0], 2), fixed(t[3] / t[0], 2)});
}

void run() {
  // The reproducible sum allocates for itself; this keeps that cheap.
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  Bench bench;
  const std::string caption = cub_caption();
  {
    const Table table("gpu-float-sums", caption,
                      {"Data", "Size", "onefold, µs", "CUB, µs", "Ratio", "CUB reproducible, µs", "Ratio"});
    float_sums<float>(bench, table);
    float_sums<double>(bench, table);
  }
  {
    const Table table("gpu-integers", caption, {"Type", "Operation", "onefold, µs", "CUB, µs", "Ratio"});
    against_cub<std::int32_t>(bench, table);
    against_cub<std::int64_t>(bench, table);
  }
  const Table table("gpu-against-read", caption, {"Data", "Bare read, µs", "sum", "max", "describe"});
  for (const Data data : {Data::normal, Data::wide}) {
    against_read<float>(bench, table, data);
    against_read<double>(bench, table, data);
  }
  against_read<__half>(bench, table, Data::normal);
  against_read<__nv_bfloat16>(bench, table, Data::normal);
  against_read<std::int8_t>(bench, table, Data::normal);
  against_read<std::int16_t>(bench, table, Data::normal);
  against_read<std::int32_t>(bench, table, Data::normal);
  against_read<std::int64_t>(bench, table, Data::normal);
}

}  // namespace
}  // namespace onefold::bench

int main() { onefold::bench::run(); }
