// Searches among all pairs, and the index that they may use.
#include "onefold/core/pair_calls.hpp"
#include "onefold/device_array.hpp"
#include "pair_job.hpp"
#include "pairs/frame_plan.hpp"

namespace onefold::python {

using namespace detail;

namespace {

struct HeldIndex {
  std::shared_ptr<const PointIndex> points;
};

nb::list nearest(Job& job, nb::handle how_many) {
  const int64_t k = integer_from(how_many, "k");
  const Shape shape{nearest_size(job.planned(), k, !job.call.results_on_gpu()) / k, k};
  const Elements distances = job.result(shape, job.pairs.result);
  const Elements indices = job.result(shape, DType::int64);
  job.run([&](const Context& context) { nearest_into(job.planned(), k, distances, indices, context); });
  return job.call.finish();
}

nb::list closest(Job& job) {
  job.run([&](const Context& context) {
    const Hit<double> hit = closest_pair(job.planned(), context);
    const auto single = static_cast<float>(hit.distance);
    job.call.copy_result({}, DType::int64, &hit.i);
    job.call.copy_result({}, DType::int64, &hit.j);
    job.call.copy_result(
        {}, job.pairs.result,
        job.pairs.result == DType::float32 ? static_cast<const void*>(&single) : &hit.distance);
  });
  return job.call.finish();
}

nb::list within(Job& job, Radius radius, bool csr, bool vectors, bool nearest_first) {
  Call& call = job.call;
  const auto allocate = [&](const ListSizes& sizes) {
    return ListArrays{static_cast<int64_t*>(call.result({sizes.rows}, DType::int64)),
                      static_cast<int64_t*>(call.result({sizes.hits}, DType::int64)),
                      call.result({sizes.hits}, job.pairs.result),
                      vectors ? call.result({sizes.hits, sizes.vector_size}, job.pairs.result) : nullptr};
  };
  job.run([&](const Context& context) {
    list_within_into(job.planned(), radius, {csr, vectors, nearest_first, call.results_on_gpu()}, allocate,
                     context);
  });
  return call.finish();
}

int64_t count_hits(Job& job, Radius radius) {
  int64_t count = 0;
  job.run([&](const Context& context) { count = count_within(job.planned_frames(), radius, context); });
  return count;
}

nb::list count_rows(Job& job, Radius radius) {
  const PairPlan& plan = job.planned().framed().plan;
  const Elements counts = job.result({plan.row_end - plan.row_first}, DType::int64);
  job.run([&](const Context& context) { row_counts_into(job.planned(), radius, counts, context); });
  return job.call.finish();
}

HeldIndex index_of(Job& job) {
  HeldIndex index;
  job.run([&](const Context& context) {
    index.points = make_index(job.pairs.a, std::get<Metric>(job.pairs.function), context);
  });
  return index;
}

nb::list copy_of_points(const HeldIndex& index, Call& call) {
  const ArrayView& points = points_of(*index.points);
  if (const int64_t bytes = points.shape[0] * points.shape[1] * size_of(points.type);
      points.on_device && bytes > 0) {
    copy_to_host(call.host_result(points.shape, points.type), points.data, bytes, nullptr);
  } else {
    call.copy_result(points.shape, points.type, points.data);
  }
  return call.finish();
}

}  // namespace

void bind_pair_searches(nb::module_& module, nb::class_<Job>& job) {
  nb::class_<HeldIndex>(module, "Index")
      .def("points", copy_of_points)
      .def("device", [](const HeldIndex& self) { return nb::str(device_of(*self.points).name().c_str()); });
  job.def("nearest", nearest)
      .def("closest", closest)
      .def("within", within)
      .def("count_within", count_hits)
      .def("row_counts_within", count_rows)
      .def("make_index", index_of)
      .def("set_index", [](Job& self, const HeldIndex& index) { set_index(self.pairs, index.points); });
}

}  // namespace onefold::python
