#include "cuda/runtime/handover.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

void wait_for(const char*, Stream) { refuse_gpu(); }
void order_streams(Stream, Stream) { refuse_gpu(); }
void queue_upload(const char*, void*, const void*, std::size_t, Stream) { refuse_gpu(); }
std::shared_ptr<void> allocate_pinned(std::size_t) { refuse_gpu(); }
detail::Totals totals_of_line(const char*, const detail::Lines&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
