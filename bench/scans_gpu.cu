// Prefix sums and rolling statistics of 2^28 values, beside CUB's inexact scan.
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>

#include "gpu.cuh"

namespace onefold::bench {
namespace {

constexpr int kCount = 1 << 28;
constexpr int kSide = 1 << 14;

template <class T>
void scans(const Table& table) {
  DeviceArray<T> input(kCount);
  DeviceArray<T> output(kCount);
  DeviceArray<char> scratch(16 << 20);
  std::size_t scratch_bytes = scratch.size();
  const auto x = view(input, {-1});
  const auto square = view(input, {kSide, kSide});
  const auto out = into(output.data());
  const Contender cub_scan = [&] {
    check(cub::DeviceScan::InclusiveSum(scratch.data(), scratch_bytes, input.data(), output.data(), kCount));
  };
  std::vector<std::string> names = {"cumsum", "cumsum of rows", "cumsum of columns"};
  std::vector<Contender> jobs = {[&] { cumsum(on(nullptr), x, all_axes(), out); },
                                 [&] { cumsum(on(nullptr), square, axes(1), out); },
                                 [&] { cumsum(on(nullptr), square, axes(0), out); }};
  for (const int length : {3, 1000, 1'000'000}) {
    for (const char* name : {"mean", "std", "max"}) {
      names.push_back(join("rolling ", name, ", window ", length));
      jobs.emplace_back([=] {
        detail::ScanPlan::rolling(name, x.untyped(), {length}, std::nullopt, {})
            .run(out.pointer, detail::Context::queued({nullptr}));
      });
    }
  }
  jobs.push_back(cub_scan);
  fill<T>(input.data(), kCount * sizeof(T), Data::normal);
  const std::vector<double> normal = race(jobs, 5, gpu_seconds);
  fill<T>(input.data(), kCount * sizeof(T), Data::wide);
  for (std::size_t k = 0; k < names.size(); ++k) {
    // Most squares of wide float64 data are past its range, and take the exact finish: too slow to wait for.
    const bool waits = sizeof(T) == 4 || !names[k].starts_with("rolling std");
    table.row({join(name_of(dtype_of<T>), ", ", names[k]), fixed(normal[k] * 1e3, 2),
               fixed(normal[k] / normal.back(), 2), waits ? fixed(gpu_seconds(jobs[k]) / normal[k], 1) : ""});
  }
}

template <class Sum>
struct Widen {
  template <class T>
  __device__ Sum operator()(T value) const {
    return static_cast<Sum>(value);
  }
};

// CUB converts each element as it reads it.
template <class T, class Sum>
void widening_cumsum(const Table& table) {
  DeviceArray<T> input(kCount);
  DeviceArray<Sum> output(kCount);
  DeviceArray<char> scratch(16 << 20);
  std::size_t scratch_bytes = scratch.size();
  fill<T>(input.data(), kCount * sizeof(T), Data::normal);
  const thrust::transform_iterator<Widen<Sum>, const T*, Sum, Sum> widened(input.data(), {});
  const std::vector<double> seconds = race(
      {[&] { cumsum(on(nullptr), view(input, {-1}), all_axes(), into(output.data())); },
       [&] {
         check(cub::DeviceScan::InclusiveSum(scratch.data(), scratch_bytes, widened, output.data(), kCount));
       }},
      5, gpu_seconds);
  table.row({join(name_of(dtype_of<T>), " to ", name_of(dtype_of<Sum>), ", cumsum"),
             fixed(seconds[0] * 1e3, 2), fixed(seconds[0] / seconds[1], 2), ""});
}

}  // namespace
}  // namespace onefold::bench

int main() {
  using namespace onefold::bench;
  const Table table("gpu-scans", cub_caption(), {"Job", "ms", "Over CUB's scan", "Wide data, over normal"});
  scans<float>(table);
  scans<double>(table);
  widening_cumsum<onefold::BFloat16, float>(table);
  widening_cumsum<std::int32_t, std::int64_t>(table);
  widening_cumsum<std::int8_t, std::int64_t>(table);
}
