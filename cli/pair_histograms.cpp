// onefold pairs --bins, and its --rdf and --variogram
#include <fmt/format.h>

#include "onefold/core/pair_calls.hpp"
#include "pair_output.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

struct HistogramArguments {
  std::optional<std::int64_t> bins;
  std::optional<std::pair<double, double>> range;
  std::vector<double> edges;
  std::shared_ptr<WeightArguments> weighing;
  Words labels;
  Words values;
  bool rdf = false;
  VariogramOptions variogram;
  bool has_tolerance = false;
};

Words chosen_by(const HistogramArguments& given) {
  if (given.values.empty() && (given.variogram.skip_nan || !given.variogram.direction.empty()))
    throw UsageError("--direction and --skip-nan need --variogram");
  if (given.has_tolerance && given.variogram.direction.empty())
    throw UsageError("--tolerance needs --direction");
  if (!given.bins && !given.range && given.edges.empty()) {
    const bool weighs = !given.weighing->weights.empty() && !given.weighing->kernel;
    if (!given.rdf && !weighs && given.labels.empty() && given.values.empty()) return {};
    throw UsageError("--rdf, --variogram, --weights and --labels need --bins and --range, or --edges");
  }
  if (given.edges.empty() ? !given.bins || !given.range : given.bins || given.range) {
    throw UsageError("a histogram needs both --bins and --range, or else --edges");
  }
  if (given.rdf && !given.weighing->weights.empty()) throw UsageError("--rdf takes no --weights");
  if (!given.values.empty() && (given.rdf || !given.weighing->weights.empty() || !given.labels.empty())) {
    throw UsageError("--variogram goes with none of --rdf, --weights and --labels");
  }
  return {given.bins ? "--bins" : "--edges"};
}

// `name` is that of the histogram's sums, if it has any.
void print(const CommonArguments& common, const LoadedJob& loaded, const PairHistogram& found,
           std::string_view name, bool leaves_out = false) {
  const std::int64_t bins = found.shape.back();
  const auto edge = [&](std::int64_t k) { return edge_value(found.edges, k, common.json || common.csv); };
  const auto sum = [&](std::int64_t k) { return real_value(found.sums[k]); };
  if (common.json) {
    std::vector<std::pair<std::string_view, std::string>> fields = {
        {"edges", json_array(Shape{bins + 1}, edge)},
        {"counts", json_array(found.shape, [&](std::int64_t k) { return integer_value(found.counts[k]); })}};
    if (!name.empty()) fields.emplace_back(name, json_array(found.shape, sum));
    fields.emplace_back("outside", integer_value(found.outside).json);
    return print_json_object(fields);
  }
  const bool framed = loaded.job().per_frame;
  const bool labelled = found.shape.size() > 2;
  const std::int64_t labels = labelled ? found.shape.end()[-2] : 1;
  const std::int64_t histograms = labelled ? found.shape.end()[-3] * labels : 1;
  const char between = separator(common);
  if (!common.csv) fmt::print("# ");
  if (framed) fmt::print("frame{}", between);
  if (labelled) fmt::print("{}", common.csv ? "label_i,label_j," : "label label ");
  fmt::print("low{0}high{0}count{1}\n", between, name.empty() ? "" : fmt::format("{}{}", between, name));
  for (std::int64_t k = 0; k < std::ssize(found.counts); ++k) {
    const auto [s, t] = std::div(k / bins % histograms, labels);
    if (loaded.plan().one_input && t < s) continue;
    if (framed) fmt::print("{}{}", k / bins / histograms, between);
    if (labelled) fmt::print("{1}{0}{2}{0}", between, s, t);
    fmt::print("{1}{0}{2}{0}{3}{4}\n", between, edge(k % bins).text, edge((k % bins) + 1).text,
               found.counts[k], name.empty() ? "" : fmt::format("{}{}", between, sum(k).text));
  }
  std::fflush(stdout);
  leaves_out |= loaded.job().exclude.first.has_value();
  print_message(fmt::format("{} of the {} pairs {}", found.outside, loaded.planned->size(),
                            leaves_out ? "are in no bin" : "fell outside the range"));
}

void run(const CommonArguments& common, const LoadedJob& loaded, const HistogramArguments& given) {
  const std::vector<double> edges =
      given.bins ? even_edges(*given.bins, given.range->first, given.range->second) : given.edges;
  const PerPointFiles labels(common, given.labels, "--labels", loaded.inputs);
  if (given.rdf) {
    const Rdf found = detail::pair_rdf(*loaded.planned, edges, labels, loaded.context);
    print(common, loaded, {found.counts, edges, found.g, found.shape, found.outside}, "g");
  } else if (!given.values.empty()) {
    const Variogram found = detail::pair_variogram(
        *loaded.planned, PerPointFiles(common, given.values, "--variogram", loaded.inputs), edges,
        loaded.context, given.variogram);
    print(common, loaded,
          {found.counts, edges, found.semivariance, {std::ssize(found.counts)}, found.outside},
          "semivariance", given.variogram.skip_nan || !given.variogram.direction.empty());
  } else {
    const PerPointFiles weights(common, given.weighing->weights, "--weights", loaded.inputs);
    print(common, loaded, detail::pair_histogram(*loaded.planned, edges, {weights, labels}, loaded.context),
          given.weighing->weights.empty() ? "" : "sums");
  }
}

}  // namespace

PairForm histogram_form(const std::shared_ptr<WeightArguments>& weighing) {
  const auto given = std::make_shared<HistogramArguments>();
  given->weighing = weighing;
  return {{{"--bins", "N", "Count the distances in N even bins instead of storing them",
            [=](const Words& words) { given->bins = parse_integer(words[0], 1, INT32_MAX); }},
           {"--range", "LO HI", "The range of the bins",
            [=](const Words& words) { given->range = {parse_real(words[0]), parse_real(words[1])}; }},
           {"--edges", "A,B,...", "The bins' edges, instead of --bins and --range",
            [=](const Words& words) { given->edges = parse_reals(words[0]); }},
           {"--weights", "FILE|COLUMN",
            "A weight for each point; a pair weighs the product of its two. Twice for two files",
            [=](const Words& words) { weighing->weights = words; }, true},
           {"--labels", "FILE|COLUMN",
            "A label from 0 to 255 for each point; each two get a histogram. Twice for two files",
            [=](const Words& words) { given->labels = words; }, true},
           {"--rdf", "", "Also print g(r); needs --box or --boxes", [=](const Words&) { given->rdf = true; }},
           {"--variogram", "FILE|COLUMN",
            "A value for each point; also print the semivariance. Twice for two files",
            [=](const Words& words) { given->values = words; }, true},
           {"--direction", "X,Y,...", "With --variogram, only the pairs that lie along this vector",
            [=](const Words& words) { given->variogram.direction = parse_reals(words[0]); }},
           {"--tolerance", "DEGREES", "The greatest angle between a pair and --direction (default: 22.5)",
            [=](const Words& words) {
              given->variogram.tolerance = parse_real(words[0]);
              given->has_tolerance = true;
            }},
           {"--skip-nan", "", "With --variogram, leave out the points whose value is NaN",
            [=](const Words&) { given->variogram.skip_nan = true; }}},
          [=] { return chosen_by(*given); },
          [=] { return given->values.empty(); },
          [] { return false; },
          [=](const CommonArguments& common, const LoadedJob& loaded, const OutputArguments&) {
            run(common, loaded, *given);
          },
          [=] { return std::vector{weighing->weights, given->labels, given->values}; }};
}

}  // namespace onefold::cli
