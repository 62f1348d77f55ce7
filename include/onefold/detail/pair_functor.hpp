// Wraps a caller's functor for the compiled core. Under nvcc that includes a kernel.
#pragma once

#include "onefold/core/pair_job.hpp"
#include "onefold/detail/compiler.hpp"
#include "onefold/detail/device_lambda.hpp"
#ifdef __CUDACC__
#include "onefold/detail/pair_tiles.cuh"
#endif

namespace onefold::detail {

// Values are tried first: a generic lambda over values would not compile for Points.
template <class Functor, class T>
concept TakesValues = std::is_invocable_v<const Functor&, T, T>;

template <class Functor, class T>
concept PairFunctorOf = TakesValues<Functor, T> || std::is_invocable_v<const Functor&, Point<T>, Point<T>>;

template <class Functor, class T>
struct OverRows {
  using Argument = std::conditional_t<TakesValues<Functor, T>, T, Point<T>>;
  using Result = std::remove_cvref_t<std::invoke_result_t<const Functor&, Argument, Argument>>;
  static_assert(Element<Result>, "a functor over pairs returns one of the element types");

  Functor functor;
  Rows a;
  Rows b;

  ONEFOLD_HD Result operator()(int64_t i, int64_t j) const {
    if constexpr (TakesValues<Functor, T>) {
      return functor(a.point<T>(i)[0], b.point<T>(j)[0]);
    } else {
      return functor(a.point<T>(i), b.point<T>(j));
    }
  }
};

// The namespace keeps the two versions apart in a program that has both.
inline namespace ONEFOLD_COMPILER {

template <class T, class Functor>
PairFunctor erase_functor(const Functor& functor) {
  using Function = OverRows<Functor, T>;
  using Result = typename Function::Result;
  PairFunctor erased;
  erased.takes_points = !TakesValues<Functor, T>;
  erased.on_host = [functor](const Rows& a, const Rows& b, const PairBlock& block, void* out) {
    const Function function{functor, a, b};
    for (int64_t i = block.row_first; i < block.row_end; ++i) {
      const int64_t offset = block.offset(i);
      for (int64_t j = block.first_column(i), end = block.column_end; j < end; ++j) {
        static_cast<Result*>(out)[offset + j] = function(i, j);
      }
    }
  };
#ifdef __CUDACC__
  erased.on_device = [functor](const Rows& a, const Rows& b, const PairBlock& block, void* out,
                               Stream stream) {
    FillGrid grid = fill_grid(block);
    Function function{functor, a, b};
    void* arguments[] = {&grid, static_cast<void*>(&out), &function};
    check(cudaLaunchKernel(reinterpret_cast<const void*>(fill_kernel<Result, Function>), grid.blocks(),
                           kPairWarps * kWarp, arguments, 0, stream));
  };
#endif
  return erased;
}

}  // namespace ONEFOLD_COMPILER
}  // namespace onefold::detail
