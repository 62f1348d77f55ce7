#include "cuda/states/add_lines.hpp"
#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

void add_lines(const char*, const detail::Lines&, detail::StateArray&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
