// Short lines fit a block whole, and go to the reductions of arrays. Long ones keep a full state each, a tile
// of them at a time.
#include "datasets/line_statistics.hpp"

#include <algorithm>
#include <cstring>

#include "base/host_memory.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/select/select.hpp"
#include "cuda/backend.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/views.hpp"
#include "onefold/reduce.hpp"

namespace onefold::io {

using namespace detail;

namespace {

ArrayView view_of(const Elements& run) { return reshape(run, {run.count}); }

// So many lines that their states, of `line_bytes` each, fit in half of the memory.
int64_t tile_lines(const LineSource& lines, int64_t line_bytes) {
  return std::clamp<int64_t>(lines.resources().memory / 2 / line_bytes, 1, lines.tile_lines());
}

void count_digits(cpu::Selection& selection, int worker, const Elements& run) {
  if (!run.on_device) return selection.add(worker, run);
  const ArrayView view = view_of(run);
  cuda::count_digits(plan_lines({"quantile", view, {true}}), selection.digit(), selection.prefixes(),
                     selection.counters(worker, run.count), nullptr);
}

// Gives each rank the counts of all. `elements` has each worker's for each line.
void add_across_ranks(const LineSource& lines, std::span<cpu::Selection> selections,
                      std::span<const int64_t> elements) {
  const auto length = [](const cpu::Selection& each) {
    return each.is_done() ? 0 : each.prefixes().size() * each.digit().values();
  };
  std::vector<int64_t> others;
  for (size_t line = 0; line < selections.size(); ++line) {
    const size_t first = others.size();
    others.resize(first + 1 + length(selections[line]));
    for (int worker = 0; worker < lines.workers() && !selections[line].is_done(); ++worker) {
      others[first] += elements[(line * lines.workers()) + worker];
      const int64_t* counts = selections[line].counters(worker, 0);
      for (size_t k = 0; k < length(selections[line]); ++k) others[first + 1 + k] += counts[k];
    }
  }
  const std::vector<int64_t> own = others;
  lines.ranks().combine(Ranks::Combine::add, others);
  for (size_t k = 0; k < own.size(); ++k) others[k] -= own[k];
  const int64_t* next = others.data();
  for (cpu::Selection& selection : selections) {
    int64_t* counts = selection.is_done() ? nullptr : selection.counters(0, *next);
    ++next;
    for (size_t k = 0; k < length(selection); ++k) counts[k] += *next++;
  }
}

void select_in_passes(const LineSource& lines, int64_t first, int64_t end, const std::vector<double>& q,
                      bool skip_nan, double* results) {
  const int64_t bytes = std::min(lines.resources().memory / 2 / (end - first), 4 * lines.length());
  const int bits = cpu::Selection::digit_bits(bytes, std::ssize(q), lines.workers());
  std::vector<cpu::Selection> selections;
  for (int64_t line = first; line < end; ++line)
    selections.emplace_back(lines.type_of(line), q, skip_nan, bits, lines.workers());
  while (!std::ranges::all_of(selections, &cpu::Selection::is_done)) {
    std::vector<int64_t> elements(selections.size() * lines.workers());
    lines.scan_runs(first, end, [&](int worker, int64_t line, const Elements& run, int64_t /*position*/) {
      elements[((line - first) * lines.workers()) + worker] += run.count;
      if (!selections[line - first].is_done()) count_digits(selections[line - first], worker, run);
    });
    if (lines.ranks().count > 1) add_across_ranks(lines, selections, elements);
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

}  // namespace

void for_each_totals(const LineSource& lines, Pass pass, const std::function<void(int64_t, Totals&)>& use) {
  const int64_t tile = tile_lines(lines, lines.workers() * int64_t{sizeof(Totals)});
  for (int64_t first = 0; first < lines.count(); first += tile) {
    const int64_t count = std::min(tile, lines.count() - first);
    std::vector<Totals> totals(lines.workers() * count, Totals::none());
    lines.scan_runs(first, first + count,
                    [&](int worker, int64_t line, const Elements& run, int64_t position) {
                      Totals& mine = totals[(worker * count) + (line - first)];
                      run.on_device ? mine.merge(cuda::totals_of("stats", run, nullptr), position)
                                    : cpu::add_run({run, position}, pass, mine);
                    });
    for (int64_t k = count; k < std::ssize(totals); ++k) totals[k % count].merge(totals[k]);
    lines.ranks().merge(std::span(totals).first(count));
    for (int64_t k = 0; k < count; ++k) use(first + k, totals[k]);
  }
}

State state_of(const FileLines& lines) {
  State state{.form = lines.axis() ? State::Form::lines : State::Form::whole,
              .files = lines.names(),
              .length = lines.length(),
              .type = lines.type(),
              .axis = lines.axis().value_or(0),
              .shape = lines.shape()};
  if (!lines.axis()) {
    state.lines = {lines.whole_totals()};
    lines.ranks().merge(state.lines);
    return state;
  }
  require_host_memory(3.0 * sizeof(Totals) * static_cast<double>(lines.count()), "the state");
  std::vector<Totals> in_file_order(lines.count());
  for_each_totals(lines, Pass::everything,
                  [&](int64_t line, Totals& totals) { in_file_order[line] = totals; });
  state.lines.reserve(lines.count());
  for (int64_t place = 0; place < lines.count(); ++place)
    state.lines.push_back(in_file_order[lines.line_at(place)]);
  return state;
}

LineDescriptions::LineDescriptions(const FileLines& lines, const Options& options)
    : outputs_{.query = with_options("stats", description_query<double, void>(), lines.type(), options),
               .type = lines.type()} {
  outputs_.query.integer_sum = outputs_.query.wide_sum = !is_float(lines.type());
  const auto count = static_cast<double>(lines.count());
  require_host_memory(count * sizeof(Description<int64_t>), "the result");
  for (int k = 0; k < kStatisticCount; ++k) {
    const auto statistic = static_cast<Statistic>(k);
    if (!outputs_.query.wants(statistic)) continue;
    outputs_.targets.of[k] =
        arrays_.emplace_back(allocate_on_host(count * outputs_.size(statistic), "the result")).get();
  }
  if (lines.fits_whole_lines()) {
    const auto for_each_array = [&](const std::function<void(std::span<std::byte>)>& use) {
      for (int k = 0; k < kStatisticCount && lines.ranks().count > 1; ++k) {
        if (auto* array = static_cast<std::byte*>(outputs_.targets.of[k]))
          use({array, static_cast<size_t>(lines.count() * outputs_.size(static_cast<Statistic>(k)))});
      }
    };
    for_each_array([](std::span<std::byte> array) { std::memset(array.data(), 0, array.size()); });
    lines.scan_blocks([&](const ArrayView& block, int64_t first) {
      ReducePlan("stats", {block}, axes(1), outputs_.query, options)
          .run(targets_from(first), Context::on_host(1));
    });
    for_each_array([&](std::span<std::byte> array) { lines.ranks().overlay(array); });
    return;
  }
  for_each_totals(lines, Pass::everything,
                  [&](int64_t line, Totals& totals) { put_totals(outputs_, line, totals); });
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

std::vector<double> line_quantiles(const LineSource& lines, const std::vector<double>& q, bool skip_nan) {
  check_quantiles("stats", q);
  if (q.empty()) return {};
  require_host_memory(8.0 * static_cast<double>(q.size()) * static_cast<double>(lines.count()), "the result");
  std::vector<double> results(q.size() * lines.count());
  if (const auto* arrays = dynamic_cast<const FileLines*>(&lines);
      arrays != nullptr && arrays->fits_whole_lines()) {
    arrays->scan_blocks([&](const ArrayView& block, int64_t first) {
      const int64_t count = block.shape[0] * block.shape[2];
      std::vector<double> found(q.size() * count);
      ReducePlan("stats", {block}, axes(1), {}, {.skip_nan = skip_nan})
          .select(q, found.data(), Context::on_host(1));
      for (size_t k = 0; k < q.size(); ++k)
        std::copy_n(&found[k * count], count, &results[(k * lines.count()) + first]);
    });
    lines.ranks().overlay(std::as_writable_bytes(std::span(results)));
    return results;
  }
  // Room for digits of at least 8 bits.
  const int64_t tile = tile_lines(lines, (2 * std::ssize(q) * lines.workers() * 8) << 8);
  for (int64_t first = 0; first < lines.count(); first += tile) {
    select_in_passes(lines, first, std::min(first + tile, lines.count()), q, skip_nan, results.data());
  }
  return results;
}

}  // namespace onefold::io
