// Packing the inputs, and the operations on values.
#include "cuda/pairs/kernels.hpp"
#include "cuda/runtime/launch.hpp"
#include "onefold/detail/pair_tiles.cuh"
#include "pairs/value_ops.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

struct PackArguments {
  Rows rows;
  Packed packed;
  Preparation preparation;
};

template <class R>
__global__ void pack_kernel(const PackArguments arguments) {
  const int64_t row = (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  pack_point<R>(arguments.rows, row, arguments.preparation, arguments.packed, row);
}

struct ValueArguments {
  FillGrid grid;
  const void* a;
  const void* b;
  void* out;
  int64_t flip;
  Op op;
};

template <class Out>
__global__ void __launch_bounds__(kPairWarps* kWarp)
    values_kernel(const __grid_constant__ ValueArguments arguments) {
  const auto* a = static_cast<const WorkOf<Out>*>(arguments.a);
  const auto* b = static_cast<const WorkOf<Out>*>(arguments.b);
  visit(arguments.op, [&](auto constant) {
    fill_tile(arguments.grid, static_cast<Out*>(arguments.out), [&](int64_t i, int64_t j) {
      return narrow<Out>(apply<decltype(constant)::value>(__ldg(a + i), __ldg(b + j), arguments.flip));
    });
  });
}

}  // namespace

void launch_pack(const Rows& rows, Preparation preparation, DType work, const Packed& packed,
                 cudaStream_t stream) {
  constexpr int kWarps = 2;  // small blocks spread a few long points over more multiprocessors
  const auto kernel = work == DType::float32 ? pack_kernel<float>
                                             : (is_float(work) ? pack_kernel<double> : pack_kernel<int64_t>);
  const PackArguments arguments{rows, packed, preparation};
  launch(reinterpret_cast<const void*>(kernel), packed.padded_count() / (kWarps * kWarp), kWarps, {kWarps},
         &arguments, stream);
}

void launch_values(Op op, int64_t flip, DType result, const FillJob& job, cudaStream_t stream) {
  const void* kernel =
      visit(result, []<class T>() { return reinterpret_cast<const void*>(values_kernel<StoredAs<T>>); });
  const ValueArguments arguments{fill_grid(job.block), job.a.data, job.b.data, job.out, flip, op};
  launch(kernel, arguments.grid.blocks(), kPairWarps, {kPairWarps}, &arguments, stream);
}

}  // namespace onefold::cuda
