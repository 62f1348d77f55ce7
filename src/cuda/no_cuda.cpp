// The CUDA back end of a build without CUDA: there is no GPU, and asking for one is an error.
#include "cuda/backend.hpp"

namespace onefold {
namespace {

[[noreturn]] void refuse() { throw DeviceError("no usable GPU: " + why_no_gpu()); }

}  // namespace

std::vector<GpuInfo> gpus() { return {}; }
std::string why_no_gpu() { return "this build of onefold has no CUDA support"; }

StreamTimer::StreamTimer(Stream stream) : stream_(stream) { refuse(); }
double StreamTimer::seconds() const { refuse(); }

namespace detail {

void check_status(int status, const char* /*file*/, int /*line*/) {
  if (status != 0) refuse();
}

void FreeOnDevice::operator()(void* /*pointer*/) const noexcept {}
void* allocate_on_device(size_t, size_t) { refuse(); }
void copy_to_device(void*, const void*, size_t, Stream) { refuse(); }
void copy_to_host(void*, const void*, size_t, Stream) { refuse(); }
void copy_into(const Reduction&, void*, const void*, size_t, Stream) { refuse(); }

}  // namespace detail

namespace cuda {

void reduce_to_host(const detail::Reduction&, void*, Stream) { refuse(); }
detail::Totals totals_of(const char*, const detail::Elements&, Stream) { refuse(); }
std::shared_ptr<void> reduce_to_scalar(const detail::Reduction&, Stream) { refuse(); }
void reduce_into(const detail::Reduction&, void*, Stream) { refuse(); }
void with_device(Device, const std::function<void()>&) { refuse(); }

}  // namespace cuda
}  // namespace onefold
