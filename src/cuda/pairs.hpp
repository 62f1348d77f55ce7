// All pairs on the current GPU. A build without CUDA gets no_cuda/pairs.cpp instead.
#pragma once

#include <memory>

#include "pairs/chunk_source.hpp"
#include "pairs/embedding.hpp"

namespace onefold::cuda {

// The GPU that can reach the extent. Throws ArgumentError for host memory.
Device device_of_extent(detail::Extent extent, Stream stream, std::string_view role);

// Throws ArgumentError during graph capture.
void before_waiting(Stream stream);

// Queues the work, and returns the points that it makes.
std::shared_ptr<void> embed_points(const detail::Embedding& job, Stream stream);

// About a tenth of a second's work on an H100: the step between reports of progress.
inline std::int64_t pairs_in_a_step(const detail::PairPlan& plan) {
  return (std::int64_t{1} << 39) / plan.cost();
}

// Queues the whole plan, whose inputs are on the GPU. With `wait`, calls `progress`, if set, between steps.
void fill_pairs(const detail::PairPlan& plan, void* out, Stream stream, bool wait, const Progress& progress);

// Its work comes after all that `stream` has now.
std::unique_ptr<detail::ChunkSource> chunk_source(const detail::PairPlan& plan, std::int64_t chunk_pairs,
                                                  Stream stream);

}  // namespace onefold::cuda
