// Many exact states that outlive a call: those of a Summary with an axis, of a Dask array's blocks, and of a
// table's groups. They take about 40 bytes each for a mean, and 160 for all of `describe`.
#pragma once

#include <functional>
#include <mutex>

#include "base/bytes.hpp"
#include "states/state_tile.hpp"

namespace onefold::detail {

class StateArray {
 public:
  // No state counts so many elements, which leaves every counter below the size at which a word is carried.
  static constexpr int64_t kMostElements = int64_t{1} << 61;

  // The most that expect() takes.
  static constexpr int64_t kMostAdditions = int64_t{1} << 28;

  explicit StateArray(const StateKind& kind = {}, int64_t size = 0);

  const StateKind& kind() const { return kind_; }
  int64_t size() const { return size_; }
  int words() const { return words_; }

  // Adds empty states at the end.
  void grow(int64_t size);

  // Comes before any state gets that many more elements, each of which adds less than 2^33 to a word.
  void expect(int64_t additions);

  ONEFOLD_HOST_INLINE StateTile::Words operator[](int64_t state) {
    const auto number = static_cast<uint64_t>(state) / StateTile::kMostStates;
    StateTile& tile = tiles_[number];
    if (tile.states() == 0) [[unlikely]]
      prepare(number);
    return {tile, static_cast<int>(static_cast<uint64_t>(state) % StateTile::kMostStates)};
  }

  // For a state that will soon get an element. A negative number is none.
  ONEFOLD_HOST_INLINE void prefetch(int64_t state) const {
    const auto number = static_cast<uint64_t>(greater<int64_t>(state, 0));
    tiles_[number / StateTile::kMostStates].prefetch(static_cast<int>(number % StateTile::kMostStates));
  }

  // Element k of a contiguous run is at step `steps[k]`, or without those at k. It goes to `states[step]`, or
  // to none if that is negative, with the place `first + step`. For states of Totals.
  void scatter(const Elements& run, const int64_t* states, int64_t first, const int32_t* steps = nullptr);

  // A candidate for one of a state's extremes, whose two words are at `best`.
  ONEFOLD_HOST_INLINE static void offer(int64_t* best, Best other) {
    if (best[1] != 0 && !Best{best[0], best[1] - 1}.loses_to(other)) return;
    best[0] = other.score;
    best[1] = other.place + 1;
  }

  ONEFOLD_HOST_INLINE static void offer(StateTile::Words state, int search, Best other) {
    offer(run_of(state, TotalsLayout::kBests + (2 * search), 2), other);
  }

  ONEFOLD_HOST_INLINE static void offer(StateTile::Words state, DType type, uint64_t bits, int64_t place) {
    if (is_nan_bits(type, bits)) return offer(state, kFirstNan, {0, place});
    // rank_of_bits() may branch on the sign.
    const int64_t rank = type == DType::float64 ? key_of(bit_cast<double>(bits)) : rank_of_bits(type, bits);
    offer(state, kLeast, {~rank, place});
    offer(state, kGreatest, {rank, place});
  }

  // One word of many states.
  struct Plane {
    int word;
    const int64_t* values;
  };

  // For threads that add to one array. A state's lock is that of its tile.
  class Locks {
   public:
    std::mutex& of(int64_t state) { return locks_[state / StateTile::kMostStates % kCount]; }

   private:
    static constexpr int kCount = 61;
    std::mutex locks_[kCount];
  };

  // Adds entry `from + k` of the planes to state `first + k * stride`, for k in [0, count). The planes are in
  // order, and have all the words of the extremes or none.
  void add(std::span<const Plane> planes, int64_t from, int64_t count, int64_t first, int64_t stride,
           Locks& locks);

  // For states of Totals. The first uses up its argument.
  void add(int64_t state, Totals& totals);
  Totals totals(int64_t state) const;

  // Of the same kind and size. `other`'s places are moved on by `offset`.
  void merge(const StateArray& other, int64_t offset = 0);

  // State k of `other` goes to `targets[k]`, which all differ.
  void merge(const StateArray& other, std::span<const int64_t> targets, int64_t offset = 0);

  // These two must keep the order of the places, and of the elements.
  void move_places(const std::function<int64_t(int64_t)>& moved);
  void change_type(DType type, const std::function<uint64_t(uint64_t)>& converted);

  // To a type from promoted(). Throws DTypeError if that might round an element, and is then of no use.
  void promote(DType type);

  // State k gives result k.
  void put_results(const Outputs& outputs, int threads) const;

  // Without the kind and the size. Equal states of Totals give equal bytes.
  void write(ByteWriter& out) const;

  // No state has more than `length` elements, or a place from `end` on. Throws FileError.
  static StateArray read(ByteReader& in, const StateKind& kind, int64_t size, int64_t length, int64_t end);

 private:
  // An addition or a merge finds every word below twice this.
  static constexpr int64_t kCarryLimit = kMostElements;

  int states_in(size_t tile) const;
  void prepare(size_t tile) { tiles_[tile].prepare(states_in(tile), words_); }
  void add_in_tile(std::span<const Plane> planes, int64_t from, int count, int64_t first, int stride);
  void merge_tile(size_t number, const StateTile& other, int64_t offset);
  void for_each_best(const std::function<void(int search, Best& best)>& change);
  void check(int64_t length, int64_t end) const;

  StateKind kind_;
  int words_ = 0;
  int64_t size_ = 0;
  int64_t additions_ = 0;  // since the last carry
  std::vector<StateTile> tiles_;
};

}  // namespace onefold::detail
