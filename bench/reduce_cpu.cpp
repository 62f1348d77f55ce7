// The exact sum and describe of 1 GiB beside the fastest of several inexact SIMD sums.
#include "cpu.hpp"
#include "samples.hpp"

namespace onefold::bench {
namespace {

constexpr std::int64_t kBytes = 1 << 30;

template <class T>
void measure(const Table& table) {
  std::vector<T> values(kBytes / sizeof(T));
  for (const bool wide : {false, true}) {
    fill(std::span(values), wide ? Kind::wide : Kind::normal);
    for (const int threads : {1, cpu_info().threads}) {
      const Options options{.threads = threads};
      std::vector<Contender> contenders = {[&] { sum(values, options); }, [&] { describe(values, options); }};
      for (const int ahead : {0, 1024, 4096, 8192})
        contenders.push_back(plain_sum_of<T>(values, threads, ahead));
      const std::vector<double> t = race(contenders, wide && threads == 1 ? 3 : 7);
      const double best = *std::min_element(t.begin() + 2, t.end());
      table.row({join(name_of(dtype_of<T>), wide ? ", wide" : ", normal"), join(threads),
                 fixed(kBytes / best / 1e9, 1), fixed(t[0] / best, 2), fixed(t[1] / best, 2)});
    }
  }
}

}  // namespace
}  // namespace onefold::bench

int main() {
  using namespace onefold::bench;
  const Table table(join("cpu-sums-", onefold::cpu_info().simd, "-", onefold::cpu_info().threads),
                    cpu_caption(), {"Data", "Threads", "Inexact sum, GB/s", "sum", "describe"});
  measure<float>(table);
  measure<double>(table);
}
