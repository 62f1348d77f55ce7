// The pair summaries on the current GPU, on a stream. A build without CUDA gets no_cuda/pair_backend.cpp.
#pragma once

#include "pairs/backend.hpp"
#include "pairs/row_sums.hpp"
#include "pairs/term_sums.hpp"

namespace onefold::cuda {

std::unique_ptr<detail::PairBackend> pair_backend(Stream stream);

// Into C order, within the GPU. There is at least one.
void copy_rows(const detail::Rows& rows, void* to, Stream stream);

// Of any plan whose inputs are on the GPU: the values pass through at most about `memory` bytes.
detail::Totals total_of_pairs(const detail::PairPlan& plan, std::int64_t memory, const detail::Share& report,
                              Stream stream);
void sum_rows(const detail::RowSums& job, std::int64_t memory, const detail::Share& report, Stream stream);

// Calls `use` with a tree of the listed rows, which are in increasing order, arranged as the job's is.
using WithRows = std::function<void(const std::vector<std::uint32_t>& rows,
                                    const std::function<void(const detail::PointTree&)>& use)>;

// As on the CPU, but the job has only this rank's rows.
std::optional<Pair> sum_terms(const detail::TermSums& job, const WithRows& with_rows,
                              const detail::Ranks& ranks, const detail::Share& report, Stream stream);

void bin_near_pairs(const detail::NearPairs& near, const detail::HistogramSink& sink,
                    const detail::Share& report, Stream stream);

// Row i pairs only with the columns from columns[spans[2 i]] up to columns[spans[2 i + 1]], in every frame.
struct Partners {
  const std::uint32_t* spans;
  const std::uint32_t* columns;
};

// The trees hold all the points, in order. Waits.
void bin_partners(const detail::PairTasks& tasks, const Partners& partners, const detail::HistogramSink& sink,
                  Stream stream);

}  // namespace onefold::cuda
