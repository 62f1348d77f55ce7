// The times of the Python peers, from arrays_peers.py. Run the benchmark from the project's root.
#pragma once

#include <cstdio>
#include <map>
#include <memory>

#include "table.hpp"

namespace onefold::bench {

inline constexpr int kRowLengths[] = {2, 4, 64, 1000, 16384};

class Peers {
 public:
  // Times all their jobs, or just the one named.
  Peers(const char* device, std::int64_t count, const std::string& job = "") {
    const std::string command =
        join("OPENBLAS_NUM_THREADS=1 python3 bench/arrays_peers.py ", device, " ", count, " ", job);
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(popen(command.c_str(), "r"), pclose);
    char name[64];
    for (double seconds = 0; output && std::fscanf(output.get(), "%63s %lf", name, &seconds) == 2;)
      seconds_[name] = seconds;
  }

  // 0 for a peer that is not installed, or has no such job.
  double seconds(const std::string& peer, const std::string& job) const {
    const auto found = seconds_.find(peer + "/" + job);
    return found == seconds_.end() ? 0 : found->second;
  }

 private:
  std::map<std::string, double> seconds_;
};

inline std::string ratio(double above, double below, int decimals) {
  return above > 0 && below > 0 ? fixed(above / below, decimals) : "";
}

}  // namespace onefold::bench
