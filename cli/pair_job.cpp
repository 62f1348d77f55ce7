#include "pair_job.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "progress.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

// Pairs times dimensions. Below this the CPU ends in about the second that starting CUDA takes.
constexpr double kLeastGpuWork = 1e10;

std::string metric_help() {
  std::string text;
  for (const auto& metric : detail::kMetrics)
    text += text.empty() ? detail::join(metric.name, " (the default)") : detail::join(", ", metric.name);
  return text;
}

void check_combination(const PairArguments& arguments) {
  if (arguments.files.size() > 2) {
    throw UsageError(detail::join("pairs takes one file or two, not ", arguments.files.size()));
  }
  const bool periodic = !arguments.box.empty() || arguments.boxes;
  if (arguments.op && (arguments.metric || arguments.p || periodic || arguments.images)) {
    throw UsageError("--op goes with none of --metric, --p, --box, --boxes and --images");
  }
  if (!arguments.box.empty() && arguments.boxes) throw UsageError("--box and --boxes do not go together");
  if (arguments.p && arguments.metric != MetricKind::minkowski) {
    throw UsageError("--p needs --metric minkowski");
  }
  if (periodic && arguments.metric.value_or(MetricKind::euclidean) != MetricKind::euclidean) {
    throw UsageError(arguments.boxes ? "--boxes needs the euclidean metric"
                                     : "--box needs the euclidean metric");
  }
}

// One number is a cube's length. The points' dimensions tell four lengths from two vectors, nine from three,
// and six from lengths and angles.
Box box_of(const std::vector<double>& numbers, std::int64_t dimensions) {
  if (numbers.empty()) return {};
  if (numbers.size() == 1) return Box(std::vector(dimensions, numbers[0]));
  if (dimensions == 3 && numbers.size() == 6)
    return Box::from_lengths_and_angles(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4],
                                        numbers[5]);
  if (dimensions < 2 || std::ssize(numbers) != detail::int128{dimensions} * dimensions) return Box(numbers);
  std::vector<std::vector<double>> vectors;
  for (auto first = numbers.begin(); first != numbers.end(); first += dimensions) {
    vectors.emplace_back(first, first + dimensions);
  }
  return Box::from_vectors(vectors);
}

std::int64_t dimensions_of(const ArrayView& points) {
  return points.shape.size() < 2 ? 1 : points.shape.back();
}

// A row has the numbers of --box.
std::vector<Box> read_boxes(const CommonArguments& common, const std::string& path, std::int64_t dimensions) {
  const PairInput file = PairInput::for_each("frame", common, path);
  const ArrayView& view = file.view();
  const bool has_vectors = view.shape.size() == 3;
  if (view.shape.empty() || view.shape.size() > 3 ||
      (has_vectors && (view.shape[1] != dimensions || view.shape[2] != dimensions))) {
    throw FileError(detail::join(path, ": its shape ", detail::shape_text(view.shape),
                                 " does not make boxes of ", dimensions, " dimensions"));
  }
  std::vector<Box> boxes;
  for (std::int64_t frame = 0; frame < view.shape[0]; ++frame) {
    const detail::Rows rows{
        static_cast<const char*>(view.data) + (frame * view.strides[0] * size_of(view.type)),
        view.type,
        has_vectors ? dimensions : 1,
        static_cast<int>(dimensions_of(view)),
        has_vectors ? view.strides[1] : 0,
        view.strides.back()};
    std::vector<double> numbers;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      for (int k = 0; k < rows.dimensions; ++k) numbers.push_back(detail::element_as<double>(rows, row, k));
    }
    try {
      boxes.push_back(box_of(numbers, dimensions));
    } catch (const ArgumentError& error) {
      throw FileError(detail::join(path, ": frame ", frame, ": ", error.what()));
    }
  }
  return boxes;
}

Metric metric_of(const PairArguments& arguments, const ArrayView& points) {
  Metric metric(arguments.metric.value_or(MetricKind::euclidean));
  metric.p = arguments.p.value_or(metric.p);
  metric.box = box_of(arguments.box, dimensions_of(points));
  return metric;
}

Device automatic_device(const LoadedJob& loaded, const detail::Ranks& ranks) {
  const bool large =
      static_cast<double>(loaded.planned->size()) * loaded.plan().a.dimensions >= kLeastGpuWork;
  return large && has_gpu() ? own_gpu(ranks) : Device::cpu();
}

std::vector<PairInput> open_points(const CommonArguments& common, const PairArguments& arguments,
                                   const std::vector<Words>& per_point) {
  const std::vector<Input> files = open_inputs(common, arguments.files);
  const bool has_table = std::ranges::any_of(files, &Input::is_table);
  if (!has_table && !arguments.boxes && std::ranges::all_of(per_point, &Words::empty))
    refuse_table_options(common);
  std::vector<PairInput> inputs;
  inputs.reserve(files.size());
  for (std::size_t k = 0; k < files.size(); ++k) {
    Words columns;
    for (const Words& words : per_point) {
      std::error_code absent;
      if (k < words.size() && words[k] != "-" && !std::filesystem::exists(words[k], absent))
        columns.push_back(words[k]);
    }
    inputs.emplace_back(common, files[k], arguments.dimensions, columns, k > 0 ? inputs.data() : nullptr);
  }
  // A table's type is an accident of how its numbers are written.
  if (has_table && inputs.front().view().type != inputs.back().view().type) {
    for (PairInput& input : inputs) input.convert_to_float64();
  }
  return inputs;
}

