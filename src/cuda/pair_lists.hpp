// Lists of hits on the current GPU. A build without CUDA gets no_cuda/pair_lists.cpp instead.
#pragma once

#include "pairs/lists.hpp"

namespace onefold::cuda {

// Throws OutOfMemory, naming `what` and the sizes, if the GPU has less in all.
void require_device_memory(double bytes, std::string_view what);

void widen_counts(const std::uint32_t* counts, std::int64_t rows, std::int64_t* wide, Stream stream);

// `starts` has room for rows + 1. Waits.
detail::HitRows add_up_counts(const std::int64_t* counts, std::int64_t rows, std::int64_t* starts,
                              Stream stream);

void find_images(const detail::ImageJob& job, Stream stream);

// Sorts each row, and writes all but a graph's offsets. Waits.
void finish_list(const detail::ListJob& job, Stream stream);

}  // namespace onefold::cuda
