#include "cuda/pair_lists.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

void require_device_memory(double, std::string_view) { refuse_gpu(); }
void widen_counts(const std::uint32_t*, std::int64_t, std::int64_t*, Stream) { refuse_gpu(); }
detail::HitRows add_up_counts(const std::int64_t*, std::int64_t, std::int64_t*, Stream) { refuse_gpu(); }
void find_images(const detail::ImageJob&, Stream) { refuse_gpu(); }
void finish_list(const detail::ListJob&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
