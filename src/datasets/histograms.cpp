#include "datasets/histograms.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/host_memory.hpp"
#include "base/threads.hpp"
#include "datasets/line_statistics.hpp"
#include "reduce/extremes.hpp"

namespace onefold::io {

using namespace detail;

BinCounts::BinCounts(DType type, std::vector<double> edges, const Resources& resources, int64_t histograms)
    : result_{std::vector<int64_t>(edges.size() - 1), std::move(edges)},
      counter_(
          type, result_.edges,
          static_cast<int>(std::clamp<int64_t>(resources.memory / 16 / histograms / std::ssize(result_.edges),
                                               1, cpu::thread_count(resources.threads)))),
      turns_(counter_.workers()) {}

// With very many bins, threads take turns at fewer tables.
void BinCounts::add(int worker, const Elements& run) {
  const int table = run.on_device ? 0 : worker % counter_.workers();
  const std::scoped_lock turn(turns_[table]);
  if (!run.on_device) return counter_.add(table, run);
  std::vector<int64_t> counts(result_.counts.size());
  HistogramCall({reshape(run, {run.count})}, result_.edges, BinValue::total, {})
      .run(counts.data(), Context::on_host());
  for (size_t bin = 0; bin < counts.size(); ++bin) result_.counts[bin] += counts[bin];
}

Histogram BinCounts::finish(const Ranks& ranks) {
  counter_.add_counts_to(result_.counts.data());
  ranks.combine(Ranks::Combine::add, result_.counts);
  return std::move(result_);
}

std::vector<double> edges_of(const BinRule& rule, DType type, const Extremes& extremes, bool skip_nan) {
  const Chosen least = choose_extreme(extremes, type, kLeast, {.skip_nan = skip_nan});
  const Chosen greatest = choose_extreme(extremes, type, kGreatest, {.skip_nan = skip_nan});
  if (rule.edges || rule.range || least.index < 0) return edges_for(rule);
  return edges_around("histogram", type, least.bits, greatest.bits, rule.count);
}

// Edges, counts and a table of each.
void require_room(const BinRule& rule, size_t histograms) {
  const auto bins = static_cast<double>(rule.edges ? std::ssize(*rule.edges) : rule.count);
  require_host_memory(32 * bins * static_cast<double>(histograms), "the histograms");
}

std::vector<Histogram> count_lines(const LineSource& lines, const std::vector<int>& chosen,
                                   const std::function<std::vector<double>(int)>& edges) {
  std::map<int64_t, BinCounts> counts;
  for (const int line : chosen)
    counts.try_emplace(line, lines.type_of(line), edges(line), lines.resources(), chosen.size());
  for (auto next = counts.begin(); next != counts.end();) {
    // Whole rows, where they fit a tile, are read in one piece.
    const int64_t first = next->first / lines.tile_lines() * lines.tile_lines();
    const int64_t end = std::min(first + lines.tile_lines(), lines.count());
    lines.scan_runs(first, end, [&](int worker, int64_t line, const Elements& run, int64_t /*position*/) {
      if (const auto found = counts.find(line); found != counts.end()) found->second.add(worker, run);
    });
    next = counts.lower_bound(end);
  }
  std::vector<Histogram> histograms;
  histograms.reserve(chosen.size());
  for (const int line : chosen) histograms.push_back(counts.at(line).finish(lines.ranks()));
  return histograms;
}

std::vector<Histogram> array_histograms(const FileLines& lines, const std::vector<int>& chosen,
                                        const BinRule& rule, bool skip_nan) {
  require_room(rule, chosen.size());
  std::vector<Extremes> extremes(lines.count(), Extremes::none());
  if (!rule.edges && !rule.range)
    for_each_totals(lines, Pass::extremes,
                    [&](int64_t line, Totals& totals) { extremes[line] = totals.extremes; });
  return count_lines(lines, chosen,
                     [&](int line) { return edges_of(rule, lines.type(), extremes[line], skip_nan); });
}

}  // namespace onefold::io
