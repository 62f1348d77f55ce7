#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "pairs/plan.hpp"

namespace onefold::cuda {

// Packs the inputs, which are on the current GPU, once. Nothing here waits.
class PairEngine {
 public:
  PairEngine(const detail::PairPlan& plan, cudaStream_t stream);

  void fill(const detail::PairBlock& block, void* out, cudaStream_t stream) const;

 private:
  detail::Packed pack(const detail::Rows& rows, std::shared_ptr<void>& memory, cudaStream_t stream) const;

  detail::PairPlan plan_;
  std::shared_ptr<void> memory_[2];
  detail::Packed a_;
  detail::Packed b_;
};

}  // namespace onefold::cuda
