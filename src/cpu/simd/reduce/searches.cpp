// One of min, max, argmin and argmax along contiguous rows and segments, or down contiguous columns.
#include "base/stop.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

// Each search is for the first of the highest scores. A score is an element's key, inverted to find the
// least.
template <class T>
class Scoring {
 public:
  using Key = KeyOf<T>;
  using Keys = Vector<Key>;
  static constexpr Key kLowest =
      std::is_signed_v<Key> ? static_cast<Key>(Key{1} << (8 * sizeof(Key) - 1)) : 0;
  static constexpr auto kHighest = static_cast<Key>(~kLowest);

  explicit Scoring(const Query& query)
      : flip_(static_cast<Key>(query.wants(kMin) || query.wants(kArgmin) ? -1 : 0)),
        nan_score_(query.skip_nan ? kLowest : kHighest) {
    if (query.has_initial)
      initial_ = static_cast<Key>(key_of(bit_cast<T>(static_cast<BitsOf<T>>(query.initial))) ^ flip_);
    for (int lane = 0; lane < kLanes<Key>; ++lane) numbers_[lane] = static_cast<Key>(lane);
  }

  ONEFOLD_INLINE Key best_score(const T* row, int count) const {
    Keys best = Keys{} + kLowest;
    for (int k = 0; k < count; k += kLanes<Key>) {
      prefetch_ahead<1>(row + k);
      best = lane_max(best, scores(row + k, count - k));
    }
    return greatest_lane<Key>(best);
  }

  // Whether that is the score of a line with nothing but NaNs to skip.
  ONEFOLD_INLINE static bool is_none(Key score) { return Floating<T> && score == kLowest; }

  ONEFOLD_INLINE int place_of(Key score, const T* row, int count) const {
    for (int k = 0;; k += kLanes<Key>) {
      const auto found = scores(row + k, count - k) == score;
      if (any_lane(found)) return k + static_cast<int>(least_lane<Key>(found ? numbers_ : Keys{} + kHighest));
    }
  }

  // Of the extreme, which may be the initial value.
  ONEFOLD_INLINE uint64_t bits_of(Key score) const {
    const auto key = static_cast<Key>(greater(score, initial_) ^ flip_);
    if constexpr (Floating<T>)
      return score == kHighest ? format_of(dtype_of<T>).nan() : flip_negative<Key>(key);
    return key;
  }

  // Of the next vector; lanes past the `left` elements have the lowest.
  ONEFOLD_INLINE Keys scores(const T* from, int left) const {
    if (left >= kLanes<Key>) return scores(load<Keys>(from));
    return numbers_ < static_cast<Key>(left) ? scores(load_first<Key>(from, left)) : Keys{} + kLowest;
  }

 private:
  ONEFOLD_INLINE Keys scores(Keys bits) const {
    if constexpr (Floating<T>) {
      const auto nans = (bits & kHighest) > static_cast<Key>(FloatLayout<T>::kInfinity);
      return nans ? Keys{} + nan_score_ : flip_negative<Key>(bits) ^ flip_;
    }
    if constexpr (std::is_same_v<T, BoolByte>) bits = lane_min(bits, Keys{} + 1);
    return bits ^ flip_;
  }

  Key flip_;
  Key nan_score_;
  Key initial_ = kLowest;
  Keys numbers_ = {};
};

template <class T>
__attribute__((flatten)) void search_rows_of(const LineJob& job, int64_t first, int64_t end) {
  const Lines& lines = job.lines;
  const Scoring<T> search(job.outputs.query);
  const bool wants_place = job.pass == Pass::positions;
  void* const target = job.outputs.targets.of[__builtin_ctz(job.outputs.query.wanted)];
  for (int64_t k = first; k < end; ++k) {
    const Line line = lines.line(k);
    const T* row = static_cast<const T*>(lines.data) + line.start.input + line.first;
    const int count = line.length() > kLongestRow ? 0 : static_cast<int>(line.length());
    const KeyOf<T> score = search.best_score(row, count);
    if (count == 0 || search.is_none(score)) {
      reduce_line(job, line);
    } else if (wants_place) {
      store_bits(8, target, line.start.result, line.first + search.place_of(score, row, count));
    } else {
      store_bits(sizeof(T), target, line.start.result, search.bits_of(score));
    }
  }
}

