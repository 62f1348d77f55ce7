// All-pairs jobs and their outputs.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "base/text.hpp"
#include "dispatch/pairs/chunks.hpp"
#include "dispatch/pairs/range.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/int128.hpp"
#include "onefold/pair_sums.hpp"
#include "pair_job.hpp"
#include "pairs/frame_plan.hpp"
#include "pairs/radius.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

void start_job(Job* job, Call& call, const Array& x, MaybeArray y, bool upper) {
  new (job) Job{call,
                {.a = call.read(x, "the input"),
                 .b = std::nullopt,
                 .function = Metric{},
                 .upper = upper,
                 .promotes = true}};
  if (y) job->pairs.b = call.read(**y, "the second input");
}

// Six numbers for three dimensions are lengths and angles.
Box box_from(const std::vector<std::vector<double>>& rows, bool are_lengths, int64_t dimensions) {
  if (!are_lengths) return Box::from_vectors(rows);
  const std::vector<double>& n = rows.at(0);
  return dimensions == 3 && n.size() == 6 ? Box::from_lengths_and_angles(n[0], n[1], n[2], n[3], n[4], n[5])
                                          : Box(n);
}

void set_boxes(Job& job, const std::vector<std::vector<std::vector<double>>>& frames, bool are_lengths) {
  std::vector<Box> boxes;
  const int64_t dimensions = job.pairs.a.shape.size() > 1 ? job.pairs.a.shape.back() : 1;
  try {
    for (const auto& rows : frames) boxes.push_back(box_from(rows, are_lengths, dimensions));
  } catch (const ArgumentError& error) {
    throw ArgumentError(join(job.call.name(), ": frame ", boxes.size(), " of boxes: ", error.what()));
  }
  job.pairs.boxes = std::make_shared<std::vector<Box>>(std::move(boxes));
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
  job.pairs.result = dtype ? parse_dtype(*dtype) : default_result(job.pairs.function, input_type(job.pairs));
}

void set_progress(Job& job, nb::handle report) {
  job.pairs.progress = [report](int64_t done, int64_t total) {
    const nb::gil_scoped_acquire gil;
    report(done, total);
  };
}

nb::list store(Job& job, bool flat) {
  const PlannedPairs& pairs = job.planned();
  const Elements out = job.result(flat ? Shape{pairs.size()} : pairs.shape(), job.pairs.result);
  job.run([&](Context context) {
    if (job.pairs.progress) context.waits = true;
    pairs_into(pairs, out, context);
  });
  return job.call.finish();
}

void save(Job& job, const nb::bytes& name, bool force, bool resume, std::optional<Radius> radius) {
  const std::string path(name.c_str(), name.size());
  job.run([&](const Context& context) {
    if (radius) return save_within(job.planned(), *radius, path, {force, resume}, context);
    save_pairs(job.planned(), path, {force, resume}, context);
  });
}

// The index of the job's first pair in the whole order. Its data is checked as for all its pairs.
int64_t check(Job& job) {
  refuse_all_images(job.pairs, "a stored distance");
  const PairPlan& plan = job.planned().framed().plan;
  job.call.run([&] { check_data_anywhere(plan, job.call.stream()); });
  return plan.first();
}

