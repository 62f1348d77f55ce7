// Files of the results that the library hands over in memory; the command line writes them.
#pragma once

#include <span>

#include "onefold/core/pair_job.hpp"
#include "onefold/pair_results.hpp"

namespace onefold::io {

// Records (j, distance), in k columns.
void save_nearest(const detail::PlannedPairs& pairs, std::int64_t k, const std::string& path,
                  SaveOptions options, const detail::Context& context);

// `query` wants a sum or a mean, of the type `result`.
void save_row_statistics(const detail::PlannedPairs& pairs, const detail::Query& query, DType result,
                         const std::string& path, SaveOptions options, const detail::Context& context);

// The rest are for a table whose incomplete rows are no points, and keep their numbers in the file.

// As save_within(). `rows_i` and `rows_j` have each point's row, or are empty if that is its number.
void save_within_by_row(const detail::PlannedPairs& pairs, Radius radius,
                        std::span<const std::int64_t> rows_i, std::span<const std::int64_t> rows_j,
                        const std::string& path, SaveOptions options, const detail::Context& context);

// These two save results that are whole in memory; the first as save_nearest() does.
void save_neighbours(std::span<const Hit<double>> nearest, std::int64_t k, DType type,
                     const std::string& path, SaveOptions options, const detail::Context& context);
void save_float64s(std::span<const std::uint64_t> bits, const Shape& shape, const std::string& path,
                   SaveOptions options, const detail::Context& context);

}  // namespace onefold::io
