// One of min, max, argmin and argmax along contiguous rows and segments.
#include "cpu/reduce/lines.hpp"
#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

// Each search is for the first of the highest scores. A score is an element's key, inverted to find the
// least.
template <class T>
class RowSearch {
  using Key = KeyOf<T>;
  using Keys = Vector<Key>;
  static constexpr Key kLowest =
      std::is_signed_v<Key> ? static_cast<Key>(Key{1} << (8 * sizeof(Key) - 1)) : 0;
  static constexpr auto kHighest = static_cast<Key>(~kLowest);

 public:
  explicit RowSearch(const Query& query)
      : flip_(static_cast<Key>(query.wants(kMin) || query.wants(kArgmin) ? -1 : 0)),
        nan_score_(query.skip_nan ? kLowest : kHighest) {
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

  // Whether that is the score of a row with nothing but NaNs to skip.
  ONEFOLD_INLINE static bool is_none(Key score) { return Floating<T> && score == kLowest; }

  ONEFOLD_INLINE int place_of(Key score, const T* row, int count) const {
    for (int k = 0;; k += kLanes<Key>) {
      const auto found = scores(row + k, count - k) == score;
      if (any_lane(found)) return k + static_cast<int>(least_lane<Key>(found ? numbers_ : Keys{} + kHighest));
    }
  }

  ONEFOLD_INLINE uint64_t bits_of(Key score) const {
    const auto key = static_cast<Key>(score ^ flip_);
    if constexpr (Floating<T>)
      return score == kHighest ? format_of(dtype_of<T>).nan() : flip_negative<Key>(key);
    return key;
  }

 private:
  // Of the next vector; lanes past the row's end have the lowest.
  ONEFOLD_INLINE Keys scores(const T* from, int left) const {
    if (left >= kLanes<Key>) return scores(load<Keys>(from));
    return numbers_ < static_cast<Key>(left) ? scores(load_first<Key>(from, left)) : Keys{} + kLowest;
  }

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
  Keys numbers_ = {};
};

template <class T>
__attribute__((flatten)) void search_rows_of(const LineJob& job, int64_t first, int64_t end) {
  const Lines& lines = job.lines;
  const RowSearch<T> search(job.outputs.query);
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

}  // namespace

template <>
void search_rows<kThisIsa>(const LineJob& job, int64_t first, int64_t end) {
  visit(job.lines.type, []<class T>() { return &search_rows_of<T>; })(job, first, end);
}

}  // namespace onefold::cpu
