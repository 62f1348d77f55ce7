// Axes, segments, dot, histograms and the median of 2^28 values, beside PyTorch, CuPy and CUB.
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

__global__ void shift(double* values, double by) {
  values[(std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x] += by;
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
    const Table table("gpu-segments", cub_caption(), {"Mean length", "onefold, GB/s", "CUB"});
    std::mt19937_64 random(1);
    for (const int64_t mean : {4, 6, 8, 16, 32, 64, 256, 1024, 4096, 1 << 16, 1 << 20, 1 << 24}) {
      segment_sums(table, join(mean), [&] { return static_cast<int64_t>(random() % ((2 * mean) + 1)); });
    }
    segment_sums(table, "one segment", [] { return kCount; });
    std::geometric_distribution<int64_t> geometric(1.0 / 17);
    segment_sums(table, "16, geometric", [&] { return geometric(random); });
    segment_sums(table, "4, and one in 2^18 of 2^20",
                 [&] { return random() % (1 << 18) == 0 ? 1 << 20 : random() % 9; });
    refill<float>(Data::wide);
    for (const int64_t mean : {4, 64, 1 << 16})
      segment_sums(table, join(mean, ", wide data"),
                   [&] { return static_cast<int64_t>(random() % ((2 * mean) + 1)); });
    refill<float>(Data::narrow);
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
  }

  // Rows and columns of a few lengths, for one statistic of one array.
  template <class Values, class Reduce>
  void by_shape(const Table& table, const std::string& name, const Values& values, Reduce reduce) {
    std::vector<std::string> cells{name};
    for (const int axis : {1, 0}) {
      for (const int64_t width : {4, 64, 16384}) {
        const double seconds =
            race({[&] { reduce(view(values, {-1, width}), axes(axis)); }}, 3, gpu_seconds)[0];
        cells.push_back(ratio(kGigabytes, seconds, 0));
      }
    }
    table.row(cells);
  }

  template <class T>
  Into<T> to() {
    return into(reinterpret_cast<T*>(results.data()));
  }

  void other_statistics() {
    const Table table("gpu-axis-statistics", gpu_caption(),
                      {"GB/s of input", "Rows of 4", "64", "16384", "4 columns", "64", "16384"});
    const auto sums = [&](const auto& m, const Over& over) { sum(kQueued, m, over, to<float>()); };
    const auto double_sums = [&](const auto& m, const Over& over) { sum(kQueued, m, over, to<double>()); };
    const auto deviations = [&](const auto& m, const Over& over) {
      onefold::std(kQueued, m, over, to<double>());
    };
    by_shape(table, "max", x, [&](const auto& m, const Over& over) { max(kQueued, m, over, to<float>()); });
    by_shape(table, "argmax", x,
             [&](const auto& m, const Over& over) { argmax(kQueued, m, over, to<int64_t>()); });
    by_shape(table, "var", x, [&](const auto& m, const Over& over) { var(kQueued, m, over, to<float>()); });
    by_shape(table, "median", x,
             [&](const auto& m, const Over& over) { median(kQueued, m, over, to<float>()); });
    DeviceArray<std::uint8_t> mask(kCount);
    fill<std::uint8_t>(mask.data(), kCount, Data::narrow);
    by_shape(table, "sum with a mask", x,
             [&](const auto& m, const Over& over) { sums(m, over.where(view(mask, m.shape()))); });
    by_shape(table, "sum, wide", refill<float>(Data::wide), sums);
    by_shape(table, "sum of float64", refill<double>(Data::narrow), double_sums);
    by_shape(table, "std of float64", refill<double>(Data::narrow), deviations);
    const auto doubles = refill<double>(Data::narrow);
    shift<<<kCount / 2 / 256, 256>>>(reinterpret_cast<double*>(memory.data()), 1e9);
    by_shape(table, "std of float64 near 10^9", doubles, deviations);
    by_shape(table, "sum of float64, wide", refill<double>(Data::wide), double_sums);
    by_shape(table, "sum of bfloat16", refill<BFloat16>(Data::narrow), sums);
    by_shape(table, "sum of int32", refill<int>(Data::narrow),
             [&](const auto& m, const Over& over) { sum(kQueued, m, over, to<int64_t>()); });
  }

  template <class T>
  DeviceView<const T> refill(Data data) {
    return fill<T>(memory.data(), 4 * kCount, data);
  }

  void other_data() {
    const Table table("gpu-array-data", gpu_caption(), {"Job", "GB/s"});
    const auto row = [&](const std::string& name, const Contender& run, double gigabytes = kGigabytes) {
      table.row({name, ratio(gigabytes, race({run}, 3, gpu_seconds)[0], 0)});
    };
    const auto halves = [&](const auto& all) {
      const int64_t count = std::ssize(all);
      dot(kQueued, slice(all, 0, 0, count / 2), slice(all, 0, count / 2, count), to<double>());
    };
    refill<float>(Data::narrow);
    row("transform_sum of squares", [&] { transform_sum(kQueued, x, Square{}); });
    row("histogram, 100000 bins", [&] { histogram(kQueued, x, even_bins(100'000, -1, 1), to<int64_t>()); });
    row("the same, all in one bin",
        [&] { histogram(kQueued, x, even_bins(100'000, -1, 4e5), to<int64_t>()); });
    row(
        "weighted histogram, 256 bins",
        [&] { weighted_histogram(kQueued, x, x, even_bins(256, -1, 1), to<double>()); }, 2 * kGigabytes);
    refill<float>(Data::wide);
    row("dot, wide", [&] { halves(x); });
    const auto doubles = refill<double>(Data::narrow);
    row("dot of float64", [&] { halves(doubles); });
    row("median of float64", [&] { median(kQueued, doubles, all_axes(), to<double>()); });
  }
};

}  // namespace
}  // namespace onefold::bench

int main() {
  onefold::bench::Bench bench;
  bench.axis_sums();
  bench.segment_sums();
  bench.other_jobs();
  bench.other_statistics();
  bench.other_data();
}
