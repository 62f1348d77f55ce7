// The launchers of the all-pairs kernels. None waits.
#pragma once

#include <cuda_runtime_api.h>

#include "pairs/plan.hpp"

namespace onefold::cuda {

// A group of packed points is a whole number of every kernel's tiles.
inline constexpr int kLogPackWidth = 8;

// On a GPU a division or a root takes many instructions, so two more formulas are too heavy to unroll.
template <template <class> class Formula, class L = detail::ScalarLanes<double>>
inline constexpr bool kIsHeavy =
    Formula<L>::kHeavy || detail::OneOf<Formula<L>, detail::Canberra<L>, detail::Haversine<L>>;

void launch_pack(const detail::Rows& rows, detail::Preparation preparation, DType work,
                 const detail::Packed& packed, cudaStream_t stream);

struct FillJob {
  detail::Packed a;
  detail::Packed b;
  detail::PairBlock block;
  void* out;
};

void launch_values(Op op, std::int64_t flip, DType result, const FillJob& job, cudaStream_t stream);

// With `narrow`, float64 distances are stored as float32.
template <class R>
void launch_distances(const detail::MetricPlan& metric, bool narrow, const FillJob& job, cudaStream_t stream);

}  // namespace onefold::cuda
