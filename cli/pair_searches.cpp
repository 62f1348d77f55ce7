// onefold pairs --nearest, --closest and --within
#include <fmt/format.h>

#include <cmath>

#include "base/host_memory.hpp"
#include "files/save_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "pair_output.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

constexpr std::string_view kHeader = "i,j,distance";

struct SearchArguments {
  std::optional<std::int64_t> nearest;
  std::optional<double> within;
  bool closest = false;
  bool count = false;
  bool counts = false;
  bool both_ways = false;
  bool vectors = false;
};

Words chosen_by(const SearchArguments& given) {
  Words names;
  if (given.count) names.emplace_back("--count");
  if (given.counts) names.emplace_back("--counts");
  if (given.both_ways || given.vectors) names.emplace_back(given.vectors ? "--vectors" : "--both-ways");
  if (!names.empty() && !given.within) throw UsageError(names[0] + " needs --within");
  if (names.empty() && given.within) names.emplace_back("--within");
  if (given.nearest) names.emplace_back("--nearest");
  if (given.closest) names.emplace_back("--closest");
  return names;
}

// `distance` is already rounded to the job's type.
Value distance_value(const detail::PairJob& job, double distance) {
  const auto single = static_cast<float>(distance);
  return job.result == DType::float32 ? result_value(job.result, &single) : real_value(distance);
}

// Text has no type. A number that a float32 distance is printed as stands for that float32.
Radius radius_of(const detail::PairJob& job, double number) {
  return {number, job.result == DType::float32 && std::isfinite(static_cast<float>(number)) &&
                      parse_real(distance_value(job, number).text) == number};
}

Hit<double> by_rows(const LoadedJob& loaded, const Hit<double>& hit) {
  return {loaded.row_i(hit.i), loaded.row_j(hit.j), hit.distance};
}

void print_line(const CommonArguments& common, const detail::PairJob& job, const Hit<double>& hit) {
  fmt::print("{1}{0}{2}{0}{3}\n", separator(common), hit.i, hit.j, distance_value(job, hit.distance).text);
}

// k for each wanted row. Those of an incomplete one have the j -1.
std::vector<Hit<double>> find_nearest(const LoadedJob& loaded, std::int64_t k) {
  const detail::PairJob& job = loaded.job();
  const std::int64_t count = detail::nearest_size(*loaded.planned, k, true);
  detail::require_host_memory(64 * static_cast<double>(count), "the neighbours");
  std::vector<char> distances(count * size_of(job.result));
  std::vector<std::int64_t> indices(count);
  detail::nearest_into(*loaded.planned, k, {distances.data(), count, job.result},
                       detail::elements_of(indices), loaded.context);
  const detail::Rows column{distances.data(), job.result, count, 1, 1, 1};
  std::vector<Hit<double>> hits(count);
  for (std::int64_t at = 0; at < count; ++at)
    hits[at] = by_rows(
        loaded, {loaded.plan().row_first + (at / k), indices[at], detail::element_as<double>(column, at, 0)});
  return spread_over_rows(loaded, std::move(hits), k, {-1, -1, NAN});
}

void print_nearest(const CommonArguments& common, const LoadedJob& loaded, std::int64_t k) {
  const std::vector<Hit<double>> hits = find_nearest(loaded, k);
  if (common.json) {
    const Shape shape = {std::ssize(hits) / k, k};
    const auto distance = [&](std::int64_t at) { return distance_value(loaded.job(), hits[at].distance); };
    return print_json_object(
        {{"indices", json_array(shape, [&](std::int64_t at) { return integer_value(hits[at].j); })},
         {"distances", json_array(shape, distance)}});
  }
  print_header(common, kHeader);
  for (const Hit<double>& hit : hits) {
    if (hit.j >= 0) print_line(common, loaded.job(), hit);
  }
}

