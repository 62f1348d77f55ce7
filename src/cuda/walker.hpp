// The fused outputs on the current GPU, on the legacy stream. A build without CUDA gets no_cuda/walker.cpp.
#pragma once

#include "fused/row_sums.hpp"
#include "fused/walker.hpp"

namespace onefold::cuda {

std::unique_ptr<detail::Walker> walker();

// Of any plan whose inputs are on the GPU: the values pass through at most about `memory` bytes.
detail::Totals total_of_pairs(const detail::PairPlan& plan, std::int64_t memory, const detail::Share& report);
void sum_rows(const detail::RowSums& job, std::int64_t memory, const detail::Share& report);

}  // namespace onefold::cuda
