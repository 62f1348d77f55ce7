// Timing and printing for the benchmarks. publish.py copies each printed table into results/.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace onefold::bench {

using detail::join;
using Contender = std::function<void()>;

inline double host_seconds(const Contender& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each one's median after a warm-up. They take turns, so that a drifting clock or neighbour hits all alike.
inline std::vector<double> race(const std::vector<Contender>& contenders, int rounds,
                                const std::function<double(const Contender&)>& seconds_of = host_seconds) {
  std::vector<std::vector<double>> times(contenders.size());
  for (const Contender& run : contenders) seconds_of(run);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t k = 0; k < contenders.size(); ++k) times[k].push_back(seconds_of(contenders[k]));
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::sort(each.begin(), each.end());
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

inline std::string fixed(double value, int decimals) {
  return join(std::fixed, std::setprecision(decimals), value);
}

class Table {
 public:
  Table(std::string name, const std::string& caption, const std::vector<std::string>& columns)
      : name_(std::move(name)) {
    std::cout << "<!-- " << name_ << " -->\n" << caption << "\n\n";
    row(columns);
    row(std::vector<std::string>(columns.size(), "---"));
  }
  ~Table() { std::cout << "<!-- /" << name_ << " -->\n\n" << std::flush; }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  void row(const std::vector<std::string>& cells) const {
    for (const std::string& cell : cells) std::cout << "| " << cell << ' ';
    std::cout << "|\n" << std::flush;
  }

 private:
  std::string name_;
};

}  // namespace onefold::bench
