// For your own MPI program: one call gives each rank the result of all. Link MPI yourself; onefold.hpp does
// not include this. Every rank of the communicator makes the call, and if it throws, it throws on all.
#pragma once

#include <mpi.h>

#include <bit>
#include <string>

#include "onefold/bins.hpp"
#include "onefold/error.hpp"
#include "onefold/summaries.hpp"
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

// A copy of a communicator, so that no message of ours meets a receive of the caller's.
struct OwnRanks {
  explicit OwnRanks(MPI_Comm given) {
    check_mpi(MPI_Comm_dup(given, &communicator));
    check_mpi(MPI_Comm_rank(communicator, &rank));
    check_mpi(MPI_Comm_size(communicator, &count));
  }
  ~OwnRanks() { MPI_Comm_free(&communicator); }
  OwnRanks(const OwnRanks&) = delete;
  OwnRanks& operator=(const OwnRanks&) = delete;

  // Bytes of any length from one rank to another, or to all. Both sides call it.
  template <class Bytes>
  void pass(Bytes& bytes, int from, std::optional<int> to = std::nullopt) const {
    const auto move = [&](void* data, size_t size) {
      const auto length = static_cast<int>(size);
      check_mpi(!to            ? MPI_Bcast(data, length, MPI_BYTE, from, communicator)
                : rank == from ? MPI_Send(data, length, MPI_BYTE, *to, 0, communicator)
                               : MPI_Recv(data, length, MPI_BYTE, from, 0, communicator, MPI_STATUS_IGNORE));
    };
    constexpr size_t kMostBytes = 1 << 30;
    size_t size = bytes.size();
    move(&size, sizeof size);
    bytes.resize(size);
    for (size_t done = 0; done < size; done += kMostBytes)
      move(bytes.data() + done, lesser(size - done, kMostBytes));
  }

  MPI_Comm communicator = MPI_COMM_NULL;
  int rank = 0;
  int count = 0;
};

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

/// The same for each line. A rank may have had no chunk. They merge in a tree, so none holds more than three.
/// Throws ArgumentError if the axes or the shapes differ.
template <Element T>
[[nodiscard]] Summaries<T> all_reduce(Summaries<T> mine, MPI_Comm communicator = MPI_COMM_WORLD) {
  const detail::OwnRanks ranks(communicator);
  std::vector<std::byte> bytes;
  std::string fault;
  for (int step = 1; step < ranks.count && ranks.rank % step == 0; step *= 2) {
    if (ranks.rank % (2 * step) != 0) {
      bytes = mine.to_bytes();
      ranks.pass(bytes, ranks.rank, ranks.rank - step);
    } else if (ranks.rank + step < ranks.count) {
      ranks.pass(bytes, ranks.rank + step, ranks.rank);
      try {
        mine.merge(Summaries<T>::from_bytes(bytes));
      } catch (const std::exception& error) {
        if (fault.empty()) fault = error.what();
      }
    }
  }
  int first_fault = fault.empty() ? ranks.count : ranks.rank;
  detail::check_mpi(MPI_Allreduce(MPI_IN_PLACE, &first_fault, 1, MPI_INT, MPI_MIN, ranks.communicator));
  if (first_fault < ranks.count) {
    ranks.pass(fault, first_fault);
    throw ArgumentError("all_reduce: " + fault);
  }
  if (ranks.rank == 0) bytes = mine.to_bytes();
  ranks.pass(bytes, 0);
  return Summaries<T>::from_bytes(bytes);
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
