// For your own MPI program: one call gives each rank the result of all. Link MPI yourself; onefold.hpp does
// not include this. Every rank of the communicator makes the call, and if it throws, it throws on all.
#pragma once

#include <mpi.h>

#include <bit>
#include <string>

#include "onefold/bins.hpp"
#include "onefold/error.hpp"
#include "onefold/summary.hpp"

namespace onefold {
namespace detail {

inline void check_mpi(int status) {
  if (status != MPI_SUCCESS) throw Error("all_reduce: MPI failed with error " + std::to_string(status));
}

// A word and its complement are both the highest only where all ranks have the same.
inline bool same_on_all_ranks(std::vector<int64_t> words, MPI_Comm communicator) {
  const size_t count = words.size();
  for (size_t k = 0; k < count; ++k) words.push_back(~words[k]);
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, words.data(), static_cast<int>(2 * count), MPI_INT64_T, MPI_MAX,
                          communicator));
  for (size_t k = 0; k < count; ++k) {
    if (words[k] != ~words[count + k]) return false;
  }
  return true;
}

}  // namespace detail

/// The ranks' summaries merged in the order of the ranks, so that indices count through them all.
template <Element T>
[[nodiscard]] Summary<T> all_reduce(const Summary<T>& mine, MPI_Comm communicator = MPI_COMM_WORLD) {
  int ranks = 0;
  detail::check_mpi(MPI_Comm_size(communicator, &ranks));
  const std::vector<std::byte> bytes = mine.to_bytes();
  const auto size = static_cast<int>(bytes.size());
  std::vector<std::byte> all(bytes.size() * ranks);
  detail::check_mpi(MPI_Allgather(bytes.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, communicator));
  Summary<T> whole;
  for (size_t first = 0; first < all.size(); first += size)
    whole.merge(Summary<T>::from_bytes(std::span(all).subspan(first, size)));
  return whole;
}

/// The ranks' counts added up. Throws ArgumentError unless they all have the same edges.
[[nodiscard]] inline Histogram all_reduce(Histogram mine, MPI_Comm communicator = MPI_COMM_WORLD) {
  std::vector<std::int64_t> edges;
  edges.reserve(mine.edges.size());
  for (const double edge : mine.edges) edges.push_back(std::bit_cast<std::int64_t>(edge == 0 ? 0.0 : edge));
  if (!detail::same_on_all_ranks({std::ssize(mine.counts), std::ssize(edges)}, communicator) ||
      !detail::same_on_all_ranks(std::move(edges), communicator)) {
    throw ArgumentError("all_reduce: the ranks' histograms have different edges; give them all one range");
  }
  detail::check_mpi(MPI_Allreduce(MPI_IN_PLACE, mine.counts.data(), static_cast<int>(mine.counts.size()),
                                  MPI_INT64_T, MPI_SUM, communicator));
  return mine;
}

}  // namespace onefold
