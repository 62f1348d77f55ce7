// The arguments and the results of sums of a kernel or a functor over pairs. See docs/pair-sums.md.
#pragma once

#include <array>
#include <string_view>

#include "onefold/core/pair_job.hpp"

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

// A caller's functor, compiled in the caller's own file. A pair's terms lie as its coordinates do.
struct SeparationFunctor {
  int components;
  std::function<void(const PairBatch& batch, double* terms)> fill;
};

template <class Value>
struct Components {
  using Scalar = Value;
  static constexpr int kCount = 1;
  static Scalar at(Value value, int /*k*/) { return value; }
};

template <class T, std::size_t kSize>
struct Components<std::array<T, kSize>> {
  using Scalar = T;
  static constexpr int kCount = kSize;
  static Scalar at(const std::array<T, kSize>& values, int k) { return values[k]; }
};

template <class Functor>
using SeparationResult = std::remove_cvref_t<std::invoke_result_t<const Functor&, const Separation&>>;

// `functor` outlives the result.
template <class Functor>
SeparationFunctor erase_separation_functor(const Functor& functor) {
  using Parts = Components<SeparationResult<Functor>>;
  static_assert(OneOf<typename Parts::Scalar, float, double> && Parts::kCount > 0,
                "the functor of a sum returns a float, a double or a std::array of them");
  return {Parts::kCount, [&functor](const PairBatch& batch, double* terms) {
            for (int n = 0; n < batch.count; ++n) {
              const Separation pair{batch.row, batch.columns[n],
                                    Point<double>(batch.displacements + n, batch.stride, batch.dimensions),
                                    batch.squares[n], batch.distances[n]};
              const auto value = functor(pair);
              for (int k = 0; k < Parts::kCount; ++k) terms[(k * batch.stride) + n] = Parts::at(value, k);
            }
          }};
}

// Host memory, of float32 or float64.
struct PairSumOutputs {
  DType type;
  bool per_row;
  void* sums;
  void* gradient = nullptr;
};

// The number of elements in a gradient, which must fit the host's memory.
int64_t gradient_size(const PlannedPairs& pairs);

void kernel_sums(const PlannedPairs& pairs, std::string_view kernel, const KernelOptions& options,
                 const PairSumOutputs& out, const Context& context);
void functor_sums(const PlannedPairs& pairs, const SeparationFunctor& functor, std::optional<Radius> cutoff,
                  const PairSumOutputs& out, const Context& context);

}  // namespace detail
}  // namespace onefold