// Chunks for the host, of a job that has pairs and has been checked.
class Chunks {
 public:
  explicit Chunks(Job& job) : job_(job) {
    const PlannedPairs& pairs = job.planned();
    const Stretch all{pairs.framed().plan.first(), pairs.framed().plan.end()};
    job.run([&](const Context& context) {
      run_waiting(pairs, context,
                  [&] { stream_ = std::make_unique<PairStream>(pairs, all, job.call.device(), context); });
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
  job.run([&](const Context& context) { edges = edges_around_pairs(job.pairs, count, context); });
  return edges;
}

nb::list histogram(Job& job, const Edges& edges, const TwoArrays& weights, const TwoArrays& labels) {
  const PairHistogramOptions options{job.per_point(weights, "the weights"),
                                     job.per_point(labels, "the labels")};
  PairHistogram found;
  job.run(
      [&](const Context& context) { found = pair_histogram(job.planned_frames(), edges, options, context); });
  weights.first ? job.copy_result(found.shape, found.sums) : job.copy_result(found.shape, found.counts);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list rdf(Job& job, const Edges& edges, const TwoArrays& labels) {
  Rdf found;
  job.run([&](const Context& context) {
    found = pair_rdf(job.planned_frames(), edges, job.per_point(labels, "the labels"), context);
  });
  job.copy_result(found.shape, found.g);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list variogram(Job& job, const Edges& edges, const TwoArrays& values,
                   const std::vector<double>& direction, double tolerance, bool skip_nan) {
  Variogram found;
  job.run([&](const Context& context) {
    found = pair_variogram(job.planned(), job.per_point(values, "the values"), edges, context,
                           {direction, tolerance, skip_nan});
  });
  job.copy_result({std::ssize(found.counts)}, found.semivariance);
  job.copy_result({std::ssize(found.counts)}, found.counts);
  job.copy_result({std::ssize(edges)}, edges);
  return job.call.finish();
}

nb::list total(Job& job, std::string_view statistic, MaybeText dtype, bool of_rows) {
  Query query = query_from(job.call.name(), statistic, job.pairs.result, std::nullopt, dtype);
  const DType type = query.type_of(query.wants(kSum) ? kSum : kMean, job.pairs.result);
  const bool is_int = std::exchange(query.wide_sum, true) && query.integer_sum;
  if (of_rows) {
    const Elements out = job.result({pairs_row_count(job.planned())}, type);
    job.run([&](const Context& context) { row_statistics(job.planned(), query, out, context); });
  } else {
    Int128 found = 0;
    job.run([&](const Context& context) { pairs_statistic(job.planned(), query, &found, context); });
    if (query.integer_sum && !is_int)
      type == DType::int64 ? void(found.to<int64_t>()) : void(found.to<uint64_t>());  // or throws
    is_int ? job.call.add_result(python_int(&found)) : job.call.copy_result({}, type, &found);
  }
  return job.call.finish();
}

nb::list frame_counts(Job& job, Radius radius) {
  std::vector<int64_t> counts;
  job.run([&](const Context& context) { counts = counts_by_frame(job.planned_frames(), radius, context); });
  job.copy_result({std::ssize(counts)}, counts);
  return job.call.finish();
}

nb::list kernel_total(Job& job, std::string_view kernel, double width, const TwoArrays& weights,
                      std::optional<Radius> cutoff, bool gradient, MaybeText dtype, bool of_rows) {
  const PlannedPairs& pairs = job.planned_frames();
  const KernelOptions options{width, job.per_point(weights, "the weights"), cutoff, gradient};
  const DType type = dtype ? parse_dtype(*dtype) : job.pairs.result;
  const int64_t rows = pairs_row_count(pairs);
  PairSumOutputs out{type, of_rows, of_rows ? job.call.result({rows}, type) : job.call.host_result({}, type),
                     nullptr, job.call.results_on_gpu()};
  if (gradient) {
    gradient_size(pairs);  // or throws
    out.gradient = job.call.result(
        job.pairs.a.shape.size() == 1 ? Shape{rows} : Shape{rows, job.pairs.a.shape.back()}, type);
  }
  job.run([&](const Context& context) { kernel_sums(pairs, kernel, options, out, context); });
  return job.call.finish();
}

}  // namespace

void bind_pairs(nb::module_& module) {
  nb::class_<Box>(module, "Box").def(nb::init<>()).def_static("of", box_from);
  nb::class_<Radius>(module, "Radius").def(nb::init<double, bool>());
  nb::class_<Job> jobs(module, "Job");
  bind_pair_searches(module, jobs);
  jobs.def("__init__", start_job, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("set_metric", set_metric)
      .def("set_boxes", set_boxes)
      .def("set_images", [](Job& job, std::string_view name) { job.pairs.images = parse_images(name); })
      .def("set_op", [](Job& job, std::string_view name) { job.pairs.function = parse_op(name); })
      .def(
          "set_exclude",
          [](Job& job, const TwoArrays& molecules) {
            job.pairs.exclude = job.per_point(molecules, "the molecules");
          },
          nb::keep_alive<1, 2>())
      .def("set_per_frame", [](Job& job) { job.pairs.per_frame = true; })
      .def("set_type", set_type)
      .def("set_progress", set_progress, nb::keep_alive<1, 2>())
      .def("set_rows",
           [](Job& job, nb::handle from, nb::handle to) {
             job.pairs.rows =
                 Pair{integer_from(from, "the first of rows"), integer_from(to, "the end of rows")};
           })
      .def("set_memory", [](Job& job, nb::handle bytes) { job.pairs.memory = integer_from(bytes, "memory"); })

      .def("size", [](Job& job) { return job.planned().size(); })
      .def("least_width", [](Job& job) { return least_width(job.planned_frames().framed()); })
      .def("check", check)
      .def("store", store)
      .def("save", save)
      .def("even_bins", even_bins)
      .def("histogram", histogram)
      .def("rdf", rdf)
      .def("kernel_total", kernel_total)
      .def("frame_counts", frame_counts)
      .def("variogram", variogram)
      .def("total", total);
  nb::class_<Chunks>(module, "Chunks")
      .def(nb::init<Job&>(), nb::keep_alive<1, 2>())
      .def("next", &Chunks::next);
}

}  // namespace onefold::python
