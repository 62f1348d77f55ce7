// Euclidean distances in float64 into host memory, on more and more threads.
// With the arguments N and D it prints only the seconds that one thread takes, for pairs_peers.py.
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "base/threads.hpp"
#include "cpu.hpp"

namespace onefold::bench {
namespace {

struct Problem {
  std::vector<double> x;
  Pairs<double> job;
  std::unique_ptr<double[]> memory;
  std::span<double> out;

  Problem(int count, int dimensions)
      : x(count * dimensions),
        job(pairs(view(x, {count, dimensions}))),
        memory(std::make_unique_for_overwrite<double[]>(job.size())),
        out(memory.get(), job.size()) {
    std::mt19937_64 random(1);
    for (double& value : x) value = std::uniform_real_distribution<double>(-1, 1)(random);
    // Huge pages, as NumPy asks for.
    char* const first = reinterpret_cast<char*>(out.data());
    madvise(first + (-reinterpret_cast<std::uintptr_t>(first) % 4096), out.size_bytes() - 4096,
            MADV_HUGEPAGE);
  }

  Contender ours(int threads) {
    return [this, threads] { job.threads(threads).into(out); };
  }

  Contender bare_write(int threads) {
    return [this, threads] {
      constexpr std::int64_t kStep = 1 << 18;
      cpu::parallel_for(detail::divide_up(std::ssize(out), kStep), threads,
                        [&](int /*worker*/, std::int64_t task) {
                          std::memset(&out[task * kStep], 1,
                                      std::min(kStep, std::ssize(out) - (task * kStep)) * sizeof(double));
                        });
    };
  }

  std::string rate(double seconds) const { return fixed(static_cast<double>(out.size()) / seconds / 1e6, 0); }
};

void measure_threads() {
  const Table table("cpu-pairs", cpu_caption(),
                    {"Threads", "D = 3, million pairs/s", "memset of the same", "D = 128, million pairs/s"});
  Problem near(16'000, 3);
  Problem far(6000, 128);
  for (int threads = 1; threads <= cpu_info().threads; threads *= 2) {
    const std::vector<double> t = race({near.ours(threads), near.bare_write(threads), far.ours(threads)}, 3);
    table.row({join(threads), near.rate(t[0]), near.rate(t[1]), far.rate(t[2])});
  }
}

}  // namespace
}  // namespace onefold::bench

int main(int argc, char** argv) {
  using namespace onefold::bench;
  if (argc != 3) return measure_threads(), 0;
  Problem problem(std::stoi(argv[1]), std::stoi(argv[2]));
  std::cout << race({problem.ours(1)}, 5)[0] << '\n';
}
