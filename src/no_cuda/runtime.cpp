#include "cuda/backend.hpp"
#include "no_cuda/refuse.hpp"

namespace onefold {

std::vector<GpuInfo> gpus() { return {}; }
std::string why_no_gpu() { return "this build of onefold has no CUDA support"; }

void check_faults() {}

StreamTimer::StreamTimer(Stream stream) : stream_(stream) { refuse_gpu(); }
double StreamTimer::seconds() const { refuse_gpu(); }

void detail::check_status(int status, const char* /*file*/, int /*line*/) {
  if (status != 0) refuse_gpu();
}

void detail::FreeOnDevice::operator()(void* /*pointer*/) const noexcept {}
void* detail::allocate_on_device(size_t, size_t) { refuse_gpu(); }
void detail::copy_to_device(void*, const void*, size_t, Stream) { refuse_gpu(); }
void detail::copy_to_host(void*, const void*, size_t, Stream) { refuse_gpu(); }

void cuda::with_device(Device, const std::function<void()>&) { refuse_gpu(); }

}  // namespace onefold
