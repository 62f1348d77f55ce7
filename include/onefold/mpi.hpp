// For your own MPI program: one call gives each rank the result of all. Link MPI yourself; onefold.hpp does
// not include this. Every rank of the communicator makes the call, and if it throws, it throws on all.
// As C++17 it has the calls for accumulators alone.
#pragma once

#include <mpi.h>

#include <optional>
#include <string>

#include "onefold/accumulator.hpp"
#include "onefold/error.hpp"
#if ONEFOLD_HAS_CXX20
#include <bit>

#include "onefold/bins.hpp"
#include "onefold/summaries.hpp"
#include "onefold/summary.hpp"
#endif

namespace onefold {
namespace detail {

inline void check_mpi(int status) {
  if (status != MPI_SUCCESS) throw Error("all_reduce: MPI failed with error " + std::to_string(status));
}

inline void combine_words(int64_t* words, size_t count, MPI_Op operation, MPI_Comm communicator) {
  check_mpi(
      MPI_Allreduce(MPI_IN_PLACE, words, static_cast<int>(count), MPI_INT64_T, operation, communicator));
}

// A word and its complement are both the highest only where all ranks have the same.
inline bool same_on_all_ranks(std::vector<int64_t> words, MPI_Comm communicator) {
  const size_t count = words.size();
  for (size_t k = 0; k < count; ++k) words.push_back(~words[k]);
  combine_words(words.data(), words.size(), MPI_MAX, communicator);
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

/// The sum of all ranks' sums, which is still exact. It takes one MPI_Allreduce.
template <class T>
[[nodiscard]] Accumulator<T> all_reduce(const Accumulator<T>& mine, MPI_Comm communicator = MPI_COMM_WORLD) {
  using Inside = detail::AccumulatorInside;
  constexpr int kWords = detail::WordScale<detail::SummedAs<T>>::kCount;
  constexpr int kMarks = 3;
  const Accumulator<T> in_words = Accumulator<T>() + mine;
  const auto& words = Inside::words(in_words);

  // Halves of words cannot overflow on any number of ranks. Each kind of mark is counted.
  std::int64_t parts[(2 * kWords) + kMarks];
  for (int k = 0; k < kWords; ++k) {
    parts[k] = words.word(k) & 0xffffffff;
    parts[kWords + k] = words.word(k) >> 32;
  }
  for (int k = 0; k < kMarks; ++k) parts[(2 * kWords) + k] = (words.marks() >> k) & 1;
  detail::combine_words(parts, std::size(parts), MPI_SUM, communicator);

  Accumulator<T> whole;
  const auto sum = Inside::words(whole).own();
  for (int k = 0; k < kWords; ++k)
    sum.add_scaled((detail::int128{parts[kWords + k]} * (std::int64_t{1} << 32)) + parts[k],
                   words.exponent_of(k));
  for (int k = 0; k < kMarks; ++k) sum.mark(parts[(2 * kWords) + k] != 0 ? 1U << k : 0);
  return whole;
}

/// In place: each cell becomes the sum of that cell on all ranks. On a GPU it waits for `stream`, and the
/// words pass through the host. Throws ArgumentError unless all ranks' cells have one size, type and range.
template <class T>
void all_reduce(Accumulators<T>& cells, MPI_Comm communicator = MPI_COMM_WORLD, Stream stream = nullptr) {
  const detail::CellTable& table = cells.untyped().table();
  if (!detail::same_on_all_ranks(
          {static_cast<std::int64_t>(cells.size()), static_cast<std::int64_t>(dtype_of<T>), table.count,
           static_cast<std::int64_t>(table.least), static_cast<std::int64_t>(table.greatest)},
          communicator)) {
    throw ArgumentError("all_reduce: the ranks' Accumulators differ in size, type or range");
  }
  const auto with = [communicator](MPI_Op operation) {
    return
        [=](std::int64_t* words, int count) { detail::combine_words(words, count, operation, communicator); };
  };
  cells.untyped().add_others(with(MPI_SUM), with(MPI_BOR), stream);
}

#if ONEFOLD_HAS_CXX20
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
  detail::combine_words(mine.counts.data(), mine.counts.size(), MPI_SUM, communicator);
  return mine;
}
#endif

}  // namespace onefold
