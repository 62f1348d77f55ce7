// What becomes of a pair's float64 distance. A task keeps a Row for each of its rows:
//
//   open(task, position, index)   the Row
//   radius(row)                   no pair that is farther matters
//   take(row, index, distance)    a column within that radius
//   close(row)
#pragma once

#include "pairs/tasks.hpp"
#include "pairs/word_table.hpp"

namespace onefold::detail {

struct BinFinder {
  const double* edges;
  int bins;
  double low;
  double high;
  double inverse_step;  // 0 unless the edges are about even
  double unevenness;    // no less than |steps_to(edges[k]) - k|

  // Never decreases as the value grows. So a value that it puts well inside a bin is in that bin.
  ONEFOLD_INLINE double steps_to(double value) const { return (value - low) * inverse_step; }

  // -1 outside the range.
  ONEFOLD_INLINE int operator()(double value) const {
    if (!(value >= low && value <= high)) return -1;
    int bin = 0;
    if (inverse_step > 0) {
      const double steps = steps_to(value);
      bin = static_cast<int>(steps);
      if (__builtin_fabs(steps - bin - 0.5) < 0.5 - unevenness) return bin;
      bin = lesser(bin, bins - 1);
      while (value < edges[bin]) --bin;
      while (bin + 1 < bins && value >= edges[bin + 1]) ++bin;
    } else {
      for (int left = bins; left > 1; left -= left / 2)
        bin += edges[bin + (left / 2)] <= value ? left / 2 : 0;
    }
    return bin;
  }
};

// What a pair adds to its bin's sum, from a value for each of its points.
enum class Term : uint8_t { none, product, squared_difference };

ONEFOLD_INLINE double term_of(Term term, double value, double other) {
  return term == Term::product ? value * other : (value - other) * (value - other);
}

// What a GPU's histogram has for each frame, so that one launch serves many.
struct EachFrame {
  const MetricParameters<double>* boxes = nullptr;  // with the spaces, in place of the tasks' own
  const Space* spaces = nullptr;
  bool has_table = false;  // the tables follow one another

  bool is_any() const { return boxes != nullptr || has_table; }
};

// Each bin has a count, and then its sum.
struct HistogramSink {
  static constexpr bool kNearFirst = false;

  BinFinder find;
  WordTable tally;
  Term term = Term::none;
  FixedPoint sum = {};
  const double* row_values = nullptr;
  const double* column_values = nullptr;
  EachFrame each_frame = {};

  using Row = double;

  ONEFOLD_INLINE int bin_words() const { return kCountWords + sum.words(); }
  ONEFOLD_INLINE int64_t words() const { return int64_t{find.bins} * bin_words(); }

  ONEFOLD_INLINE double column_value(uint32_t index) const {
    return term == Term::none ? 0 : column_values[index];
  }

  ONEFOLD_INLINE Row open(const Task&, int64_t, uint32_t index) const {
    return term == Term::none ? 0 : row_values[index];
  }
  ONEFOLD_INLINE double radius(const Row&) const { return find.high; }

  ONEFOLD_INLINE void take(Row& value, uint32_t index, double distance) const {
    if (const int bin = find(distance); bin >= 0) add(tally, bin, value, column_value(index));
  }

  ONEFOLD_INLINE void add(const WordTable& table, int bin, double value, double other) const {
    const int64_t first = int64_t{bin} * bin_words();
    table.add_one(first);
    if (term == Term::none) return;
    sum.add(table, first + kCountWords, term_of(term, value, other));
  }

  ONEFOLD_INLINE void close(const Row&) const {}
};

// A column, and its distance as bits, which sort as the distances do. Bytes of 0xff make the last of all.
struct alignas(16) Candidate {
  uint64_t bits;
  uint32_t index;

  ONEFOLD_INLINE static Candidate of(uint32_t index, double distance) {
    return {bit_cast<uint64_t>(distance), index};
  }
  ONEFOLD_INLINE double distance() const {
    return bit_cast<double>(lesser(bits, bit_cast<uint64_t>(infinity<double>())));
  }
  ONEFOLD_INLINE bool before(const Candidate& other) const {
    return bits < other.bits || (bits == other.bits && index < other.index);
  }
};

// The same for a distance that may be negative.
struct SignedCandidate : Candidate {
  ONEFOLD_INLINE static SignedCandidate of(uint32_t index, double distance) {
    const auto bits = bit_cast<uint64_t>(distance);
    return {{bits >= kSign ? ~bits : bits | kSign, index}};
  }
  ONEFOLD_INLINE double distance() const {
    return bit_cast<double>(bits < kSign ? ~bits
                                         : lesser(bits ^ kSign, bit_cast<uint64_t>(infinity<double>())));
  }

 private:
  static constexpr uint64_t kSign = uint64_t{1} << 63;
};

// Candidates with their members in arrays apart, which lets a GPU keep them in the list that they will
// become.
struct SplitHits {
  uint64_t* bits = nullptr;
  uint32_t* indices = nullptr;
  int index_step = 1;
  uint32_t* images = nullptr;  // a number for each, if a column may come more than once

  ONEFOLD_INLINE Candidate operator[](int64_t at) const { return {bits[at], indices[at * index_step]}; }

