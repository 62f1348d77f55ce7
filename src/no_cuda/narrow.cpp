#include "cuda/narrow.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

void narrow_lines(const detail::Lines&, const float*, const detail::Outputs&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
