// An Accumulator and Accumulators on one thread, beside plain floats.
#include <ctime>
#include <onefold/accumulator.hpp>

#include "cpu.hpp"
#include "samples.hpp"

namespace onefold::bench {
namespace {

constexpr int kRounds = 5;

double cpu_seconds(const Contender& run) {
  const std::clock_t start = std::clock();
  run();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void put_row(const Table& table, const std::string& job, double count, double plain, double exact) {
  table.row({job, fixed(plain / count * 1e9, 2), fixed(exact / count * 1e9, 2), fixed(exact / plain, 1)});
}

// Few enough values to stay in the cache, so that the plain loop waits only for its additions.
template <class T>
void measure_loops(const Table& table) {
  std::vector<T> x(1 << 14);
  volatile T result = 0;
  const auto repeated = [&](auto sum, auto add) {
    return [=, &x, &result] {
      auto own = sum;
      for (int time = 0; time < 32; ++time) {
        for (std::size_t k = 0; k + 1 < x.size(); ++k) add(own, x[k], x[k + 1]);
      }
      result = Accumulator<T>(own).value();
    };
  };
  const auto add = [](auto& sum, T a, T /*b*/) { sum += a; };
  for (const Kind kind : {Kind::normal, Kind::wide}) {
    fill(std::span(x), kind);
    const std::vector<double> t =
        race({repeated(T{}, add), repeated(Accumulator<T>(), add),
              repeated(T{}, [](T& sum, T a, T b) { sum += a * b; }),
              repeated(Accumulator<T>(), [](auto& sum, T a, T b) { sum.add_product(a, b); })},
             kRounds, cpu_seconds);
    const std::string data = join(name_of(dtype_of<T>), ", ", kKindNames[static_cast<int>(kind)]);
    put_row(table, join("`+=`, ", data), 32.0 * x.size(), t[0], t[1]);
    if (kind == Kind::normal) put_row(table, join("`add_product`, ", data), 32.0 * x.size(), t[2], t[3]);
  }
}

// From clearing the grid to having its values.
template <class T>
void measure_deposit(const Table& table) {
  constexpr int kCells = 128 * 128 * 128;
  std::vector<T> x(4'000'000);
  fill(std::span(x), Kind::normal);
  std::vector<int> cells(x.size());
  std::mt19937 random;
  for (int& cell : cells) cell = static_cast<int>(random() % kCells);
  std::vector<T> values(kCells);
  Accumulators<T> grid(kCells);
  grid.threads(1);
  const auto exactly = [&](auto add_all) {
    return [&, add_all] {
      grid.clear();
      add_all(grid.ref());
      grid.values(into(values.data()));
    };
  };
  const auto pending = [&](Writers writers) {
    return exactly([&, writers](AccumulatorsRef<T> ref) {
      PendingAdds adds(ref, writers);
      for (std::size_t k = 0; k < x.size(); ++k) adds.add(cells[k], x[k]);
    });
  };
  const Contender plain = [&] {
    std::ranges::fill(values, 0);
    for (std::size_t k = 0; k < x.size(); ++k) values[cells[k]] += x[k];
  };
  const Contender direct = exactly([&](AccumulatorsRef<T> ref) {
    for (std::size_t k = 0; k < x.size(); ++k) ref[cells[k]] += x[k];
  });
  const Contender atomic = exactly([&](AccumulatorsRef<T> ref) {
    for (std::size_t k = 0; k < x.size(); ++k) atomic_add(ref[cells[k]], x[k]);
  });
  const std::vector<double> t =
      race({plain, pending(Writers::one), pending(Writers::many), direct, atomic}, kRounds, cpu_seconds);
  const char* const ways[] = {"`PendingAdds`, one writer", "`PendingAdds`, many writers", "`+=`",
                              "`atomic_add`"};
  for (std::size_t k = 0; k < std::size(ways); ++k)
    put_row(table, join("Deposit of ", name_of(dtype_of<T>), " by ", ways[k]), x.size(), t[0], t[k + 1]);
}

}  // namespace
}  // namespace onefold::bench

int main() {
  using namespace onefold::bench;
  const Table table("accumulators-cpu", join(cpu_caption(), " Nanoseconds for each term."),
                    {"Job", "Plain", "Exact", "Ratio"});
  measure_loops<float>(table);
  measure_loops<double>(table);
  measure_deposit<float>(table);
  measure_deposit<double>(table);
}