void prepare_gaps(std::vector<PairInput>& inputs, const PairArguments& arguments, Places places) {
  const std::string& name = (inputs.front().rows().gaps > 0 ? inputs.front() : inputs.back()).name();
  if (places == Places::pairs &&
      (arguments.metric == MetricKind::hamming || arguments.metric == MetricKind::jaccard ||
       arguments.metric == MetricKind::tanimoto)) {
    throw FileError(
        detail::join(name,
                     ": rows with a missing value need a NaN in the array, which this metric does not give; "
                     "without --out and --json the pairs of the others are listed"));
  }
  if (places != Places::pairs && arguments.upper && inputs.front().rows().rows != inputs.back().rows().rows)
    throw FileError(detail::join(name, ": --upper needs the same rows of both inputs to be complete"));
  for (PairInput& input : inputs) {
    if (places != Places::none) input.convert_to_float64();
    if (places == Places::pairs) input.fill_gaps();
  }
}

Pair points_in(Pair rows, const io::PointRows& points) {
  if (points.gaps == 0) return rows;
  if (rows.i > rows.j || rows.j > points.table_length()) {
    throw ArgumentError(detail::join("pairs: the rows from ", rows.i, " to ", rows.j,
                                     " are not a range within the input's ", points.table_length()));
  }
  const auto before = [&](std::int64_t row) {
    return std::ranges::lower_bound(points.rows, row) - points.rows.begin();
  };
  return {before(rows.i), before(rows.j)};
}

}  // namespace

std::vector<Option> pair_options(const std::shared_ptr<PairArguments>& given) {
  return {
      {"FILE", "",
       "Tables or arrays: one for its pairs i < j, or two for each row of the first with each of the second",
       [=](const Words& words) { given->files = words; }},
      {"--metric", "NAME", metric_help(),
       [=](const Words& words) { given->metric = parse_metric(words[0]); }},
      {"--p", "P", "The order of minkowski (default: 2)",
       [=](const Words& words) { given->p = parse_real(words[0]); }},
      {"--box", "X,Y,Z",
       "A periodic box: a cube's length; its lengths, of which inf is an open axis; three lengths and three "
       "angles; or the lattice vectors in a row",
       [=](const Words& words) { given->box = parse_reals(words[0]); }},
      {"--boxes", "FILE", "A box for each frame: a row with the numbers of --box",
       [=](const Words& words) { given->boxes = words[0]; }},
      {"--images", "WHICH", "Past half the box: nearest, to count one image of each pair, or all",
       [=](const Words& words) { given->images = parse_images(words[0]); }},
      {"--exclude", "FILE|COLUMN",
       "Each point's molecule; the pairs within one are left out. Twice for two files",
       [=](const Words& words) { given->exclude = words; }, true},
      {"--per-frame", "", "A histogram or a count for each frame",
       [=](const Words&) { given->per_frame = true; }},
      {"--op", "NAME", "Of values instead of points: add, subtract, multiply, absdiff, min or max",
       [=](const Words& words) { given->op = parse_op(words[0]); }},
      {"--upper", "", "Of two files, only the pairs with i < j", [=](const Words&) { given->upper = true; }},
      {"--rows", "FROM TO", "Only the pairs with FROM <= i < TO",
       [=](const Words& words) {
         given->rows = Pair{parse_integer(words[0], 0, INT64_MAX), parse_integer(words[1], 0, INT64_MAX)};
       }},
      {"--dtype", "TYPE", "The type of the results",
       [=](const Words& words) { given->dtype = parse_dtype(words[0]); }},
      {"--dims", "D", "Read raw or flat files as points of D coordinates",
       [=](const Words& words) { given->dimensions = parse_integer(words[0], 1, INT32_MAX); }}};
}

LoadedJob load_job(const CommonArguments& common, const PairArguments& arguments, bool takes_frames,
                   Places places, std::vector<Words> per_point) {
  check_combination(arguments);
  if (arguments.boxes && !takes_frames) throw UsageError("--boxes needs a histogram, --rdf or --count");
  LoadedJob loaded;
  per_point.push_back(arguments.exclude);
  loaded.inputs = open_points(common, arguments, per_point);
  if (loaded.has_gaps()) prepare_gaps(loaded.inputs, arguments, places);

  detail::PairJob job;
  job.a = loaded.inputs[0].view();
  if (loaded.inputs.size() == 2) job.b = loaded.inputs[1].view();
  if (arguments.op) {
    job.function = *arguments.op;
  } else {
    job.function = metric_of(arguments, job.a);
  }
  job.result = arguments.dtype.value_or(detail::default_result(job.function, job.a.type));
  if (arguments.boxes)
    job.boxes =
        std::make_shared<std::vector<Box>>(read_boxes(common, *arguments.boxes, dimensions_of(job.a)));
  job.images = arguments.images;
  loaded.molecules = PerPointFiles(common, arguments.exclude, "--exclude", loaded.inputs);
  job.exclude = loaded.molecules;
  job.per_frame = arguments.per_frame;
  job.upper = arguments.upper;
  if (arguments.rows) job.rows = points_in(*arguments.rows, loaded.inputs[0].rows());
  job.memory = common.memory.value_or(job.memory);
  if (common.ranks->rank == 0) job.progress = progress_meter();
  loaded.planned =
      takes_frames ? detail::PlannedPairs::of_frames(std::move(job)) : detail::PlannedPairs(std::move(job));
  loaded.rows = arguments.rows.value_or(Pair{0, loaded.plan().a.count + loaded.inputs[0].rows().gaps});
  loaded.context = {.threads = common.threads,
                    .device = common.device ? *common.device : automatic_device(loaded, *common.ranks),
                    .ranks = common.ranks};

  for (PairInput& input : loaded.inputs) input.read();
  return loaded;
}

}  // namespace onefold::cli
