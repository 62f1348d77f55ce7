// Embedding and packing the inputs, and the operations on values.
#include "cuda/pairs.hpp"
#include "cuda/pairs/kernels.hpp"
#include "cuda/runtime/scratch.hpp"
#include "onefold/detail/pair_tiles.cuh"
#include "pairs/value_ops.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr int kPointWarps = 2;  // small blocks spread a few long points over more multiprocessors

struct EmbedArguments {
  Embedding job;
  void* out;
};

__global__ void embed_kernel(const EmbedArguments arguments) {
  const int64_t point = thread_in_grid();
  if (point < arguments.job.points()) arguments.job.put(point, arguments.out);
}

struct PackArguments {
  Rows rows;
  Packed packed;
  Preparation preparation;
};

template <class R>
__global__ void pack_kernel(const PackArguments arguments) {
  const int64_t row = thread_in_grid();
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

std::shared_ptr<void> embed_points(const Embedding& job, Stream stream) {
  if (job.points() == 0) return nullptr;
  auto memory = allocate_in_stream(job.points() * job.dimensions() * sizeof(double), stream);
  Kernel(embed_kernel, kPointWarps)
      .launch_warps(divide_up<int64_t>(job.points(), kWarp), {job, memory.get()}, stream);
  return memory;
}

void launch_pack(const Rows& rows, Preparation preparation, DType work, const Packed& packed,
                 cudaStream_t stream) {
  const auto kernel = work == DType::float32 ? pack_kernel<float>
                                             : (is_float(work) ? pack_kernel<double> : pack_kernel<int64_t>);
  Kernel(kernel, kPointWarps)
      .launch_warps(packed.padded_count() / kWarp, {rows, packed, preparation}, stream);
}

void launch_values(Op op, int64_t flip, DType result, const FillJob& job, cudaStream_t stream) {
  const void* kernel =
      visit(result, []<class T>() { return reinterpret_cast<const void*>(values_kernel<StoredAs<T>>); });
  const ValueArguments arguments{fill_grid(job.block), job.a.data, job.b.data, job.out, flip, op};
  launch(kernel, arguments.grid.blocks(), kPairWarps, {kPairWarps}, &arguments, stream);
}

}  // namespace onefold::cuda
