// Sums 78,400 ones in a kernel of your own. Any grid and any block size give the same bits.
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

__global__ void sum(const float* x, std::size_t n, onefold::Accumulator<float>* total) {
  onefold::Accumulator<float> mine;
#pragma unroll 4
  for (std::size_t i = (blockIdx.x * blockDim.x) + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    mine += x[i];

  __shared__ onefold::SumStorage<float> storage;
  const auto& block = onefold::block_sum(mine, storage);
  if (threadIdx.x == 0) onefold::atomic_add(total, block);
}

int main() {
  const onefold::DeviceArray ones(std::vector<float>(78'400, 1.0F));
  onefold::DeviceArray total(std::vector<onefold::Accumulator<float>>(1));

  sum<<<100, 250>>>(ones.data(), ones.size(), total.data());
  onefold::check_launch();

  std::cout << onefold::to_host(total)[0].value() << '\n';
}
