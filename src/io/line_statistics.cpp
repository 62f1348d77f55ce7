// Short lines fit a block whole, and go to the reductions of arrays. Long ones keep a full state each, a tile
// of them at a time.
#include "io/line_statistics.hpp"

#include <algorithm>
#include <mutex>

#include "api/arguments.hpp"
#include "api/views.hpp"
#include "base/host_memory.hpp"
#include "cpu/histogram.hpp"
#include "cpu/lines.hpp"
#include "cpu/select.hpp"
#include "cuda/backend.hpp"
#include "onefold/reduce_over.hpp"

namespace onefold::io {

using namespace detail;

namespace {

ArrayView view_of(const Elements& run) { return reshape(run, {run.count}); }

// So many lines that their states, of `line_bytes` each, fit in half of the memory.
int64_t tile_lines(const FileLines& lines, int64_t line_bytes) {
  return std::clamp<int64_t>(lines.resources().memory / 2 / line_bytes, 1, FileLines::kTileLines);
}

std::vector<Totals> totals_of(const FileLines& lines, int64_t first, int64_t end, Pass pass) {
  const int64_t count = end - first;
  std::vector<Totals> totals(lines.workers() * count, Totals::none());
  lines.scan_runs(first, end, [&](int worker, int64_t line, const Elements& run, int64_t position) {
    Totals& mine = totals[(worker * count) + (line - first)];
    run.on_device ? mine.merge(cuda::totals_of("stats", run, nullptr), position)
                  : cpu::add_run({run, position}, pass, mine);
  });
  for (int64_t k = count; k < std::ssize(totals); ++k) totals[k % count].merge(totals[k]);
  totals.resize(count);
  return totals;
}

void count_digits(cpu::Selection& selection, int worker, const Elements& run) {
  if (!run.on_device) return selection.add(worker, run);
  const ArrayView view = view_of(run);
  cuda::count_digits(plan_lines({"quantile", view, {true}}), selection.digit(), selection.prefixes(),
                     selection.counters(worker, run.count), nullptr);
}

void select_in_passes(const FileLines& lines, int64_t first, int64_t end, const std::vector<double>& q,
                      bool skip_nan, double* results) {
  const int64_t bytes = std::min(lines.resources().memory / 2 / (end - first), 4 * lines.length());
  const int bits = cpu::Selection::digit_bits(bytes, std::ssize(q), lines.workers());
  std::vector<cpu::Selection> selections(end - first, {lines.type(), q, skip_nan, bits, lines.workers()});
  while (!std::ranges::all_of(selections, &cpu::Selection::is_done)) {
    lines.scan_runs(first, end, [&](int worker, int64_t line, const Elements& run, int64_t /*position*/) {
      if (!selections[line - first].is_done()) count_digits(selections[line - first], worker, run);
    });
    for (cpu::Selection& selection : selections) {
      if (!selection.is_done()) selection.end_pass();
    }
  }
  for (int64_t line = first; line < end; ++line) {
    for (size_t k = 0; k < q.size(); ++k) {
      results[(k * lines.count()) + line] =
          bit_cast<double>(selections[line - first].result(k, DType::float64));
    }
  }
}

std::vector<double> edges_of(const FileLines& lines, const BinRule& rule, bool skip_nan) {
  std::vector<double> edges = edges_for(view_of({nullptr, 0, lines.type()}), rule, {}, nullptr);
  if (rule.edges || rule.range) return edges;
  const Extremes extremes = totals_of(lines, 0, 1, Pass::extremes)[0].extremes;
  const Chosen least = choose_extreme(extremes, lines.type(), kLeast, {.skip_nan = skip_nan});
  const Chosen greatest = choose_extreme(extremes, lines.type(), kGreatest, {.skip_nan = skip_nan});
  return least.index < 0 ? edges
                         : edges_around("histogram", lines.type(), least.bits, greatest.bits, rule.count);
}

}  // namespace

LineDescriptions::LineDescriptions(const FileLines& lines, const Options& options)
    : outputs_{.query = with_options("stats", description_query<double, void>(), lines.type(), options),
               .type = lines.type(),
               .wide_sum = true} {
  outputs_.query.integer_sum = !is_float(lines.type());
  const auto count = static_cast<double>(lines.count());
  require_host_memory(count * sizeof(Description<int64_t>), "the result");
  for (int k = 0; k < kStatisticCount; ++k) {
    const auto statistic = static_cast<Statistic>(k);
    if (!outputs_.query.wants(statistic)) continue;
    outputs_.targets.of[k] =
        arrays_.emplace_back(allocate_on_host(count * outputs_.size(statistic), "the result")).get();
  }
  if (lines.fits_whole_lines()) {
    Options alone = options;
    alone.threads = 1;
    lines.scan_blocks([&](const ArrayView& block, int64_t first) {
      ArrayReduction("stats", block, axes(1), alone, Delivery::on_host())
          .run(outputs_.query, targets_from(first), true);
    });
    return;
  }
  const int64_t tile = tile_lines(lines, lines.workers() * int64_t{sizeof(Totals)});
  for (int64_t first = 0; first < lines.count(); first += tile) {
    int64_t line = first;
    for (Totals& totals : totals_of(lines, first, std::min(first + tile, lines.count()), Pass::everything)) {
      outputs_.put_extremes(line, totals.extremes);
      put_exact_moments(outputs_, line++, totals);
    }
  }
}

Targets LineDescriptions::targets_from(int64_t line) const {
  Targets targets = outputs_.targets;
  for (int k = 0; k < kStatisticCount; ++k) {
    if (targets.of[k] != nullptr)
      targets.of[k] = static_cast<char*>(targets.of[k]) + (line * outputs_.size(static_cast<Statistic>(k)));
  }
  return targets;
}

const void* LineDescriptions::find(Statistic statistic, int64_t line) const {
  return static_cast<const char*>(outputs_.targets.of[statistic]) + (line * outputs_.size(statistic));
}

std::vector<double> line_quantiles(const FileLines& lines, const std::vector<double>& q, bool skip_nan) {
  check_quantiles("stats", q);
  if (q.empty()) return {};
  require_host_memory(8.0 * static_cast<double>(q.size()) * static_cast<double>(lines.count()), "the result");
  std::vector<double> results(q.size() * lines.count());
  if (lines.fits_whole_lines()) {
    lines.scan_blocks([&](const ArrayView& block, int64_t first) {
      const int64_t count = block.shape[0] * block.shape[2];
      std::vector<double> found(q.size() * count);
      ArrayReduction("stats", block, axes(1), {.skip_nan = skip_nan, .threads = 1}, Delivery::on_host())
          .select(q, DType::float64, found.data());
      for (size_t k = 0; k < q.size(); ++k)
        std::copy_n(&found[k * count], count, &results[(k * lines.count()) + first]);
    });
    return results;
  }
  // Room for digits of at least 8 bits.
  const int64_t tile = tile_lines(lines, (2 * std::ssize(q) * lines.workers() * 8) << 8);
  for (int64_t first = 0; first < lines.count(); first += tile) {
    select_in_passes(lines, first, std::min(first + tile, lines.count()), q, skip_nan, results.data());
  }
  return results;
}

Histogram file_histogram(const FileLines& lines, const BinRule& rule, bool skip_nan) {
  Histogram result{{}, edges_of(lines, rule, skip_nan)};
  result.counts.resize(result.edges.size() - 1);
  const int64_t affordable = lines.resources().memory / 16 / std::ssize(result.edges);
  cpu::BinCounter counter(lines.type(), result.edges,
                          static_cast<int>(std::clamp<int64_t>(affordable, 1, lines.workers())));
  // With very many bins, threads take turns at fewer tables.
  std::vector<std::mutex> turns(counter.workers());
  lines.scan_runs(0, 1, [&](int worker, int64_t /*line*/, const Elements& run, int64_t /*position*/) {
    const int table = run.on_device ? 0 : worker % counter.workers();
    const std::scoped_lock turn(turns[table]);
    if (!run.on_device) return counter.add(table, run);
    std::vector<int64_t> counts(result.counts.size());
    count_bins(view_of(run), result.edges, {}, counts.data(), Delivery::on_host());
    for (size_t bin = 0; bin < counts.size(); ++bin) result.counts[bin] += counts[bin];
  });
  counter.add_counts_to(result.counts.data());
  return result;
}

}  // namespace onefold::io