  ONEFOLD_INLINE void put(int64_t at, const Candidate& hit) const {
    bits[at] = hit.bits;
    indices[at * index_step] = hit.index;
  }
};

// Counts each row's pairs within a radius. With `starts`, it also lists them from the row's start, in any
// order: in `hits` on the CPU, and in `split` on a GPU.
struct HitSink {
  static constexpr bool kNearFirst = false;

  double within;
  int64_t first_index;
  uint32_t* counts;
  const int64_t* starts = nullptr;
  Candidate* hits = nullptr;
  SplitHits split = {};

  struct Row {
    uint32_t number;
    uint32_t count;
  };

  ONEFOLD_INLINE Row open(const Task&, int64_t, uint32_t index) const {
    return {static_cast<uint32_t>(index - first_index), 0};
  }
  ONEFOLD_INLINE double radius(const Row&) const { return within; }

  ONEFOLD_INLINE void take(Row& row, uint32_t index, double distance) const {
    if (starts == nullptr) {
      ++row.count;
    } else {
      put(starts[row.number] + fetch_add(counts + row.number, 1), Candidate::of(index, distance));
    }
  }

  ONEFOLD_INLINE void put(int64_t at, const Candidate& hit) const {
    if (hits == nullptr) return split.put(at, hit);
    hits[at] = hit;
  }

  ONEFOLD_INLINE void close(const Row& row) const {
    if (row.count > 0) fetch_add(counts + row.number, row.count);
  }
};

// Rows of k, in the order of the input's rows from `first_index`.
struct NearestOutput {
  int64_t first_index;
  void* distances;
  bool single;  // they are float32
  int64_t* indices;
  bool negated = false;  // for `dot`, whose distance in a search is minus the product

  // Subtracting from 0 gives no -0.
  ONEFOLD_INLINE void put(uint32_t row, int k, int slot, uint32_t column, double distance) const {
    const int64_t to = ((row - first_index) * k) + slot;
    indices[to] = column;
    if (single) {
      const auto rounded = static_cast<float>(distance);
      static_cast<float*>(distances)[to] = negated ? 0 - rounded : rounded;
    } else {
      static_cast<double*>(distances)[to] = negated ? 0 - distance : distance;
    }
  }
};

// Each row has a heap of its k nearest so far, the farthest on top. A row whose columns are shared out among
// threads has a heap for each of `copies` rounds in a row.
template <class Entry>
struct NearestHeaps {
  static constexpr bool kNearFirst = true;

  static constexpr int kStepsOfHeap = 32;

  struct NoPacer {
    ONEFOLD_INLINE void after(int64_t) const {}
  };

  Entry* heaps;
  int k;
  int log_width;  // so many rows' heaps are interleaved
  int64_t positions;
  int64_t copies;

  struct Row {
    Entry* heap;
    Entry farthest;
  };

  ONEFOLD_INLINE Row open(const Task& task, int64_t position, uint32_t = 0) const {
    position += task.round % copies * positions;
    Entry* heap = heaps + (((position >> log_width) * k) << log_width) + (position & ((1 << log_width) - 1));
    return {heap, *heap};
  }

  ONEFOLD_INLINE double radius(const Row& row) const { return row.farthest.distance(); }

  ONEFOLD_INLINE void take(Row& row, uint32_t index, double distance) const {
    if (const Entry offered = Entry::of(index, distance); offered.before(row.farthest)) {
      replace_top(row, offered, k);
    }
  }

  ONEFOLD_INLINE void close(const Row&) const {}

  // Merges the row's heaps, and empties the result into the output. Tells `pacer` of each step.
  template <class Pacer = NoPacer>
  ONEFOLD_INLINE void finish(int64_t position, uint32_t index, const NearestOutput& out,
                             Pacer pacer = {}) const {
    Row row = open({}, position);
    for (int64_t copy = 1; copy < copies; ++copy) {
      const Row other = open({0, 0, 0, copy}, position);
      for (int slot = 0; slot < k; ++slot) take(row, at(other, slot).index, at(other, slot).distance());
    }
    for (int slot = k - 1; slot >= 0; --slot) {
      out.put(index, k, slot, row.farthest.index, row.farthest.distance());
      replace_top(row, at(row, slot), slot);
      pacer.after(kStepsOfHeap);
    }
  }

 private:
  ONEFOLD_INLINE Entry& at(const Row& row, int64_t slot) const { return row.heap[slot << log_width]; }

  ONEFOLD_INLINE void replace_top(Row& row, Entry sinking, int size) const {
    row.farthest = sinking;
    int64_t slot = 0;
    for (int64_t child = 1; child < size; child = (2 * slot) + 1) {
      Entry rising = at(row, child);
      if (const Entry second = at(row, lesser<int64_t>(child + 1, size - 1)); rising.before(second)) {
        rising = second;
        ++child;
      }
      if (!sinking.before(rising)) break;
      if (slot == 0) row.farthest = rising;
      at(row, slot) = rising;
      slot = child;
    }
    at(row, slot) = sinking;
  }
};

struct NearestSink : NearestHeaps<Candidate> {};

}  // namespace onefold::detail