void print_within(const CommonArguments& common, const LoadedJob& loaded, Radius radius) {
  const detail::PairJob& job = loaded.job();
  std::vector<Hit<double>> held;
  detail::list_within(
      *loaded.planned, radius, common.json, [&](std::int64_t) { print_header(common, kHeader); },
      [&](std::int64_t, std::span<const Hit<double>> hits) {
        for (const Hit<double>& hit : hits)
          common.json ? held.push_back(by_rows(loaded, hit)) : print_line(common, job, by_rows(loaded, hit));
      },
      loaded.context);
  if (!common.json) return;
  const Shape shape = {std::ssize(held)};
  print_json_object({{"i", json_array(shape, [&](std::int64_t at) { return integer_value(held[at].i); })},
                     {"j", json_array(shape, [&](std::int64_t at) { return integer_value(held[at].j); })},
                     {"distances", json_array(shape, [&](std::int64_t at) {
                        return distance_value(job, held[at].distance);
                      })}});
}

void print_counts(const CommonArguments& common, const LoadedJob& loaded, Radius radius) {
  std::vector<std::int64_t> counts = detail::row_counts_within(*loaded.planned, radius, loaded.context);
  if (common.json) {
    counts = spread_over_rows<std::int64_t>(loaded, std::move(counts), 1, -1);
    const auto count = [&](std::int64_t row) { return integer_value(counts[row]); };
    return print_json_object({{"counts", json_array(Shape{std::ssize(counts)}, count)}});
  }
  print_header(common, "i,count");
  for (std::int64_t k = 0; k < std::ssize(counts); ++k)
    fmt::print("{}{}{}\n", loaded.row_i(loaded.plan().row_first + k), separator(common), counts[k]);
}

// A whole list in memory, in the formats that no file has.
class HeldList {
 public:
  HeldList(const LoadedJob& loaded, Radius radius, detail::ListFormat format) : loaded_(loaded) {
    const auto allocate = [&](const detail::ListSizes& sizes) {
      vector_size_ = sizes.vector_size;
      rows_.resize(sizes.rows);
      columns_.resize(sizes.hits);
      distances_.resize(sizes.hits * size_of(loaded.job().result));
      vectors_.resize(distances_.size() * vector_size_);
      return detail::ListArrays{rows_.data(), columns_.data(), distances_.data(), vectors_.data()};
    };
    detail::list_within_into(*loaded.planned, radius, format, allocate, loaded.context);
    if (!format.csr) return;
    const std::vector<std::int64_t> offsets = std::exchange(rows_, {});
    for (std::int64_t row = 1; row < std::ssize(offsets); ++row)
      rows_.resize(offsets[row], loaded.plan().row_first + row - 1);
  }

  void print(const CommonArguments& common) const {
    const std::int64_t count = std::ssize(columns_);
    const auto i = [&](std::int64_t at) { return integer_value(loaded_.row_i(rows_[at])); };
    const auto j = [&](std::int64_t at) { return integer_value(loaded_.row_j(columns_[at])); };
    const auto distance = [&](std::int64_t at) { return value_in(distances_, at); };
    const auto coordinate = [&](std::int64_t at) { return value_in(vectors_, at); };
    if (common.json) {
      std::vector<std::pair<std::string_view, std::string>> fields = {
          {"i", json_array(Shape{count}, i)},
          {"j", json_array(Shape{count}, j)},
          {"distances", json_array(Shape{count}, distance)}};
      if (vector_size_ > 0)
        fields.emplace_back("vectors", json_array(Shape{count, vector_size_}, coordinate));
      return print_json_object(fields);
    }
    std::string header(kHeader);
    for (std::int64_t k = 0; k < vector_size_; ++k) header += fmt::format(",d{}", k);
    print_header(common, header);
    for (std::int64_t at = 0; at < count; ++at) {
      fmt::print("{1}{0}{2}{0}{3}", separator(common), i(at).text, j(at).text, distance(at).text);
      for (std::int64_t k = 0; k < vector_size_; ++k)
        fmt::print("{}{}", separator(common), coordinate((at * vector_size_) + k).text);
      fmt::print("\n");
    }
  }

