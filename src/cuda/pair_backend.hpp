// The pair summaries on the current GPU, on a stream. A build without CUDA gets no_cuda/pair_backend.cpp.
#pragma once

#include "pairs/backend.hpp"
#include "pairs/row_sums.hpp"

namespace onefold::cuda {

std::unique_ptr<detail::PairBackend> pair_backend(Stream stream);

// Of any plan whose inputs are on the GPU: the values pass through at most about `memory` bytes.
detail::Totals total_of_pairs(const detail::PairPlan& plan, std::int64_t memory, const detail::Share& report,
                              Stream stream);
void sum_rows(const detail::RowSums& job, std::int64_t memory, const detail::Share& report, Stream stream);

}  // namespace onefold::cuda
