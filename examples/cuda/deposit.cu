// Deposits a million charges on a grid, twice with atomicAdd and twice with onefold::atomic_add, and counts
// the cells that changed between the two runs.
#include <iostream>
#include <onefold/onefold.hpp>
#include <random>
#include <vector>

constexpr int kParticles = 1 << 20;
constexpr int kCells = 4096;

struct Particle {
  float position;  // in [0, 1)
  float charge;
};

__global__ void deposit(const Particle* particles, float* grid) {
  const Particle p = particles[(blockIdx.x * blockDim.x) + threadIdx.x];
  atomicAdd(&grid[int(p.position * kCells)], p.charge);
}

__global__ void deposit(const Particle* particles, onefold::AccumulatorsRef<float> grid) {
  const Particle p = particles[(blockIdx.x * blockDim.x) + threadIdx.x];
  onefold::atomic_add(&grid[int(p.position * kCells)], p.charge);
}

std::vector<float> with_floats(const Particle* particles) {
  onefold::DeviceArray grid{std::vector<float>(kCells)};
  deposit<<<kParticles / 256, 256>>>(particles, grid.data());
  onefold::check_launch();
  return onefold::to_host(grid);
}

std::vector<float> with_accumulators(const Particle* particles) {
  onefold::Accumulators<float> grid(kCells, onefold::Device::cuda());
  deposit<<<kParticles / 256, 256>>>(particles, grid.ref());
  onefold::check_launch();
  return grid.values();
}

int changed(const std::vector<float>& first, const std::vector<float>& second) {
  int count = 0;
  for (int cell = 0; cell < kCells; ++cell) count += first[cell] != second[cell];
  return count;
}

int main() {
  std::mt19937 random;
  std::uniform_real_distribution<float> uniform(0, 1);
  std::vector<Particle> particles(kParticles);
  for (Particle& p : particles) p = {uniform(random), uniform(random) - 0.5F};
  const onefold::DeviceArray on_gpu(particles);
  const Particle* data = on_gpu.data();

  std::cout << "Cells of " << kCells << " that changed between two runs\n"
            << "atomicAdd: " << changed(with_floats(data), with_floats(data)) << '\n'
            << "onefold::atomic_add: " << changed(with_accumulators(data), with_accumulators(data)) << '\n';
}
