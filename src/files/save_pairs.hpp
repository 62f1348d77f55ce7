// Files of the results that the library hands over in memory; the command line writes them.
#pragma once

#include "onefold/core/pair_job.hpp"

namespace onefold::io {

// Records (j, distance), in k columns.
void save_nearest(const detail::PairJob& job, std::int64_t k, const std::string& path, SaveOptions options);

// `query` wants a sum or a mean, of the type `result`.
void save_row_statistics(const detail::PairJob& job, const detail::Query& query, DType result,
                         const std::string& path, SaveOptions options);

}  // namespace onefold::io
