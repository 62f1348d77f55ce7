#include "cpu/reduce/products.hpp"

#include "cpu/reduce/gather.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

void add_run(const Elements& run, const void* second, Totals& totals) {
  dispatch([&]<Isa kIsa>() { add_products<kIsa>(run, second, totals); });
}

}  // namespace

Sums dot(const Lines& lines, int threads) {
  constexpr int64_t kLeastShared = 1 << 16;
  constexpr int64_t kLeastCarried = 1 << 28;  // carrying takes longer than a short product
  const Line line = lines.line(0);
  const Offsets step = lines.reduced.loops[0].stride;
  if (lines.length < kLeastShared && lines.is_regular() && step.input == 1 && step.second == 1) {
    const auto at = [&](Role role) {
      return static_cast<const char*>(lines.data_of(role)) +
             (offset_of(role, line.start) * size_of(lines.type));
    };
    Totals totals = Totals::none();
    add_run({at(Role::input), lines.length, lines.type}, at(Role::second), totals);
    return totals.sums;
  }
  std::vector<Totals> parts(workers_for(line, threads), Totals::none());
  scan_line(lines, line, threads, [&](int worker, Gatherer& gatherer, const Run& run) {
    add_run(run.elements, gatherer.beside(Role::second, line, run), parts[worker]);
    if (line.length() < kLeastCarried) return;
    parts[worker].sums.values.carry();
    parts[worker].sums.squares.carry();
  });
  for (size_t worker = 1; worker < parts.size(); ++worker) parts[0].merge(parts[worker]);
  return parts[0].sums;
}

}  // namespace onefold::cpu
