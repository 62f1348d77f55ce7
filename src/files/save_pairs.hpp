// Files of the results that the library hands over in memory; the command line writes them.
#pragma once

#include "onefold/core/pair_job.hpp"

namespace onefold::io {

// Records (j, distance), in k columns.
void save_nearest(const detail::PlannedPairs& pairs, std::int64_t k, const std::string& path,
                  SaveOptions options, const detail::Context& context);

// `query` wants a sum or a mean, of the type `result`.
void save_row_statistics(const detail::PlannedPairs& pairs, const detail::Query& query, DType result,
                         const std::string& path, SaveOptions options, const detail::Context& context);

}  // namespace onefold::io
