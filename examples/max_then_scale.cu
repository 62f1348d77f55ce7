// Finds the max of A, and uses it on A and B in the next kernel: nothing to allocate, and no wait between.
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

#ifdef __CUDACC__
__global__ void scale(const float* a, float* b, std::size_t n, const float* peak) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < n) b[i] += a[i] / *peak;
}

std::vector<float> scale_on_gpu(const std::vector<float>& host_a, const std::vector<float>& host_b) {
  const onefold::DeviceArray a(host_a);
  onefold::DeviceArray b(host_b);
  cudaStream_t stream = nullptr;  // the default stream; any other works too
  const unsigned blocks = (a.size() + 255) / 256;

  const auto peak = onefold::max(onefold::on(stream), a);  // or onefold::mean; the value stays on the GPU
  scale<<<blocks, 256, 0, stream>>>(a.data(), b.data(), a.size(), peak.data());
  onefold::check_launch();

  return onefold::to_host(b, stream);
}
#endif

std::vector<float> scale_anywhere(const std::vector<float>& a, std::vector<float> b) {
#ifdef __CUDACC__
  if (onefold::has_gpu()) return scale_on_gpu(a, b);
#endif
  const float peak = onefold::max(a);
  for (std::size_t i = 0; i < a.size(); ++i) b[i] += a[i] / peak;
  return b;
}

int main() {
  const std::vector<float> a = {1, 8, 2, 4};
  const std::vector<float> b = {10, 20, 30, 40};
  std::cout << "B + A / max(A) =";
  for (const float value : scale_anywhere(a, b)) std::cout << ' ' << value;
  std::cout << '\n';
}
