// Axes, segments, groups, dot, histograms and the median of 2^28 values, beside PyTorch, CuPy and CUB.
#include <cub/device/device_segmented_reduce.cuh>
#include <random>

#include "arrays_peers.hpp"
#include "gpu.cuh"

namespace onefold::bench {
namespace {

using std::int64_t;

constexpr int64_t kCount = 1 << 28;
constexpr double kGigabytes = 4.0 * kCount / 1e9;
constexpr On kQueued = on(nullptr);

__global__ void fill_labels(int* labels, int groups) {
  const std::size_t k = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  labels[k] = static_cast<int>(random_bits(~k) % groups);
}

struct Square {
  __host__ __device__ float operator()(float value) const { return value * value; }
};

double time_of(const Contender& run) { return race({run}, 9, gpu_seconds)[0]; }

struct Bench {
  Peers peers{"gpu", kCount};
  DeviceArray<float> memory{kCount};
  DeviceArray<float> results{kCount};
  DeviceView<const float> x = fill<float>(memory.data(), 4 * kCount, Data::narrow);

  void axis_sums() {
    const Table table(
        "gpu-axes", gpu_caption(),
        {"Row length", "Axis", "onefold, GB/s", "PyTorch", "CuPy", "Time over the faster peer's"});
    for (const int64_t width : kRowLengths) {
      const int64_t rows = kCount / width;
      for (const int axis : {0, 1}) {
        const double ours = time_of(
            [&] { sum(kQueued, view(x, {rows, width}, {width, 1}), axes(axis), into(results.data())); });
        const double gigabytes = 4e-9 * static_cast<double>((rows * width) + (axis == 0 ? width : rows));
        const double torch = peers.seconds("torch", join("sum-", width, "-", axis));
        const double cupy = peers.seconds("cupy", join("sum-", width, "-", axis));
        table.row({join(width), join(axis), ratio(gigabytes, ours, 0), ratio(gigabytes, torch, 0),
                   ratio(gigabytes, cupy, 0), ratio(ours, cupy > 0 ? std::min(torch, cupy) : torch, 2)});
      }
    }
  }

  void segment_sums(const Table& table, const std::string& name, const std::function<int64_t()>& length) {
    std::vector<int64_t> list{0};
    while (list.back() < kCount) list.push_back(std::min(kCount, list.back() + length()));
    const DeviceArray offsets(list);
    const int64_t count = std::ssize(list) - 1;
    std::size_t bytes = 0;
    const auto cub_sum = [&](void* scratch) {
      check(cub::DeviceSegmentedReduce::Sum(scratch, bytes, x.data(), results.data(), count, offsets.data(),
                                            offsets.data() + 1));
    };
    cub_sum(nullptr);
    DeviceArray<char> scratch(bytes);
    const double ours = time_of([&] { sum(kQueued, x, segments(offsets), into(results.data())); });
    const double theirs = race({[&] { cub_sum(scratch.data()); }}, 3, gpu_seconds)[0];
    const double gigabytes = kGigabytes + (12e-9 * static_cast<double>(count));
    table.row({name, ratio(gigabytes, ours, 0), ratio(gigabytes, theirs, 0)});
  }

  void segment_sums() {
    const Table table("gpu-segments", gpu_caption(), {"Mean length", "onefold, GB/s", "CUB"});
    std::mt19937_64 random(1);
    for (const int64_t mean : {4, 6, 8, 16, 32, 64, 256, 1024, 4096, 1 << 16, 1 << 20, 1 << 24}) {
      segment_sums(table, join(mean), [&] { return static_cast<int64_t>(random() % ((2 * mean) + 1)); });
    }
    segment_sums(table, "one segment", [] { return kCount; });
    std::geometric_distribution<int64_t> geometric(1.0 / 17);
    segment_sums(table, "16, geometric", [&] { return geometric(random); });
    segment_sums(table, "4, and one in 2^18 of 2^20",
                 [&] { return random() % (1 << 18) == 0 ? 1 << 20 : random() % 9; });
  }

  void other_jobs() {
    const Table table("gpu-array-jobs", gpu_caption(), {"Job", "onefold, GB/s", "PyTorch", "CuPy"});
    const auto row = [&](const std::string& name, const std::string& job, const Contender& run,
                         double gigabytes = kGigabytes) {
      table.row({name, ratio(gigabytes, time_of(run), 0), ratio(gigabytes, peers.seconds("torch", job), 0),
                 ratio(gigabytes, peers.seconds("cupy", job), 0)});
    };
    const auto to = into(results.data());
    const auto counts = into(reinterpret_cast<int64_t*>(results.data()));
    row("dot of two halves", "dot",
        [&] { dot(kQueued, slice(x, 0, 0, kCount / 2), slice(x, 0, kCount / 2, kCount), to); });
    row("histogram, 256 bins", "histogram", [&] { histogram(kQueued, x, even_bins(256, -1, 1), counts); });
    row("the same, all in one bin", "one-bin",
        [&] { histogram(kQueued, x, even_bins(256, -1, 1023), counts); });
    row("median", "median", [&] { median(kQueued, x, all_axes(), to); });
    DeviceArray<int> labels(kCount);
    for (const int count : {1000, 1'000'000}) {
      fill_labels<<<kCount / 256, 256>>>(labels.data(), count);
      row(
          join("sums by ", count, " int32 labels"), join("groups-", count),
          [&] { sum(kQueued, x, groups(labels, count), to); }, 2 * kGigabytes);
    }
    row("transform_sum of squares", "", [&] { transform_sum(kQueued, x, Square{}); });
    const auto square = view(x, {-1, 16384});
    row("median, rows of 16384", "", [&] { median(kQueued, square, axes(1), to); });
    row("median, columns of 16384", "", [&] { median(kQueued, square, axes(0), to); });
    row("max, rows of 16384", "", [&] { max(kQueued, square, axes(1), to); });
    row("var, columns of 16384", "", [&] { var(kQueued, square, axes(0), to); });
    row("sum of int32, columns of 16384", "",
        [&] { sum(kQueued, view(labels, {-1, 16384}), axes(0), counts); });
    const auto doubles = fill<double>(memory.data(), 4 * kCount, Data::narrow);
    row("sum of float64, columns of 8192", "", [&] {
      sum(kQueued, view(doubles, {-1, 16384}), axes(0), into(reinterpret_cast<double*>(results.data())));
    });
    fill<float>(memory.data(), 4 * kCount, Data::wide);
    row("sum over 200 binades, columns of 16384", "", [&] { sum(kQueued, square, axes(0), to); });
    row(
        "sum over 200 binades, rows of 4", "", [&] { sum(kQueued, view(x, {-1, 4}), axes(1), to); },
        1.25 * kGigabytes);
  }
};

}  // namespace
}  // namespace onefold::bench

int main() {
  onefold::bench::Bench bench;
  bench.axis_sums();
  bench.segment_sums();
  bench.other_jobs();
}
