#include "cuda/scan/scan.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

void scan(const detail::ScanJob&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
