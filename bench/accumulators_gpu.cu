// atomic_add beside atomicAdd, and a user's own sum beside the library's.
#include <onefold/accumulator.hpp>

#include "gpu.cuh"

namespace onefold::bench {
namespace {

constexpr int kThreads = 256;
constexpr std::size_t kAdds = 1 << 26;
constexpr std::size_t kBytes = 1 << 30;

__global__ void draw_cells(int* cells, int count) {
  const std::size_t k = (blockIdx.x * kThreads) + threadIdx.x;
  cells[k] = static_cast<int>(random_bits(~k) % count);
}

template <class T>
__global__ void deposit(const T* x, const int* cells, T* grid) {
  const std::size_t k = (blockIdx.x * kThreads) + threadIdx.x;
  atomicAdd(&grid[cells[k]], x[k]);
}

template <class T>
__global__ void deposit(const T* x, const int* cells, AccumulatorsRef<T> grid) {
  const std::size_t k = (blockIdx.x * kThreads) + threadIdx.x;
  atomic_add(&grid[cells[k]], x[k]);
}

template <class T>
void measure_deposits(const Table& table, void* memory) {
  const T* x = fill<T>(memory, kAdds * sizeof(T), Data::normal).data();
  DeviceArray<int> cells(kAdds);
  for (const int count : {1, 1000, 100'000, 1 << 20, 1 << 24}) {
    draw_cells<<<kAdds / kThreads, kThreads>>>(cells.data(), count);
    DeviceArray<T> plain(count);
    check(cudaMemset(plain.data(), 0, count * sizeof(T)));
    Accumulators<T> exact(count, Device::cuda());
    const std::vector<double> t =
        race({[&] { deposit<<<kAdds / kThreads, kThreads>>>(x, cells.data(), plain.data()); },
              [&] { deposit<<<kAdds / kThreads, kThreads>>>(x, cells.data(), exact.ref()); },
              [&] { exact.values(on(nullptr), into(plain.data())); }, [&] { exact.clear(); }},
             5, gpu_seconds);
    table.row({join(name_of(dtype_of<T>)), join(count), fixed(t[0] * 1e3, 2), fixed(t[1] * 1e3, 2),
               fixed(t[1] / t[0], 2), fixed(t[2] * 1e3, 3), fixed(t[3] * 1e3, 3)});
  }
}

template <int kUnroll, class T>
__global__ void own_sum(const T* x, std::size_t n, Accumulator<T>* total) {
  Accumulator<T> mine;
#pragma unroll kUnroll
  for (std::size_t i = (blockIdx.x * blockDim.x) + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    mine += x[i];

  __shared__ SumStorage<T> storage;
  const auto& block = block_sum(mine, storage);
  if (threadIdx.x == 0) atomic_add(total, block);
}

// The same with loads of 16 bytes, as of a float4.
template <class T>
__global__ void own_vector_sum(const T* x, std::size_t n, Accumulator<T>* total) {
  struct alignas(16) Vector {
    T values[16 / sizeof(T)];
  };
  Accumulator<T> mine;
  for (std::size_t i = (blockIdx.x * blockDim.x) + threadIdx.x; i < n * sizeof(T) / 16;
       i += gridDim.x * blockDim.x) {
    const Vector loaded = reinterpret_cast<const Vector*>(x)[i];
    for (const T value : loaded.values) mine += value;
  }

  __shared__ SumStorage<T> storage;
  const auto& block = block_sum(mine, storage);
  if (threadIdx.x == 0) atomic_add(total, block);
}

template <class T>
__global__ void inexact_sum(const T* x, std::size_t n, T* total) {
  T mine = 0;
  for (std::size_t i = (blockIdx.x * blockDim.x) + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    mine += x[i];
  for (int distance = 16; distance > 0; distance /= 2) mine += __shfl_down_sync(~0U, mine, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, mine);
}

template <class T>
void measure_sums(const Table& table, void* memory) {
  constexpr int kBlocks = 2048;
  DeviceArray<T> result(1);
  for (const Data data : {Data::normal, Data::wide}) {
    const DeviceView<const T> x = fill<T>(memory, kBytes, data);
    DeviceArray total(std::vector<Accumulator<T>>(1));
    const std::vector<double> t =
        race({[&] { sum(on(nullptr), x, into(result.data())); },
              [&] { own_sum<4><<<kBlocks, kThreads>>>(x.data(), x.size(), total.data()); },
              [&] { own_vector_sum<<<kBlocks, kThreads>>>(x.data(), x.size(), total.data()); },
              [&] { own_sum<1><<<kBlocks, kThreads>>>(x.data(), x.size(), total.data()); },
              [&] { inexact_sum<<<kBlocks, kThreads>>>(x.data(), x.size(), result.data()); }},
             data == Data::wide ? 1 : 25, gpu_seconds);
    std::vector<std::string> row = {join(name_of(dtype_of<T>), ", ", name_of(data))};
    for (const double seconds : t) row.push_back(fixed(kBytes / seconds / 1e9, 0));
    table.row(row);
  }
}

}  // namespace
}  // namespace onefold::bench

int main() {
  using namespace onefold::bench;
  onefold::DeviceArray<char> memory(kBytes);
  {
    const Table table("accumulators-gpu-sums", join(gpu_caption(), ". GB/s."),
                      {"Data", "onefold::sum", "Own kernel", "With loads of 16 bytes", "Not unrolled",
                       "Inexact, not unrolled"});
    measure_sums<float>(table, memory.data());
    measure_sums<double>(table, memory.data());
  }
  const Table table("accumulators-gpu-deposits", join(gpu_caption(), ". Milliseconds."),
                    {"Type", "Cells", "atomicAdd", "atomic_add", "Ratio", "values", "clear"});
  measure_deposits<float>(table, memory.data());
  measure_deposits<double>(table, memory.data());
}
