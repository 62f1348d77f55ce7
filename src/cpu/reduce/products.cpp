#include "cpu/reduce/products.hpp"

#include "cpu/reduce/gather.hpp"

namespace onefold::cpu {

using namespace detail;

Sums dot(const Lines& lines, int threads) {
  const Line line = lines.line(0);
  std::vector<Totals> parts(workers_for(line, threads), Totals::none());
  scan_line(lines, line, threads, [&](int worker, Gatherer& gatherer, const Run& run) {
    const void* second = gatherer.beside(Role::second, line, run);
    dispatch([&]<Isa kIsa>() { add_products<kIsa>(run.elements, second, parts[worker]); });
    parts[worker].sums.values.carry();
    parts[worker].sums.squares.carry();
  });
  for (size_t worker = 1; worker < parts.size(); ++worker) parts[0].merge(parts[worker]);
  return parts[0].sums;
}

}  // namespace onefold::cpu
