// Points that lie in any way, copied into C order.
#include "cuda/pair_backend.hpp"
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

struct CopyJob {
  Rows rows;
  void* to;
};

template <class Word>
__global__ void copy_rows_kernel(const CopyJob job) {
  const Rows& rows = job.rows;
  const int64_t row = warp_in_grid();
  if (row >= rows.count) return;
  Word* const to = static_cast<Word*>(job.to) + (row * rows.dimensions);
  for (int k = lane_id(); k < rows.dimensions; k += kWarp) to[k] = rows.point<Word>(row)[k];
}

auto kernel_for(DType type) {
  switch (size_of(type)) {
    case 1: return copy_rows_kernel<uint8_t>;
    case 2: return copy_rows_kernel<uint16_t>;
    case 4: return copy_rows_kernel<uint32_t>;
    default: return copy_rows_kernel<uint64_t>;
  }
}

}  // namespace

void copy_rows(const Rows& rows, void* to, Stream stream) {
  launch_for_each(kernel_for(rows.type), rows.count * kWarp, {rows, to}, stream);
}

}  // namespace onefold::cuda
