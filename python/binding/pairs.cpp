// All-pairs jobs and their outputs. Those that store no pairs run on the default stream, after the caller's.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "base/text.hpp"
#include "cpu/stop.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/int128.hpp"
#include "pairs/frame_plan.hpp"
#include "pairs/outputs/chunks.hpp"
#include "pairs/outputs/range.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

using Edges = std::vector<double>;
using TwoArrays = std::pair<MaybeArray, MaybeArray>;

// Its Python object keeps the call, the arrays and the callback alive.
struct Job {
  Call& call;
  PairJob pairs;
  bool reports = false;

  void run(const std::function<void()>& work) const {
    call.run([&] {
      call.wait_for_stream();
      work();
    });
  }

  Elements result(const Shape& shape, DType type) const {
    void* memory = call.result(shape, type);
    int64_t count = 1;
    for (const int64_t length : shape) count *= length;
    return {memory, count, type, call.results_on_gpu()};
  }

  template <class T>
  void copy_result(const Shape& shape, const std::vector<T>& values) const {
    call.copy_result(shape, dtype_of<T>, values.data());
  }

  PerPoint per_point(const TwoArrays& arrays, const char* role) const {
    PerPoint values;
    if (arrays.first) values.first = call.read(**arrays.first, role);
    if (arrays.second) values.second = call.read(**arrays.second, role);
    return values;
  }
};

void start_job(Job* job, Call& call, const Array& x, MaybeArray y, bool upper) {
  new (job)
      Job{call, {.a = call.read(x, "the input"), .b = std::nullopt, .function = Metric{}, .upper = upper}};
  if (y) job->pairs.b = call.read(**y, "the second input");
  job->pairs.device = call.device();
  job->pairs.threads = call.threads();
  job->pairs.progress = [](int64_t /*done*/, int64_t /*total*/) { cpu::poll_stop(); };
}

Box box_from(const std::vector<std::vector<double>>& rows, bool are_lengths) {
  return are_lengths ? Box(rows.at(0)) : Box::from_vectors(rows);
}

void set_boxes(Job& job, const std::vector<std::vector<std::vector<double>>>& frames, bool are_lengths) {
  std::vector<Box>& boxes = job.pairs.boxes.emplace();
  try {
    for (const auto& rows : frames) boxes.push_back(box_from(rows, are_lengths));
  } catch (const ArgumentError& error) {
    throw ArgumentError(join(job.call.name(), ": frame ", boxes.size(), " of boxes: ", error.what()));
  }
}

void set_metric(Job& job, std::string_view name, double p, const Box& box) {
  Metric metric(parse_metric(name));
  if (p != 2 && metric.kind != MetricKind::minkowski)
    throw nb::type_error(join(job.call.name(), ": p is for minkowski, and the metric is ", name).c_str());
  metric.p = p;
  metric.box = box;
  job.pairs.function = metric;
}

void set_type(Job& job, MaybeText dtype) {
  job.pairs.result = dtype ? parse_dtype(*dtype) : default_result(job.pairs.function, job.pairs.a.type);
}

void set_progress(Job& job, nb::handle report) {
  job.reports = true;
  job.pairs.progress = [report](int64_t done, int64_t total) {
    cpu::poll_stop();
    const nb::gil_scoped_acquire gil;
    report(done, total);
  };
}

nb::list store(const Job& job, bool flat) {
  const Elements out =
      job.result(flat ? Shape{pairs_size(job.pairs)} : pairs_shape(job.pairs), job.pairs.result);
  if (out.on_device && !job.reports) {
    job.call.run([&] { pairs_into(job.pairs, out, job.call.stream()); });
  } else {
    job.run([&] { pairs_into(job.pairs, out); });
  }
  return job.call.finish();
}

void save(const Job& job, const nb::bytes& name, bool force, bool resume, std::optional<Radius> radius) {
  const std::string path(name.c_str(), name.size());
  job.run([&] {
    if (radius) return save_within(job.pairs, *radius, path, {force, resume});
    save_pairs(job.pairs, path, {force, resume});
  });
}

// The index of the job's first pair in the whole order. Its data is checked as for all its pairs.
int64_t check(const Job& job) {
  const PairPlan plan = plan_pairs(job.pairs);
  job.call.run([&] { check_data_anywhere(plan, job.call.stream()); });
  return plan.first();
}

// Chunks for the host, of a job that has pairs and has been checked.
class Chunks {
 public:
  explicit Chunks(const Job& job) : job_(job) {
    const PairPlan plan = plan_pairs(job.pairs);
    job.run([&] {
      stream_ = std::make_unique<PairStream>(job.pairs, plan, job.call.device(), plan.first(), plan.end());
    });
  }

  // An array, or none at the end.
  nb::list next() {
    job_.call.run([&] {
      if (const auto chunk = stream_->next())
        job_.call.copy_result({chunk->count}, job_.pairs.result, chunk->values);
    });
    return job_.call.finish();
  }

 private:
  const Job& job_;
  std::unique_ptr<PairStream> stream_;
};

Edges even_bins(const Job& job, nb::handle bins, std::optional<std::pair<double, double>> range) {
  const int64_t count = integer_from(bins, "bins");
  if (range) return even_edges(count, range->first, range->second);
  Edges edges;
  job.run([&] { edges = edges_around_pairs(job.pairs, count); });
  return edges;
}

