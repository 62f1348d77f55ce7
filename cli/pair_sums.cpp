// onefold pairs --sum and --mean
#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "files/save_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/int128.hpp"
#include "pair_gaps.hpp"

namespace onefold::cli {
namespace {

struct SumArguments {
  bool sum = false;
  bool mean = false;
  bool per_row = false;
};

Words chosen_by(const SumArguments& given) {
  Words names;
  if (given.sum) names.emplace_back("--sum");
  if (given.mean) names.emplace_back("--mean");
  if (given.per_row && names.empty()) throw UsageError("--per-row needs --sum or --mean");
  return names;
}

void run(const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output,
         const SumArguments& given) {
  const detail::PairJob& job = loaded.job();
  detail::Query query;
  query.want(given.sum ? detail::kSum : detail::kMean);
  query.integer_sum = query.wide_sum = given.sum && !is_float(job.result);
  if (!given.per_row) {
    Int128 result = 0;
    detail::pairs_statistic(*loaded.planned, query, &result, loaded.context);
    const Value value = query.integer_sum ? integer_value(result) : element_value(DType::float64, &result);
    print_header(common, given.sum ? "sum" : "mean");
    if (!common.json) return fmt::print("{}\n", value.text);
    return print_json_object(
        {{"count", integer_value(loaded.planned->size()).json}, {given.sum ? "sum" : "mean", value.json}});
  }
  const DType whole =
      is_signed_integer(job.result) || job.result == DType::boolean ? DType::int64 : DType::uint64;
  const DType type = query.integer_sum ? whole : DType::float64;
  if (output.out && !loaded.has_gaps())
    return io::save_row_statistics(*loaded.planned, query, type, *output.out, output.save, loaded.context);
  std::vector<std::uint64_t> results(detail::pairs_row_count(*loaded.planned));
  detail::row_statistics(*loaded.planned, query, {results.data(), std::ssize(results), type}, loaded.context);
  if (output.out || common.json)
    results = spread_over_rows(loaded, std::move(results), 1, std::bit_cast<std::uint64_t>(double{NAN}));
  if (output.out) return save_sums_by_row(loaded, results, output);
  const auto value = [&](std::int64_t row) { return element_value(type, &results[row]); };
  if (common.json)
    return print_json_object({{given.sum ? "sums" : "means", json_array(Shape{std::ssize(results)}, value)}});
  print_header(common, given.sum ? "i,sum" : "i,mean");
  for (std::int64_t k = 0; k < std::ssize(results); ++k)
    fmt::print("{}{}{}\n", loaded.row_i(loaded.plan().row_first + k), separator(common), value(k).text);
}

}  // namespace

PairForm sum_form() {
  const auto given = std::make_shared<SumArguments>();
  return {{{"--sum", "", "The exact sum over the pairs", [=](const Words&) { given->sum = true; }},
           {"--mean", "", "Their exact mean", [=](const Words&) { given->mean = true; }},
           {"--per-row", "", "With --sum or --mean, one for each row",
            [=](const Words&) { given->per_row = true; }}},
          [=] { return chosen_by(*given); },
          [] { return false; },
          [=] { return given->per_row; },
          [=](const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output) {
            run(common, loaded, output, *given);
          },
          [] { return std::vector<Words>{}; },
          [=] { return given->per_row; }};
}

}  // namespace onefold::cli