template <class T>
__attribute__((flatten)) void search_columns_of(const LineJob& job, int64_t first, int columns) {
  using Key = KeyOf<T>;
  using Keys = Vector<Key>;
  constexpr int kBand = 4;     // rows between two visits to the best scores
  constexpr int kBlock = 124;  // rows whose numbers fit in any Key
  const Lines& lines = job.lines;
  const Scoring<T> search(job.outputs.query);
  const bool wants_place = job.pass == Pass::positions;
  const Offsets start = lines.line(first).start;
  const int64_t length = lines.length;
  const int64_t rows_ahead = greater<int64_t>(kBand, kPrefetchBytes / (columns * sizeof(T)));
  const int64_t ahead = (length > kBand ? rows_ahead * lines.stride() : columns) * int64_t{sizeof(T)};
  alignas(64) Key best[kMostSearchedColumns];
  alignas(64) Key numbers[kMostSearchedColumns];  // 1 + the block's row that has raised `best`, or 0
  alignas(64) int64_t places[kMostSearchedColumns];
  for (int64_t block = 0; block < length; block += kBlock) {
    if (block % (64 * kBlock) == 63 * kBlock) poll_stop();
    const auto rows = static_cast<int>(lesser<int64_t>(kBlock, length - block));
    for (int top = 0; top < rows; top += kBand) {
      // A short band repeats its last row, which raises nothing.
      const T* band[kBand];
      for (int row = 0; row < kBand; ++row)
        band[row] = static_cast<const T*>(lines.data) +
                    lines.reduced.at(block + lesser(top + row, rows - 1), start).input;
      for (int column = 0; column < columns; column += kLanes<Key>) {
        Keys kept = block + top == 0 ? Keys{} + search.kLowest : load<Keys>(best + column);
        Keys number = top == 0 || !wants_place ? Keys{} : load<Keys>(numbers + column);
#pragma GCC unroll 4
        for (int row = 0; row < kBand; ++row) {
          prefetch_ahead<1, 2>(band[row] + column, ahead);
          const Keys scores = search.scores(band[row] + column, columns - column);
          if (wants_place) number = scores > kept ? Keys{} + static_cast<Key>(top + row + 1) : number;
          kept = lane_max(kept, scores);
        }
        store(best + column, kept);
        if (wants_place) store(numbers + column, number);
      }
    }
    if (!wants_place) continue;
    if (block == 0) __builtin_memset(places, 0, columns * sizeof *places);
    for (int k = 0; k < columns; ++k) places[k] = numbers[k] != 0 ? block - 1 + numbers[k] : places[k];
  }

  void* const target = job.outputs.targets.of[__builtin_ctz(job.outputs.query.wanted)];
  const int64_t apart = lines.kept.loops[0].stride.result;
  for (int k = 0; wants_place && k < columns; ++k)
    store_bits(8, target, start.result + (k * apart), places[k]);
  for (int k = 0; !wants_place && k < columns; ++k)
    store_bits(sizeof(T), target, start.result + (k * apart), search.bits_of(best[k]));
  for (int k = 0; job.outputs.query.skip_nan && k < columns; ++k) {
    if (search.is_none(best[k])) reduce_line(job, lines.line(first + k));
  }
}

}  // namespace

template <>
void search_columns<kThisIsa>(const LineJob& job, int64_t first, int columns) {
  visit(job.lines.type, []<class T>() { return &search_columns_of<T>; })(job, first, columns);
}

template <>
void search_rows<kThisIsa>(const LineJob& job, int64_t first, int64_t end) {
  visit(job.lines.type, []<class T>() { return &search_rows_of<T>; })(job, first, end);
}

}  // namespace onefold::cpu
