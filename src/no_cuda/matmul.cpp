#include "cuda/matmul.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold {

void cuda::multiply(const detail::ProductJob&, Stream) { refuse_gpu(); }

}  // namespace onefold
