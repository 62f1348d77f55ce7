// The words of many exact sums. Word k of every cell lies in plane k, so terms of like size touch one plane
// or two, whatever range is covered. A last plane has the marks.
//
// The planes of a small table on a GPU are interleaved, so that each cell has cache lines of its own: the
// additions to one line take turns.
#pragma once

#include "onefold/exact/carrying_words.hpp"

namespace onefold::detail {

// It precedes the planes. Only those that are noted here are ever read or cleared.
struct CellNotes {
  uint8_t used[255];  // so many that the planes start on a cache line of any GPU
  uint8_t bad_index;
};

// Many threads set a note, and none clears it meanwhile. Reading first keeps it in each one's cache.
ONEFOLD_INLINE void set_note(uint8_t* note) {
#ifdef __CUDA_ARCH__
  if (__ldca(note) == 0) __stwb(note, 1);
#else
  if (__builtin_expect(__atomic_load_n(note, __ATOMIC_RELAXED) == 0, 0))
    __atomic_store_n(note, 1, __ATOMIC_RELAXED);
#endif
}

// The planes [first, end) hold every word that is not 0.
struct UsedPlanes {
  int first = 0;
  int end = 0;
  bool has_marks = false;
};

struct CellTable {
  CellNotes* notes = nullptr;
  int64_t cells = 0;
  int64_t plane_stride = 0;
  int cell_stride = 1;
  int lowest = 0;
  int count = 0;  // of a cell's words, without the marks

  // The bits of the least and the greatest magnitude of a float term that is not 0.
  uint64_t least = 0;
  uint64_t greatest = 0;

  ONEFOLD_INLINE int64_t* at(int word, int64_t cell) const {
    return reinterpret_cast<int64_t*>(notes + 1) + (word * plane_stride) + (cell * cell_stride);
  }

  ONEFOLD_INLINE UsedPlanes used_planes(const CellNotes& seen) const {
    UsedPlanes used{0, 0, seen.used[count] != 0};
    for (int word = 0; word < count; ++word) {
      if (seen.used[word] == 0) continue;
      if (used.end == 0) used.first = word;
      used.end = word + 1;
    }
    return used;
  }
};

// The Words of a CarryingSum.
template <class T>
struct CellWords {
  static constexpr int kRadix = WordScale<T>::kRadix;

  CellTable table;
  int64_t cell;

  ONEFOLD_INLINE int lowest() const { return std::is_integral_v<T> ? 0 : table.lowest; }
  ONEFOLD_INLINE int count() const { return table.count; }
  ONEFOLD_INLINE int64_t stride() const { return table.plane_stride; }
  ONEFOLD_INLINE int64_t* marks() const { return reach(table.count, 1); }

  ONEFOLD_INLINE int64_t* reach(int word, int count) const {
    set_note(&table.notes->used[word]);
    if (count == 2) set_note(&table.notes->used[word + 1]);
#ifdef __CUDA_ARCH__
    return table.at(word, cell);
#else
    return table.at(word, 0) + cell;
#endif
  }

  // Of the words that `term` goes to. For a term or a cell that has none, some address that is never read.
  template <class Term>
  ONEFOLD_HOST_INLINE void prefetch([[maybe_unused]] Term term) const {
    uint64_t word = 0;
    if constexpr (!std::is_integral_v<T>)
      word = static_cast<unsigned>(Decoded<T>(term).exponent - lowest()) / kRadix;
    const uint64_t address = reinterpret_cast<uintptr_t>(table.at(0, 0)) + (8 * ((word * stride()) + cell));
    // NOLINTBEGIN(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
    if constexpr (std::is_same_v<T, double>)
      __builtin_prefetch(reinterpret_cast<const void*>(address + (8 * stride())), 1);
    // NOLINTEND(performance-no-int-to-ptr)
  }
};

}  // namespace onefold::detail
