// The exact sum and describe of 1 GiB beside the fastest of several inexact SIMD sums.
#include <cmath>
#include <random>

#include "cpu.hpp"
#include "cpu/threads.hpp"
#include "plain_sum.hpp"

namespace onefold::bench {
namespace {

constexpr std::int64_t kBytes = 1 << 30;
constexpr std::int64_t kTasks = 256;

template <class T>
void fill(std::vector<T>& values, bool wide) {
  const std::int64_t step = std::ssize(values) / kTasks;
  cpu::parallel_for(kTasks, cpu_info().threads, [&](int /*worker*/, std::int64_t task) {
    std::mt19937_64 random(task);
    std::normal_distribution<T> normal;
    const int binades = sizeof(T) == 8 ? 1900 : 200;
    for (T& value : std::span(values).subspan(task * step, step)) {
      value = wide ? std::ldexp(value, static_cast<int>(random() % binades) - (binades / 2)) : normal(random);
    }
  });
}

template <class T>
Contender plain(const std::vector<T>& values, int threads, int ahead) {
  return [&values, threads, ahead] {
    const std::int64_t step = std::ssize(values) / kTasks;
    cpu::parallel_for(kTasks, threads, [&](int /*worker*/, std::int64_t task) {
      cpu::dispatch([&]<cpu::Target kTarget>() { plain_sum<kTarget>(&values[task * step], step, ahead); });
    });
  };
}

template <class T>
void measure(const Table& table) {
  std::vector<T> values(kBytes / sizeof(T));
  for (const bool wide : {false, true}) {
    fill(values, wide);
    for (const int threads : {1, cpu_info().threads}) {
      const Options options{.threads = threads};
      std::vector<Contender> contenders = {[&] { sum(values, options); }, [&] { describe(values, options); }};
      for (const int ahead : {0, 1024, 4096, 8192}) contenders.push_back(plain(values, threads, ahead));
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
  const Table table("cpu-sums-" + onefold::cpu_info().simd, cpu_caption(),
                    {"Data", "Threads", "Inexact sum, GB/s", "sum", "describe"});
  measure<float>(table);
  measure<double>(table);
}
