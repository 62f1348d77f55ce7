#include "cuda/backend.hpp"
#include "cuda/reduce/doubles.hpp"
#include "no_cuda/refuse.hpp"

namespace onefold {

void cuda::reduce_to_host(const detail::WholeReduction&, void*, Stream) { refuse_gpu(); }
detail::Totals cuda::totals_of(const char*, const detail::Elements&, Stream) { refuse_gpu(); }
std::shared_ptr<void> cuda::reduce_to_scalar(const detail::WholeReduction&, Stream) { refuse_gpu(); }
void cuda::reduce_into(const detail::WholeReduction&, void*, Stream) { refuse_gpu(); }
bool cuda::has_fast_doubles() { refuse_gpu(); }

}  // namespace onefold
