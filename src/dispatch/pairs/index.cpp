#include "dispatch/pairs/index.hpp"

#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/pairs/batches.hpp"
#include "cuda/pair_backend.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/device_array.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

int64_t bytes_in(const Rows& rows) { return rows.count * rows.dimensions * size_of(rows.type); }

// In C order.
std::shared_ptr<void> copy_on_host(const Rows& rows, int threads) {
  auto memory = allocate_on_host(static_cast<double>(rows.count) * rows.dimensions * size_of(rows.type),
                                 "pairs: an index");
  char* const to = static_cast<char*>(memory.get());
  const int64_t size = size_of(rows.type);
  const int64_t run = rows.coordinate_stride == 1 ? rows.dimensions : 1;
  cpu::in_batches(rows.count, rows.dimensions, cpu::thread_count(threads), [&](int64_t row) {
    const char* from = static_cast<const char*>(rows.data) + (row * rows.row_stride * size);
    for (int64_t k = 0; k < rows.dimensions; k += run)
      std::memcpy(to + (((row * rows.dimensions) + k) * size), from + (k * rows.coordinate_stride * size),
                  run * size);
  });
  return memory;
}

// In C order, from either side to the current GPU or the host.
std::shared_ptr<void> copy_of(Rows rows, bool on_device, bool to_device, const Context& context) {
  std::shared_ptr<void> staged;
  if (on_device && !to_device) rows = copy_across(rows, false, context.stream, staged);
  if (!to_device) return copy_on_host(rows, context.threads);
  const auto backend = cuda::pair_backend(context.stream);
  auto memory = backend->allocate(static_cast<double>(bytes_in(rows)), "pairs: an index");
  if (!memory) return memory;
  if (rows.row_stride == rows.dimensions && (rows.coordinate_stride == 1 || rows.dimensions == 1)) {
    backend->copy(memory.get(), rows.data, bytes_in(rows));
  } else if (on_device) {
    cuda::copy_rows(rows, memory.get(), context.stream);
  } else {
    backend->copy(memory.get(), copy_on_host(rows, context.threads).get(), bytes_in(rows));
  }
  return memory;
}

ArrayView view_of(const Rows& rows, const std::shared_ptr<void>& copy, bool on_device) {
  return {copy.get(), rows.type, {rows.count, rows.dimensions}, {rows.dimensions, 1}, on_device};
}

PairJob job_among(const ArrayView& points, const Metric& metric) {
  return {points, std::nullopt, metric, default_result(metric, points.type)};
}

}  // namespace

std::shared_ptr<const PointIndex> make_index(const ArrayView& points, const Metric& metric,
                                             const Context& given_context) {
  const PlannedPairs given(job_among(points, metric));
  check_search(given, "an index");
  const auto index = std::make_shared<PointIndex>();
  index->metric = metric;
  index->device = choose_device(given.framed().plan, given_context);
  // An index outlives the stream, so none of its memory may be let go of there.
  const ScratchAllocator lasting = [](size_t bytes, Stream) {
    return std::shared_ptr<void>(allocate_on_device(bytes, 1), FreeOnDevice{});
  };
  Context context = given_context;
  context.device = index->device;
  context.scratch = &lasting;
  run_waiting(given, context, [&] {
    const Rows& rows = given.framed().plan.a;
    index->memory = copy_of(rows, points.on_device, index->device.is_gpu(), context);
    index->points = view_of(rows, index->memory, index->device.is_gpu());
    const PlannedPairs own(job_among(index->points, metric));
    FramePlan framed = own.framed();
    framed.plan.order.upper = false;  // so that even one point is work
    PairSearch::run(own.job(), framed, {}, context, [&](PairSearch& search) {
      search.record_columns(*index);
      index->arranged = arrange_for_index(search);
      search.pair_backend().wait();
    });
  });
  return index;
}

Device device_of(const PointIndex& index) { return index.device; }

const ArrayView& points_of(const PointIndex& index) { return index.points; }

void set_index(PairJob& job, std::shared_ptr<const PointIndex> index) {
  if (job.a.on_device && !index->device.is_gpu())
    throw ArgumentError(
        "pairs: the index is on the host and the queries are on a GPU; copy them to the host, or make the "
        "index there");
  const int64_t dimensions = index->points.shape[1];
  const Rows queries = rows_of(job.a, "the array of queries");
  if (queries.dimensions != dimensions) {
    throw ArgumentError(join("pairs: the queries have shape ", shape_text(job.a.shape),
                             ", and the index has points of ", dimensions,
                             " dimensions; each row must be one such point"));
  }
  job.b = index->points;
  job.function = index->metric;
  job.index = std::move(index);
  const Device device = job.index->device;
  if (job.a.on_device || !device.is_gpu()) return;
  // The job then holds the copy of the queries through its share of the index.
  std::shared_ptr<void> copy;
  run_on(device, [&] { copy = copy_of(queries, false, true, {}); });
  job.a = view_of(queries, copy, true);
  job.index = {job.index.get(), [held = job.index, copy](const PointIndex*) {}};
}

}  // namespace onefold::detail
