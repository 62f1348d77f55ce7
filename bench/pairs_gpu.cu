// Stored pairs in GPU memory, beside a bare write of as many bytes. Times include the checks and the packing.
#include "gpu.cuh"

namespace onefold::bench {
namespace {

constexpr std::size_t kOutputBytes = std::size_t{10} << 30;

__global__ void bare_write(uint4* words, std::size_t count) {
  const std::size_t at = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (at < count) words[at] = {threadIdx.x, blockIdx.x, 1, 2};
}

struct Bench {
  DeviceArray<char> input{64 << 20};
  DeviceArray<char> output{kOutputBytes};

  template <class T>
  View<T> points(std::int64_t count, int dimensions) {
    return view(fill<T>(input.data(), count * dimensions * sizeof(T), Data::narrow), {count, dimensions});
  }

  template <class R>
  void measure(const Table& table, const std::string& name, std::int64_t count, const Pairs<R>& job) {
    const DeviceView<R> out(reinterpret_cast<R*>(output.data()), job.size());
    const std::size_t words = job.size() * sizeof(R) / sizeof(uint4);
    const std::vector<double> t = race(
        {[&] { job.into(on(nullptr), out); },
         [&] { bare_write<<<(words + 255) / 256, 256>>>(reinterpret_cast<uint4*>(output.data()), words); }},
        9, gpu_seconds);
    table.row({name, std::string(name_of(dtype_of<R>)), join(count),
               job.shape().size() == 1 ? "triangle" : "rectangle",
               fixed(static_cast<double>(job.size()) / t[0] / 1e9, 1), fixed(100 * t[1] / t[0], 0) + "%"});
  }

  template <class T>
  void euclidean(const Table& table) {
    const auto near = points<T>(20'000, 3);
    measure(table, "euclidean, D = 3", 20'000, pairs(near));
    measure(table, "euclidean, D = 3", 20'000, pairs(near, near));
    measure(table, "euclidean, D = 3", 50'000, pairs(points<T>(50'000, 3)));
    measure(table, "euclidean, D = 16", 20'000, pairs(points<T>(20'000, 16)));
    const auto far = points<T>(20'000, 128);
    measure(table, "euclidean, D = 128", 20'000, pairs(far));
    measure(table, "euclidean, D = 128", 20'000, pairs(far, far));
  }
};

void run() {
  Bench bench;
  const Table table("gpu-pairs", gpu_caption() + ".",
                    {"Function", "Type", "N", "Shape", "Billion pairs/s", "Of write speed"});
  std::vector<int> integers(100'000);
  for (int k = 0; k < 100'000; ++k) integers[k] = static_cast<int>((k * 2654435761U) >> 2);
  const DeviceArray both(integers);
  const auto a = device_view(both.data(), 50'000);
  const auto b = device_view(both.data() + 50'000, 50'000);
  bench.measure(table, "add", 50'000, pairs(a, b, op::add).upper());
  bench.measure(table, "add", 50'000, pairs(bench.points<float>(50'000, 1), op::add));
  bench.measure(table, "add", 50'000, pairs(bench.points<double>(50'000, 1), op::add));
  bench.euclidean<float>(table);
  bench.euclidean<double>(table);

  const auto near = bench.points<float>(20'000, 3);
  const Box tilted = Box::from_vectors({{1, 0, 0}, {0.4, 1, 0}, {0.3, -0.2, 1}});
  bench.measure(table, "periodic, D = 3", 20'000, pairs(near, metric::periodic({1, 1, 1})));
  bench.measure(table, "periodic and tilted, D = 3", 20'000, pairs(near, metric::periodic(tilted)));
  const auto far = bench.points<float>(20'000, 128);
  for (const MetricKind kind :
       {metric::cityblock, metric::chebyshev, metric::cosine, metric::hamming, metric::jaccard}) {
    bench.measure(table, join(name_of(kind), ", D = 128"), 20'000, pairs(far, kind));
  }
  bench.measure(table, "minkowski, p = 3, D = 128", 5000,
                pairs(bench.points<float>(5000, 128), metric::minkowski_of(3)));
}

}  // namespace
}  // namespace onefold::bench

int main() { onefold::bench::run(); }
