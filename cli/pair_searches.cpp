// onefold pairs --nearest, --closest and --within
#include <fmt/format.h>

#include <cmath>

#include "base/host_memory.hpp"
#include "files/save_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "pair_gaps.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

constexpr std::string_view kHeader = "i,j,distance";

struct SearchArguments {
  std::optional<std::int64_t> nearest;
  std::optional<double> within;
  bool closest = false;
  bool count = false;
};

Words chosen_by(const SearchArguments& given) {
  if (given.count && !given.within) throw UsageError("--count needs --within");
  Words names;
  if (given.nearest) names.emplace_back("--nearest");
  if (given.closest) names.emplace_back("--closest");
  if (given.within) names.emplace_back(given.count ? "--count" : "--within");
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
  } else if (given.nearest) {
    if (output.out && loaded.has_gaps())
      return save_nearest_by_row(loaded, *given.nearest, find_nearest(loaded, *given.nearest), output);
    if (output.out)
      return io::save_nearest(*loaded.planned, *given.nearest, *output.out, output.save, loaded.context);
    print_nearest(common, loaded, *given.nearest);
  } else {
    const Radius radius = radius_of(job, *given.within);
    if (output.out && loaded.has_gaps()) return save_within_by_row(loaded, radius, output);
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
           {"--count", "", "With --within, only their number", [=](const Words&) { given->count = true; }}},
          [=] { return chosen_by(*given); },
          [=] { return given->count; },
          [=] { return !given->count && !given->closest; },
          [=](const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output) {
            run(common, loaded, output, *given);
          }};
}

}  // namespace onefold::cli