nb::list histogram(const Job& job, const Edges& edges, const TwoArrays& weights, const TwoArrays& labels) {
  const PairHistogramOptions options{job.per_point(weights, "the weights"),
                                     job.per_point(labels, "the labels")};
  PairHistogram found;
  job.run([&] { found = pair_histogram(job.pairs, edges, options); });
  weights.first ? job.copy_result(found.shape, found.sums) : job.copy_result(found.shape, found.counts);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list rdf(const Job& job, const Edges& edges, const TwoArrays& labels) {
  Rdf found;
  job.run([&] { found = pair_rdf(job.pairs, edges, job.per_point(labels, "the labels")); });
  job.copy_result(found.shape, found.g);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list variogram(const Job& job, const Edges& edges, const TwoArrays& values) {
  Variogram found;
  job.run([&] { found = pair_variogram(job.pairs, job.per_point(values, "the values"), edges); });
  job.copy_result({std::ssize(found.counts)}, found.semivariance);
  job.copy_result({std::ssize(found.counts)}, found.counts);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list nearest(const Job& job, nb::handle how_many) {
  const int64_t k = integer_from(how_many, "k");
  const Shape shape{nearest_size(job.pairs, k, !job.call.results_on_gpu()) / k, k};
  const Elements distances = job.result(shape, job.pairs.result);
  const Elements indices = job.result(shape, DType::int64);
  job.run([&] { nearest_into(job.pairs, k, distances, indices); });
  return job.call.finish();
}

// Three results, for hits whose distances are already rounded to the job's type.
class HitArrays {
 public:
  HitArrays(const Job& job, const Shape& shape)
      : i_(static_cast<int64_t*>(job.call.host_result(shape, DType::int64))),
        j_(static_cast<int64_t*>(job.call.host_result(shape, DType::int64))),
        distances_(job.call.host_result(shape, job.pairs.result)),
        single_(job.pairs.result == DType::float32) {}

  void put(int64_t at, const Hit<double>& hit) const {
    i_[at] = hit.i;
    j_[at] = hit.j;
    if (single_) {
      static_cast<float*>(distances_)[at] = static_cast<float>(hit.distance);
    } else {
      static_cast<double*>(distances_)[at] = hit.distance;
    }
  }

 private:
  int64_t* i_;
  int64_t* j_;
  void* distances_;
  bool single_;
};

nb::list closest(const Job& job) {
  job.run([&] {
    const Hit<double> hit = closest_pair(job.pairs);
    HitArrays(job, {}).put(0, hit);
  });
  return job.call.finish();
}

nb::list within(const Job& job, Radius radius) {
  std::optional<HitArrays> arrays;
  job.run([&] {
    list_within(
        job.pairs, radius, true, [&](int64_t count) { arrays.emplace(job, Shape{count}); },
        [&](int64_t at, std::span<const Hit<double>> hits) {
          for (const Hit<double>& hit : hits) arrays->put(at++, hit);
        });
  });
  return job.call.finish();
}

int64_t count_hits(const Job& job, Radius radius) {
  int64_t count = 0;
  job.run([&] { count = count_within(job.pairs, radius); });
  return count;
}

nb::list total(const Job& job, std::string_view statistic, MaybeText dtype, bool of_rows) {
  Query query = query_from(job.call.name(), statistic, job.pairs.result, std::nullopt, dtype);
  const DType type = query.type_of(query.wants(kSum) ? kSum : kMean, job.pairs.result);
  const bool is_int = std::exchange(query.wide_sum, true) && query.integer_sum;
  if (of_rows) {
    const Elements out = job.result({pairs_row_count(job.pairs)}, type);
    job.run([&] { row_statistics(job.pairs, query, out); });
  } else {
    Int128 found = 0;
    job.run([&] { pairs_statistic(job.pairs, query, &found); });
    if (query.integer_sum && !is_int)
      type == DType::int64 ? void(found.to<int64_t>()) : void(found.to<uint64_t>());  // or throws
    is_int ? job.call.add_result(integer_of(&found)) : job.call.copy_result({}, type, &found);
  }
  return job.call.finish();
}

}  // namespace

void bind_pairs(nb::module_& module) {
  nb::class_<Box>(module, "Box").def(nb::init<>()).def_static("of", box_from);
  nb::class_<Radius>(module, "Radius").def(nb::init<double, bool>());
  nb::class_<Job>(module, "Job")
      .def("__init__", start_job, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("set_metric", set_metric)
      .def("set_boxes", set_boxes)
      .def("set_images", [](Job& job, std::string_view name) { job.pairs.images = parse_images(name); })
      .def("set_op", [](Job& job, std::string_view name) { job.pairs.function = parse_op(name); })
      .def("set_type", set_type)
      .def("set_progress", set_progress, nb::keep_alive<1, 2>())
      .def("set_rows",
           [](Job& job, nb::handle from, nb::handle to) {
             job.pairs.rows =
                 Pair{integer_from(from, "the first of rows"), integer_from(to, "the end of rows")};
           })
      .def("set_memory", [](Job& job, nb::handle bytes) { job.pairs.memory = integer_from(bytes, "memory"); })

      .def("size", [](const Job& job) { return pairs_size(job.pairs); })
      .def("least_width", [](const Job& job) { return least_width(plan_frames(job.pairs)); })
      .def("check", check)
      .def("store", store)
      .def("save", save)
      .def("even_bins", even_bins)
      .def("histogram", histogram)
      .def("rdf", rdf)
      .def("variogram", variogram)
      .def("nearest", nearest)
      .def("closest", closest)
      .def("within", within)
      .def("count_within", count_hits)
      .def("total", total);
  nb::class_<Chunks>(module, "Chunks")
      .def(nb::init<const Job&>(), nb::keep_alive<1, 2>())
      .def("next", &Chunks::next);
}

}  // namespace onefold::python
