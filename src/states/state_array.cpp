#include "states/state_array.hpp"

#include <algorithm>

#include "base/host_memory.hpp"
#include "base/promotion.hpp"
#include "base/text.hpp"

namespace onefold::detail {
namespace {

using Layout = TotalsLayout;

constexpr int kTileStates = StateTile::kMostStates;

template <class T>
void scatter_as(StateArray& array, const Elements& run, const int64_t* states, int64_t first,
                const int32_t* steps) {
  const DType type = type_of<T>(run.type);
  const Layout layout{array.kind().has_squares()};
  const bool has_extremes = array.kind().has_extremes();
  constexpr int64_t kAhead = 12;
  const auto step_of = [&](int64_t k) { return steps == nullptr ? k : steps[k]; };
  const bool leaves_the_cache = array.size() > 4096;
  for (int64_t k = 0; k < run.count; ++k) {
    if (leaves_the_cache) array.prefetch(states[step_of(lesser(k + kAhead, run.count - 1))]);
    const int64_t step = step_of(k);
    if (states[step] < 0) continue;
    const StateTile::Words state = array[states[step]];
    const uint64_t bits = load_bits(type, run.data, k);
    layout.add(state, type, bits, 0, UnsharedUpdate{});
    if (has_extremes) StateArray::offer(state, type, bits, first + step);
  }
}

// The slots [first, end) of a tile hold extremes, which do not merge by adding.
struct BestSlots {
  int first = 0;
  int end = 0;

  BestSlots(const StateKind& kind, const StateTile& tile) {
    if (!kind.has_extremes()) return;
    const std::span held = tile.held();
    first = static_cast<int>(std::ranges::lower_bound(held, Layout::kBests) - held.begin());
    end = static_cast<int>(std::ranges::lower_bound(held, Layout::kNans) - held.begin());
  }

  bool has(int slot) const { return slot >= first && slot < end; }

