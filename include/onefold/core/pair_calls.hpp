// What the outputs that store no pairs ask of the compiled core. Those that take a context wait for its
// stream.
#pragma once

#include <span>

#include "onefold/core/pair_job.hpp"
#include "onefold/pair_results.hpp"

namespace onefold::detail {

PairHistogram pair_histogram(const PlannedPairs& pairs, std::vector<double> edges,
                             const PairHistogramOptions& options, const Context& context);
Rdf pair_rdf(const PlannedPairs& pairs, std::vector<double> edges, const PerPoint& labels,
             const Context& context);
Variogram pair_variogram(const PlannedPairs& pairs, const PerPoint& values, std::vector<double> edges,
                         const Context& context, const VariogramOptions& options = {});

// The pairs within the radius: one count, or with `per_frame` one for each frame.
std::vector<int64_t> counts_by_frame(const PlannedPairs& pairs, Radius radius, const Context& context);

// The number of results. With `on_host`, they must fit its memory.
int64_t nearest_size(const PlannedPairs& pairs, int64_t k, bool on_host);
void nearest_into(const PlannedPairs& pairs, int64_t k, const Elements& distances, const Elements& indices,
                  const Context& context);
Hit<double> closest_pair(const PlannedPairs& pairs, const Context& context);

int64_t count_within(const PlannedPairs& pairs, Radius radius, const Context& context);

// Tells `expect` the number of hits, and then hands them to `sink` in order, with their distances
// rounded to the job's result type. With `held`, they must fit the host's memory.
using HitsSink = std::function<void(int64_t first, std::span<const Hit<double>> hits)>;
void list_within(const PlannedPairs& pairs, Radius radius, bool held,
                 const std::function<void(int64_t)>& expect, const HitsSink& sink, const Context& context);

// Of one input, over all the other points. `out` has an int64 for each row, on either side.
std::vector<int64_t> row_counts_within(const PlannedPairs& pairs, Radius radius, const Context& context);
void row_counts_into(const PlannedPairs& pairs, Radius radius, const Elements& out, const Context& context);

struct ListFormat {
  bool csr = false;  // offsets in place of each hit's row, and of one input both directions of each pair
  bool vectors = false;
  bool nearest_first = false;
  bool on_device = false;  // the arrays are on the job's GPU
};

struct ListSizes {
  int64_t rows;  // the length of that array
  int64_t hits;
  int64_t vector_size;
};

// Distances and vectors have the job's result type.
struct ListArrays {
  int64_t* rows;
  int64_t* columns;
  void* distances;
  void* vectors;
};

// Calls `allocate` once, when the hits are counted and known to fit.
using ListAllocator = std::function<ListArrays(const ListSizes&)>;
void list_within_into(const PlannedPairs& pairs, Radius radius, ListFormat format,
                      const ListAllocator& allocate, const Context& context);

std::shared_ptr<const PointIndex> make_index(const ArrayView& points, const Metric& metric,
                                             const Context& context);
const ArrayView& points_of(const PointIndex& index);
Device device_of(const PointIndex& index);

// Makes the index's points the job's second input, and its metric the job's.
void set_index(PairJob& job, std::shared_ptr<const PointIndex> index);

// `query` wants a sum or a mean.
void pairs_statistic(const PlannedPairs& pairs, const Query& query, void* result, const Context& context);
int64_t pairs_row_count(const PlannedPairs& pairs);
void row_statistics(const PlannedPairs& pairs, const Query& query, const Elements& out,
                    const Context& context);

void save_within(const PlannedPairs& pairs, Radius radius, const std::string& path, SaveOptions options,
                 const Context& context);

}  // namespace onefold::detail
