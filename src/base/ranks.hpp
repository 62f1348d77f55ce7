// The processes that share a job. This class is one process alone; src/mpi/ has the one for several.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "onefold/exact/totals.hpp"

namespace onefold::detail {

struct Stretch {
  int64_t first = 0;
  int64_t end = 0;

  int64_t size() const { return end - first; }
};

// Every rank makes the same calls in the same order, from one thread.
class Ranks {
 public:
  static const Ranks& alone();

  virtual ~Ranks() = default;

  int rank = 0;
  int count = 1;
  int neighbour = 0;    // its number among the ranks on this machine
  int cpu_sharers = 1;  // the ranks that may use the same CPUs

  enum class Combine : uint8_t { add, highest };

  // Each word becomes the sum, or the highest, of all the ranks' words at its place.
  virtual void combine(Combine /*how*/, std::span<int64_t> /*words*/) const {}

  // Each byte is 0 on all ranks but one, and becomes that one's.
  virtual void overlay(std::span<std::byte> /*bytes*/) const {}

  // Each rank's message, in order. Without `to_all`, only rank 0 gets them.
  virtual std::vector<std::string> gather(std::string mine, bool /*to_all*/) const {
    return {std::move(mine)};
  }

  // This rank's part of [0, total). Each `turn` passes the parts on by one rank, which spreads small jobs.
  Stretch share(int64_t total, int64_t turn = 0) const;

  int64_t highest(int64_t value) const;
  bool all_have(int64_t value) const;
  void wait_for_all() const { highest(0); }

  // Each becomes the merger of all the ranks', whose places are those of the whole.
  void merge(std::span<Totals> totals) const;
};

}  // namespace onefold::detail