  void offer(const StateTile& tile, int state, StateTile::Words target, int64_t offset) const {
    const int64_t* row = tile.row(state);
    for (int slot = first; slot < end; slot += 2) {
      if (row[slot + 1] != 0)
        StateArray::offer(target, (tile.held()[slot] - Layout::kBests) / 2,
                          {row[slot], row[slot + 1] - 1 + offset});
    }
  }
};

// Its top bits are set if the word's are not all alike.
uint64_t size_bits(int64_t word) { return static_cast<uint64_t>(word ^ (word >> 63)); }

}  // namespace

StateArray::StateArray(const StateKind& kind, int64_t size) : kind_(kind) {
  kind.visit_layout([&](const auto& layout) { words_ = layout.words(); });
  // Each will have a result, even if it stays empty.
  if (size > 1 << 20) require_host_memory(8 * static_cast<double>(size), join("holding ", size, " results"));
  grow(size);
}

int StateArray::states_in(size_t tile) const {
  return static_cast<int>(lesser<int64_t>(size_ - (static_cast<int64_t>(tile) * kTileStates), kTileStates));
}

void StateArray::grow(int64_t size) {
  size_ = size;
  if (!tiles_.empty() && tiles_.back().states() > 0) prepare(tiles_.size() - 1);
  tiles_.resize(divide_up<int64_t>(size, kTileStates));
}

void StateArray::expect(int64_t additions) {
  if (additions_ + additions > kMostAdditions) {
    // The scores and the places are not digits.
    for (StateTile& tile : tiles_) tile.carry(kind_.is_formula() ? 0 : Layout::kValues, kCarryLimit);
    additions_ = 0;
  }
  additions_ += additions;
}

void StateArray::scatter(const Elements& run, const int64_t* states, int64_t first, const int32_t* steps) {
  expect(run.count);
  if (run.type == DType::float64) return scatter_as<double>(*this, run, states, first, steps);
  if (run.type == DType::int64) return scatter_as<int64_t>(*this, run, states, first, steps);
  scatter_as<void>(*this, run, states, first, steps);
}

void StateArray::add_in_tile(std::span<const Plane> planes, int64_t from, int count, int64_t first,
                             int stride) {
  const auto is_best = [&](int word) {
    return !kind_.is_formula() && word >= Layout::kBests && word < Layout::kNans;
  };
  std::vector<int16_t> words;
  std::vector<const int64_t*> sources;
  words.reserve(planes.size());
  sources.reserve(planes.size());
  for (size_t k = 0; k < planes.size(); ++k) {
    // A score is needed wherever its place is.
    const bool is_score = is_best(planes[k].word) && (planes[k].word - Layout::kBests) % 2 == 0;
    const int64_t* telling = planes[k + (is_score ? 1 : 0)].values + from;
    if (std::all_of(telling, telling + count, std::logical_not{})) continue;
    words.push_back(static_cast<int16_t>(planes[k].word));
    sources.push_back(planes[k].values + from);
  }
  const StateTile::Words start = (*this)[first];
  StateTile& tile = start.tile;
  tile.hold(words);
  const std::ptrdiff_t apart = stride * std::ssize(tile.held());
  for (size_t k = 0; k < words.size(); ++k) {
    int64_t* to = tile.row(start.state) + tile.slot_of(words[k]);
    const int64_t* values = sources[k];
    if (!is_best(words[k])) {
      for (int entry = 0; entry < count; ++entry) to[entry * apart] += values[entry];
      continue;
    }
    const int64_t* places = sources[++k];
    for (int entry = 0; entry < count; ++entry) {
      if (places[entry] != 0) offer(to + (entry * apart), {values[entry], places[entry] - 1});
    }
  }
}

void StateArray::add(std::span<const Plane> planes, int64_t from, int64_t count, int64_t first,
                     int64_t stride, Locks& locks) {
  while (count > 0) {
    const int64_t room = stride > 0 ? kTileStates - 1 - (first % kTileStates) : first % kTileStates;
    const int64_t run = stride == 0 ? count : lesser(count, (room / std::abs(stride)) + 1);
    const std::scoped_lock lock(locks.of(first));
    add_in_tile(planes, from, static_cast<int>(run), first, run == 1 ? 0 : static_cast<int>(stride));
    from += run;
    count -= run;
    first += run * stride;
  }
}

void StateArray::add(int64_t state, Totals& totals) {
  const StateTile::Words words = (*this)[state];
  const auto add_word = [&](int word, int64_t value) {
    if (value != 0) words[word] += value;
  };
  const auto add_sum = [&](int first, auto& sum) {
    const DigitSpan span = sum.take_magnitude();
    for (int k = span.first; k < span.end; ++k) add_word(first + k, sum.digits[k] * (span.negative ? -1 : 1));
  };
  add_word(Layout::kCount, totals.count);
  add_word(Layout::kNans, totals.sums.nans);
  for (int k = 0; k < 2; ++k) add_word(Layout::kInfinities + k, totals.sums.infinities[k]);
  add_sum(Layout::kValues, totals.sums.values);
  if (kind_.has_squares()) add_sum(Layout::kSquares, totals.sums.squares);
  for (int search = 0; search < kSearchCount && kind_.has_extremes(); ++search) {
    if (const Best& best = totals.extremes.best[search]; best.found()) offer(words, search, best);
  }
}

// The tile holds all of the other's words.
void StateArray::merge_tile(size_t number, const StateTile& other, int64_t offset) {
  StateTile& tile = tiles_[number];
  const BestSlots bests(kind_, other);
  const int states = tile.states();
  const std::ptrdiff_t width = std::ssize(tile.held());
  const std::ptrdiff_t other_width = std::ssize(other.held());
  uint64_t sizes = 0;
  if (width == other_width && bests.first == bests.end) {
    int64_t* to = tile.row(0);
    const int64_t* from = other.row(0);
    for (std::ptrdiff_t k = 0; k < states * width; ++k) sizes |= size_bits(to[k] += from[k]);
  } else {
    for (int slot = 0; slot < other_width; ++slot) {
      int64_t* to = tile.row(0) + tile.slot_of(other.held()[slot]);
      const int64_t* from = other.row(0) + slot;
      for (int state = 0; !bests.has(slot) && state < states; ++state)
        sizes |= size_bits(to[state * width] += from[state * other_width]);
    }
    for (int state = 0; bests.end > bests.first && state < states; ++state)
      bests.offer(other, state, {tile, state}, offset);
  }
  if (sizes >= kCarryLimit) tile.carry(kind_.is_formula() ? 0 : Layout::kValues, kCarryLimit);
}

void StateArray::merge(const StateArray& other, int64_t offset) {
  // Memory may run out here, before any sum has changed.
  for (size_t number = 0; number < tiles_.size(); ++number) {
    if (other.tiles_[number].is_empty()) continue;
    prepare(number);
    tiles_[number].hold(other.tiles_[number].held());
  }
  for (size_t number = 0; number < tiles_.size(); ++number) {
    if (!other.tiles_[number].is_empty()) merge_tile(number, other.tiles_[number], offset);
  }
}

void StateArray::merge(const StateArray& other, std::span<const int64_t> targets, int64_t offset) {
  uint64_t sizes = 0;
  for (size_t number = 0; number < other.tiles_.size(); ++number) {
    const StateTile& tile = other.tiles_[number];
    const BestSlots bests(kind_, tile);
    for (int state = 0; !tile.is_empty() && state < tile.states(); ++state) {
      const StateTile::Words target = (*this)[targets[(number * kTileStates) + state]];
      for (int slot = 0; slot < std::ssize(tile.held()); ++slot) {
        if (const int64_t word = tile.row(state)[slot]; word != 0 && !bests.has(slot))
          sizes |= size_bits(target[tile.held()[slot]] += word);
      }
      bests.offer(tile, state, target, offset);
    }
  }
  if (sizes < kCarryLimit) return;
  additions_ = kMostAdditions;
  expect(1);
}

void StateArray::for_each_best(const std::function<void(int, Best&)>& change) {
  for (StateTile& tile : tiles_) {
    const BestSlots bests(kind_, tile);
    for (int slot = bests.first; slot < bests.end; slot += 2) {
      for (int state = 0; state < tile.states(); ++state) {
        int64_t* words = tile.row(state) + slot;
        if (words[1] == 0) continue;
        Best best{words[0], words[1] - 1};
        change((tile.held()[slot] - Layout::kBests) / 2, best);
        words[0] = best.score;
        words[1] = best.place + 1;
      }
    }
  }
}

void StateArray::move_places(const std::function<int64_t(int64_t)>& moved) {
  for_each_best([&](int /*search*/, Best& best) { best.place = moved(best.place); });
}

void StateArray::change_type(DType type, const std::function<uint64_t(uint64_t)>& converted) {
  for_each_best([&](int search, Best& best) {
    const int64_t flip = search == kLeast ? -1 : 0;
    if (search != kFirstNan)
      best.score = rank_of_bits(type, converted(bits_of_rank(kind_.type, best.score ^ flip))) ^ flip;
  });
  kind_.type = type;
}

void StateArray::promote(DType type) {
  if (type != kind_.type)
    change_type(type, [&](uint64_t bits) { return promoted_bits(kind_.type, bits, type); });
}

}  // namespace onefold::detail
