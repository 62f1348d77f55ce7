// Prints the seconds that a pair histogram takes on the CPU, for pair_summaries_peers.py.
//
//   bench_pair_summaries_cpu FILE D THREADS BINS HIGH      FILE is raw float64
#include <filesystem>

#include "cpu.hpp"

int main(int argc, char** argv) {
  using namespace onefold;
  const std::vector<std::string> words(argv, argv + argc);
  if (argc != 6) return 0;  // run with the other benchmarks, it has no table of its own
  std::vector<double> x(std::filesystem::file_size(words[1]) / sizeof(double));
  std::ifstream(words[1], std::ios::binary)
      .read(reinterpret_cast<char*>(x.data()), std::ssize(x) * sizeof(double));
  const auto job = pairs(view(x, {-1, std::stoi(words[2])})).threads(std::stoi(words[3]));
  const auto run = [&] { job.histogram(even_edges(std::stoi(words[4]), 0, std::stod(words[5]))); };
  std::cout << bench::race({run}, 3)[0] << '\n';
}