 private:
  Value value_in(const std::vector<char>& values, std::int64_t at) const {
    return result_value(loaded_.job().result, &values[at * size_of(loaded_.job().result)]);
  }

  const LoadedJob& loaded_;
  std::int64_t vector_size_ = 0;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> columns_;
  std::vector<char> distances_;
  std::vector<char> vectors_;
};

void run(const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output,
         const SearchArguments& given) {
  const detail::PairJob& job = loaded.job();
  if (given.closest) {
    const Hit<double> hit = by_rows(loaded, detail::closest_pair(*loaded.planned, loaded.context));
    print_header(common, kHeader);
    if (!common.json) return print_line(common, job, hit);
    print_json_object({{"i", integer_value(hit.i).json},
                       {"j", integer_value(hit.j).json},
                       {"distance", distance_value(job, hit.distance).json}});
  } else if (given.count && job.per_frame) {
    const std::vector<std::int64_t> counts =
        detail::counts_by_frame(*loaded.planned, radius_of(job, *given.within), loaded.context);
    if (common.json) return print_json_object({{"counts", fmt::format("[{}]", fmt::join(counts, ", "))}});
    print_header(common, "frame,count");
    for (std::size_t frame = 0; frame < counts.size(); ++frame)
      fmt::print("{}{}{}\n", frame, separator(common), counts[frame]);
  } else if (given.count) {
    const Value count =
        integer_value(detail::count_within(*loaded.planned, radius_of(job, *given.within), loaded.context));
    if (common.json) return print_json_object({{"count", count.json}});
    print_header(common, "count");
    fmt::print("{}\n", count.text);
  } else if (given.counts) {
    print_counts(common, loaded, radius_of(job, *given.within));
  } else if (given.both_ways || given.vectors) {
    HeldList(loaded, radius_of(job, *given.within), {given.both_ways, given.vectors}).print(common);
  } else if (given.nearest) {
    if (output.out && loaded.has_gaps())
      return io::save_neighbours(find_nearest(loaded, *given.nearest), *given.nearest, job.result,
                                 *output.out, output.save, loaded.context);
    if (output.out)
      return io::save_nearest(*loaded.planned, *given.nearest, *output.out, output.save, loaded.context);
    print_nearest(common, loaded, *given.nearest);
  } else {
    const Radius radius = radius_of(job, *given.within);
    if (output.out && loaded.has_gaps()) {
      return io::save_within_by_row(*loaded.planned, radius, loaded.inputs.front().rows().rows,
                                    loaded.inputs.back().rows().rows, *output.out, output.save,
                                    loaded.context);
    }
    if (output.out)
      return detail::save_within(*loaded.planned, radius, *output.out, output.save, loaded.context);
    print_within(common, loaded, radius);
  }
}

}  // namespace

PairForm search_form() {
  const auto given = std::make_shared<SearchArguments>();
  return {{{"--nearest", "K", "The K nearest of each point",
            [=](const Words& words) { given->nearest = parse_integer(words[0], 1, INT32_MAX); }},
           {"--closest", "", "The closest pair", [=](const Words&) { given->closest = true; }},
           {"--within", "R", "The pairs at a distance of at most R",
            [=](const Words& words) { given->within = parse_real(words[0]); }},
           {"--count", "", "With --within, only their number", [=](const Words&) { given->count = true; }},
           {"--counts", "", "With --within, their number for each point",
            [=](const Words&) { given->counts = true; }},
           {"--both-ways", "", "With --within, each pair from both its points",
            [=](const Words&) { given->both_ways = true; }},
           {"--vectors", "", "With --within, also the vector from i to j",
            [=](const Words&) { given->vectors = true; }}},
          [=] { return chosen_by(*given); },
          [=] { return given->count; },
          [=] {
            return !(given->count || given->counts || given->both_ways || given->vectors || given->closest);
          },
          [=](const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output) {
            run(common, loaded, output, *given);
          }};
}

}  // namespace onefold::cli
