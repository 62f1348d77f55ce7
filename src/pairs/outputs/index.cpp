#include "pairs/outputs/index.hpp"

#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/pairs/batches.hpp"
#include "dispatch/placed_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/error.hpp"
#include "pairs/checks.hpp"

namespace onefold::detail {
namespace {

void copy_points(const Rows& rows, char* to, int threads) {
  const int64_t size = size_of(rows.type);
  const int64_t run = rows.coordinate_stride == 1 ? rows.dimensions : 1;
  cpu::in_batches(rows.count, rows.dimensions, cpu::thread_count(threads), [&](int64_t row) {
    const char* from = static_cast<const char*>(rows.data) + (row * rows.row_stride * size);
    for (int64_t k = 0; k < rows.dimensions; k += run)
      std::memcpy(to + (((row * rows.dimensions) + k) * size), from + (k * rows.coordinate_stride * size),
                  run * size);
  });
}

void require_on_host(const ArrayView& array, std::string_view name) {
  if (array.on_device)
    throw ArgumentError(join("pairs: an index does not run on a GPU; copy the ", name, " to the host"));
}

PairJob job_among(const ArrayView& points, const Metric& metric) {
  return {points, std::nullopt, metric, default_result(metric, points.type)};
}

}  // namespace

std::shared_ptr<const PointIndex> make_index(const ArrayView& points, const Metric& metric,
                                             const Context& context) {
  require_on_host(points, "points");
  require_cpu(context.device.value_or(Device::cpu()), "an index");
  const PlannedPairs given(job_among(points, metric));
  check_search(given, "an index");
  const Rows& rows = given.framed().plan.a;
  const auto index = std::make_shared<PointIndex>();
  index->metric = metric;
  index->memory = allocate_on_host(static_cast<double>(rows.count) * rows.dimensions * size_of(rows.type),
                                   "pairs: an index");
  index->points = {index->memory.get(), rows.type, {rows.count, rows.dimensions}, {rows.dimensions, 1}};
  const PlannedPairs own(job_among(index->points, metric));
  FramePlan framed = own.framed();
  framed.plan.order.upper = false;  // so that even one point is work
  run_waiting(own, context, [&] {
    copy_points(rows, static_cast<char*>(index->memory.get()), context.threads);
    PairSearch::run(own.job(), framed, {}, context, [&](PairSearch& search) {
      search.record_columns(*index);
      index->arranged = arrange_for_index(search);
    });
  });
  return index;
}

const ArrayView& points_of(const PointIndex& index) { return index.points; }

void set_index(PairJob& job, std::shared_ptr<const PointIndex> index) {
  require_on_host(job.a, "queries");
  const int64_t dimensions = index->points.shape[1];
  if (rows_of(job.a, "the array of queries").dimensions != dimensions) {
    throw ArgumentError(join("pairs: the queries have shape ", shape_text(job.a.shape),
                             ", and the index has points of ", dimensions,
                             " dimensions; each row must be one such point"));
  }
  job.b = index->points;
  job.function = index->metric;
  job.index = std::move(index);
}

}  // namespace onefold::detail
