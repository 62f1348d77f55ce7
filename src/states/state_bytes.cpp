// The stored form of a StateArray; docs/formats.md has the layout.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "onefold/error.hpp"
#include "states/state_array.hpp"

namespace onefold::detail {
namespace {

using Layout = TotalsLayout;

void require(bool consistent) {
  if (!consistent) throw FileError("the state is damaged: its fields contradict each other");
}

// The fewest that hold the word at `slot` of each state as a signed number; 0 if it is 0 in all.
int bytes_for(const StateTile& tile, int slot) {
  uint64_t sizes = 0;
  bool is_used = false;
  for (int state = 0; state < tile.states(); ++state) {
    const int64_t word = tile.row(state)[slot];
    sizes |= static_cast<uint64_t>(word ^ (word >> 63));
    is_used |= word != 0;
  }
  return is_used ? static_cast<int>(std::bit_width(sizes) / 8) + 1 : 0;
}

void write_tile(const StateTile& tile, ByteWriter& out) {
  std::vector<int> sizes(tile.held().size());
  for (int slot = 0; slot < std::ssize(sizes); ++slot) sizes[slot] = bytes_for(tile, slot);
  out.put(static_cast<uint16_t>(std::ssize(sizes) - std::ranges::count(sizes, 0)));
  for (size_t slot = 0; slot < sizes.size(); ++slot) {
    if (sizes[slot] == 0) continue;
    out.put(tile.held()[slot]);
    out.put(static_cast<uint8_t>(sizes[slot]));
  }
  for (int state = 0; state < tile.states(); ++state) {
    for (size_t slot = 0; slot < sizes.size(); ++slot) {
      for (int k = 0; k < sizes[slot]; ++k) out.put(static_cast<uint8_t>(tile.row(state)[slot] >> (8 * k)));
    }
  }
}

struct StoredWord {
  int16_t word;
  int size;
};

std::vector<StoredWord> take_words(ByteReader& in, int words) {
  require(in.rest.size() >= 2);
  const size_t count = in.take<uint16_t>();
  require(in.rest.size() >= 3 * count);
  std::vector<StoredWord> stored;
  while (stored.size() < count) {
    const StoredWord next{in.take<int16_t>(), in.take<uint8_t>()};
    require(next.word > (stored.empty() ? -1 : stored.back().word) && next.word < words && next.size >= 1 &&
            next.size <= 8);
    stored.push_back(next);
  }
  return stored;
}

int64_t take_signed(ByteReader& in, int size) {
  uint64_t bits = 0;
  for (int k = 0; k < size; ++k) bits = (bits >> 8) | (uint64_t{in.take<uint8_t>()} << 56);
  return static_cast<int64_t>(bits) >> (64 - (8 * size));
}

// A digit past those of kMostElements of the largest float64 could overrun its sum when it is merged or
// squared.
bool may_be_digit(StoredWord stored) {
  const bool is_square = stored.word >= Layout::kSquares;
  const int exponent = is_square ? SquareSum::kLowestExponent + (32 * (stored.word - Layout::kSquares))
                                 : ValueSum::kLowestExponent + (32 * (stored.word - Layout::kValues));
  return stored.size <= 4 && exponent < (is_square ? 2048 : 1024) + 64;
}

// A sum of `count` integers is whole, and at most 2^64 times that.
bool may_be_of_integers(int word, int64_t digit, int64_t count) {
  const int exponent = ValueSum::kLowestExponent + (32 * (word - Layout::kValues));
  if (word < Layout::kValues || word >= Layout::kSquares || (exponent >= 0 && exponent < 96)) return true;
  return std::abs(digit) <= (exponent == 96 ? (count >> 32) + 1 : 0);
}

}  // namespace

void StateArray::write(ByteWriter& out) const {
  for (StateTile tile : tiles_) {
    // Each sum has just one form in digits of [-2^31, 2^31).
    kind_.is_formula() ? tile.carry(0, kCarryLimit) : tile.carry(Layout::kValues, int64_t{1} << 31);
    write_tile(tile, out);
  }
}

StateArray StateArray::read(ByteReader& in, const StateKind& kind, int64_t size, int64_t length,
                            int64_t end) {
  require(size >= 0 && size / StateTile::kMostStates <= std::ssize(in.rest) / 2);
  require(length >= 0 && length < kMostElements && end >= 0);
  StateArray array(kind, size);
  for (size_t number = 0; number < array.tiles_.size(); ++number) {
    const std::vector<StoredWord> stored = take_words(in, array.words_);
    if (stored.empty()) continue;
    std::vector<int16_t> words;
    size_t state_bytes = 0;
    for (const StoredWord& each : stored) {
      state_bytes += each.size;
      const bool is_best = !kind.is_formula() && each.word >= Layout::kBests && each.word < Layout::kNans;
      require(kind.is_formula() || each.word < Layout::kValues || may_be_digit(each));
      // A score is held with its place, even if one of them is 0 in every state.
      const int first = each.word - (is_best ? (each.word - Layout::kBests) % 2 : 0);
      for (int word = first; word <= first + (is_best ? 1 : 0); ++word) {
        if (words.empty() || words.back() < word) words.push_back(static_cast<int16_t>(word));
      }
    }
    require(in.rest.size() >= state_bytes * array.states_in(number));
    array.prepare(number);
    StateTile& tile = array.tiles_[number];
    tile.hold(words);
    for (int state = 0; state < tile.states(); ++state) {
      for (const StoredWord& each : stored)
        tile.row(state)[tile.slot_of(each.word)] = take_signed(in, each.size);
    }
  }
  if (!kind.is_formula()) array.check(length, end);
  return array;
}

void StateArray::check(int64_t length, int64_t end) const {
  for (const StateTile& tile : tiles_) {
    for (int state = 0; state < tile.states(); ++state) {
      const auto word = [&](int k) { return tile.slot_of(k) < 0 ? 0 : tile.row(state)[tile.slot_of(k)]; };
      const int64_t count = word(Layout::kCount);
      require(count >= 0 && count <= length);
      for (const int held : tile.held())
        require(is_float(kind_.type) || may_be_of_integers(held, word(held), count));
      int64_t rest = is_float(kind_.type) ? count : 0;
      for (int k = Layout::kNans; k < Layout::kValues; rest -= word(k++))
        require(word(k) >= 0 && word(k) <= rest);
      for (int search = 0; search < kSearchCount; ++search) {
        const int64_t place = word(Layout::kBests + (2 * search) + 1);
        const bool is_present = search == kFirstNan ? word(Layout::kNans) > 0 : count > word(Layout::kNans);
        require(is_present && kind_.has_extremes() ? place > 0 && place <= end : place == 0);
      }
    }
  }
}

}  // namespace onefold::detail
