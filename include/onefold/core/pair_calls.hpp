// What the outputs that store no pairs ask of the compiled core. Each checks the job, and waits.
#pragma once

#include <span>

#include "onefold/core/pair_job.hpp"
#include "onefold/pair_results.hpp"

namespace onefold::detail {

PairHistogram pair_histogram(const PairJob& job, std::vector<double> edges,
                             const PairHistogramOptions& options);
Rdf pair_rdf(const PairJob& job, std::vector<double> edges, const PerPoint& labels);
Variogram pair_variogram(const PairJob& job, const PerPoint& values, std::vector<double> edges);

// The number of results. With `on_host`, they must fit its memory.
int64_t nearest_size(const PairJob& job, int64_t k, bool on_host);
void nearest_into(const PairJob& job, int64_t k, const Elements& distances, const Elements& indices);
Hit<double> closest_pair(const PairJob& job);

int64_t count_within(const PairJob& job, Radius radius);

// Tells `expect` the number of hits, and then hands them to `sink` in order, with their distances
// rounded to the job's result type. With `held`, they must fit the host's memory.
using HitsSink = std::function<void(int64_t first, std::span<const Hit<double>> hits)>;
void list_within(const PairJob& job, Radius radius, bool held, const std::function<void(int64_t)>& expect,
                 const HitsSink& sink);

// `query` wants a sum or a mean.
void pairs_statistic(const PairJob& job, const Query& query, void* result);
int64_t pairs_row_count(const PairJob& job);
void row_statistics(const PairJob& job, const Query& query, const Elements& out);

void save_within(const PairJob& job, Radius radius, const std::string& path, SaveOptions options);

}  // namespace onefold::detail
