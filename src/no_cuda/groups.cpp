#include "groups/backend.hpp"
#include "groups/found_keys.hpp"
#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

using namespace detail;

const GroupBackend& group_backend() { refuse_gpu(); }
std::shared_ptr<void> gather_bytes(int64_t, std::span<const ByteCopy>, Stream) { refuse_gpu(); }
void label_numbers(const char*, const NumberKeys&, int32_t*, const std::function<void*(int64_t)>&, Stream) {
  refuse_gpu();
}

}  // namespace onefold::cuda
