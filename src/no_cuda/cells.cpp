#include "cuda/cells.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

std::shared_ptr<void> allocate_cells(std::size_t) { refuse_gpu(); }
void copy_words(std::int64_t*, int, const std::int64_t*, int, std::size_t, Stream) { refuse_gpu(); }
void clear_cells(const detail::CellTable&, Stream) { refuse_gpu(); }
void round_cells(const detail::CellTable&, DType, const detail::Outputs&, Stream) { refuse_gpu(); }

}  // namespace onefold::cuda
