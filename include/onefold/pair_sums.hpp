// The arguments and the results of sums of a kernel or a functor over pairs. See docs/pair-sums.md.
#pragma once

#include <array>
#include <string_view>

#include "onefold/core/pair_job.hpp"
#include "onefold/core/query.hpp"
#include "onefold/detail/compiler.hpp"
#include "onefold/detail/device_lambda.hpp"

namespace onefold {

/// Functions of u, a distance over the width.
namespace kernel {

inline constexpr std::string_view gaussian = "gaussian";            ///< exp(-u² / 2)
inline constexpr std::string_view exponential = "exponential";      ///< exp(-u)
inline constexpr std::string_view coulomb = "coulomb";              ///< 1 / u
inline constexpr std::string_view lennard_jones = "lennard_jones";  ///< 4 (u^-12 - u^-6)
inline constexpr std::string_view sinc = "sinc";                    ///< sin(u) / u
inline constexpr std::string_view distance = "distance";            ///< u

}  // namespace kernel

struct KernelOptions {
  double width = 1;
  PerPoint weights = {};                        ///< a pair weighs the product of its two
  std::optional<Radius> cutoff = std::nullopt;  ///< only the pairs that within() would list
  bool gradient = false;
};

/// The gradient is that of the total, with a row for each point of the first input. It is empty unless asked
/// for.
template <class R>
struct KernelSum {
  R sum;
  std::vector<R> gradient;
};

template <class R>
struct KernelRowSums {
  std::vector<R> sums;
  std::vector<R> gradient;
};

/// A pair, as the functor of a sum receives it.
struct Separation {
  std::int64_t i;
  std::int64_t j;
  Point<double> displacement;  ///< point i less point j, or less its image
  double square;               ///< of the distance
  double distance;
};

namespace detail {

// Pairs of one row. The coordinates of a displacement lie `stride` apart.
struct PairBatch {
  int dimensions;
  int stride;
  double* displacements;
  double* weights;  // the products; ones where there are none
  double* squares;  // these three only for those who ask
  double* distances;
  uint32_t* columns;
  uint32_t row = 0;
  int lane = 0;  // the row's place in its leaf
  int count = 0;
};

// Pairs of any rows, in a GPU's memory. The coordinates of a displacement lie `count` apart, as do the terms.
struct ListedPairs {
  static constexpr uint32_t kNoPair = UINT32_MAX;  // in `columns`; its terms are 0

  int dimensions;
  int64_t count;
  uint32_t* rows;
  uint32_t* columns;
  double* displacements;
  double* squares;
  double* terms;
};

// A caller's functor, compiled in the caller's own file. A pair's terms lie as its coordinates do.
struct SeparationFunctor {
  int components;
  std::function<void(const PairBatch& batch, double* terms)> fill;
  std::function<void(const ListedPairs& listed, Stream stream)> fill_on_device = nullptr;
};

template <class Value>
struct Components {
  using Scalar = Value;
  static constexpr int kCount = 1;
  Scalar at[1];
};

// A kernel cannot call the members of a std::array.
template <class T, std::size_t kSize>
struct Components<std::array<T, kSize>> {
  using Scalar = T;
  static constexpr int kCount = kSize;
  Scalar at[kSize];
};

template <class Functor>
using SeparationResult = std::remove_cvref_t<std::invoke_result_t<const Functor&, const Separation&>>;

#ifdef __CUDACC__
template <class Functor, class Parts>
__global__ void separation_kernel(ListedPairs listed, Functor functor) {
  const int64_t n = (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (n >= listed.count) return;
  Parts parts{};
  if (listed.columns[n] != ListedPairs::kNoPair) {
    parts = detail::bit_cast<Parts>(
        functor(Separation{listed.rows[n], listed.columns[n],
                           Point<double>(listed.displacements + n, listed.count, listed.dimensions),
                           listed.squares[n], __dsqrt_rn(listed.squares[n])}));
  }
  for (int k = 0; k < Parts::kCount; ++k) listed.terms[(k * listed.count) + n] = parts.at[k];
}
#endif

inline namespace ONEFOLD_COMPILER {

// As a template's argument, it keeps apart the versions that nvcc and a host compiler make.
struct ThisCompiler {};

// `functor` outlives the result.
template <class Functor>
SeparationFunctor erase_separation_functor(const Functor& functor) {
  static_assert(!kIsDeviceLambda<Functor>,
                "pairs may run on either side: mark the lambda __host__ __device__");
  using Parts = Components<SeparationResult<Functor>>;
  static_assert(OneOf<typename Parts::Scalar, float, double> && Parts::kCount > 0,
                "the functor of a sum returns a float, a double or a std::array of them");
  SeparationFunctor erased{Parts::kCount, nullptr};
  erased.fill = [&functor](const PairBatch& batch, double* terms) {
    for (int n = 0; n < batch.count; ++n) {
      const Separation pair{batch.row, batch.columns[n],
                            Point<double>(batch.displacements + n, batch.stride, batch.dimensions),
                            batch.squares[n], batch.distances[n]};
      const auto parts = bit_cast<Parts>(functor(pair));
      for (int k = 0; k < Parts::kCount; ++k) terms[(k * batch.stride) + n] = parts.at[k];
    }
  };
#ifdef __CUDACC__
  erased.fill_on_device = [&functor](ListedPairs listed, Stream stream) {
    constexpr int kThreads = 128;
    void* arguments[] = {&listed, const_cast<Functor*>(&functor)};
    check(cudaLaunchKernel(reinterpret_cast<const void*>(separation_kernel<Functor, Parts>),
                           static_cast<unsigned>(divide_up<int64_t>(listed.count, kThreads)), kThreads,
                           arguments, 0, stream));
  };
#endif
  return erased;
}

}  // namespace ONEFOLD_COMPILER

// Of float32 or float64. A total is on the host; what has a row for each point may be on a GPU.
struct PairSumOutputs {
  DType type;
  bool per_row;
  void* sums;
  void* gradient = nullptr;
  bool on_device = false;
};

// The number of elements in a gradient, which must fit the host's memory.
int64_t gradient_size(const PlannedPairs& pairs);

// Refuses an array that is not of that size.
void check_gradient(const PlannedPairs& pairs, const Elements& gradient);

void kernel_sums(const PlannedPairs& pairs, std::string_view kernel, const KernelOptions& options,
                 const PairSumOutputs& out, const Context& context);
void functor_sums(const PlannedPairs& pairs, const SeparationFunctor& functor, std::optional<Radius> cutoff,
                  const PairSumOutputs& out, const Context& context);

}  // namespace detail
}  // namespace onefold
