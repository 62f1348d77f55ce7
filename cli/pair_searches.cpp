// onefold pairs --nearest, --closest and --within
#include <fmt/format.h>

#include <cmath>

#include "io/save_pairs.hpp"
#include "onefold/detail/fused_calls.hpp"
#include "pair_output.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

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

void print_line(const detail::PairJob& job, const Hit<double>& hit) {
  fmt::print("{} {} {}\n", hit.i, hit.j, distance_value(job, hit.distance).text);
}

void print_nearest(const CommonArguments& common, const LoadedJob& loaded, std::int64_t k) {
  const detail::PairJob& job = loaded.job;
  const std::int64_t count = detail::nearest_size(job, k, true);
  std::vector<char> distances(count * size_of(job.result));
  std::vector<std::int64_t> indices(count);
  detail::nearest_into(job, k, {distances.data(), count, job.result}, detail::elements_of(indices));
  const auto distance = [&](std::int64_t at) {
    return result_value(job.result, &distances[at * size_of(job.result)]);
  };
  if (common.json) {
    const Shape shape = {count / k, k};
    return print_json_object(
        {{"indices", json_array(shape, [&](std::int64_t at) { return integer_value(indices[at]); })},
         {"distances", json_array(shape, distance)}});
  }
  for (std::int64_t at = 0; at < count; ++at)
    fmt::print("{} {} {}\n", loaded.plan.row_first + (at / k), indices[at], distance(at).text);
}

void print_within(const CommonArguments& common, const detail::PairJob& job, Radius radius) {
  std::vector<Hit<double>> held;
  detail::list_within(
      job, radius, common.json, [](std::int64_t) {},
      [&](std::int64_t, std::span<const Hit<double>> hits) {
        if (common.json) return void(held.insert(held.end(), hits.begin(), hits.end()));
        for (const Hit<double>& hit : hits) print_line(job, hit);
      });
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
  const detail::PairJob& job = loaded.job;
  if (given.closest) {
    const Hit<double> hit = detail::closest_pair(job);
    if (!common.json) return print_line(job, hit);
    print_json_object({{"i", integer_value(hit.i).json},
                       {"j", integer_value(hit.j).json},
                       {"distance", distance_value(job, hit.distance).json}});
  } else if (given.count) {
    const Value count = integer_value(detail::count_within(job, radius_of(job, *given.within)));
    if (common.json) return print_json_object({{"count", count.json}});
    fmt::print("{}\n", count.text);
  } else if (given.nearest) {
    if (output.out) return io::save_nearest(job, *given.nearest, *output.out, output.save);
    print_nearest(common, loaded, *given.nearest);
  } else {
    const Radius radius = radius_of(job, *given.within);
    if (output.out) return detail::save_within(job, radius, *output.out, output.save);
    print_within(common, job, radius);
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
