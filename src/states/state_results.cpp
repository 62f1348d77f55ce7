// From a StateArray's words to results, by the finishes that every reduction has.
#include <algorithm>
#include <memory>

#include "base/threads.hpp"
#include "states/state_array.hpp"

namespace onefold::detail {
namespace {

using Layout = TotalsLayout;

// Writes a state's words to their places among all that it could have.
void spread(const StateTile& tile, int state, int64_t* words) {
  for (int slot = 0; slot < std::ssize(tile.held()); ++slot) words[tile.held()[slot]] = tile.row(state)[slot];
}

Extremes extremes_in(const int64_t* words) {
  Extremes extremes = Extremes::none();
  for (int search = 0; search < kSearchCount; ++search) {
    const int64_t* best = words + Layout::kBests + (std::ptrdiff_t{2} * search);
    if (best[1] != 0) extremes.best[search] = {best[0], best[1] - 1};
  }
  return extremes;
}

Totals totals_in(const int64_t* words) {
  Totals totals{words[Layout::kCount],
                {words[Layout::kNans], {words[Layout::kInfinities], words[Layout::kInfinities + 1]}, {}, {}},
                extremes_in(words)};
  std::copy_n(words + Layout::kValues, ValueSum::kDigitCount, totals.sums.values.digits);
  std::copy_n(words + Layout::kSquares, SquareSum::kDigitCount, totals.sums.squares.digits);
  return totals;
}

// The digits that a tile holds of the Sum that starts at word kFirst.
template <class Sum, int kFirst>
struct HeldDigits {
  int first = 0;
  int count = 0;

  explicit HeldDigits(const StateTile& tile) {
    const auto low = std::ranges::lower_bound(tile.held(), kFirst);
    const auto high = std::ranges::lower_bound(tile.held(), kFirst + Sum::kDigitCount);
    if (low == high) return;
    first = *low;
    count = high[-1] + 1 - first;
  }

  Estimate estimate(const int64_t* words) const {
    return estimate_of_digits(words + first, count, Sum::kLowestExponent + (32 * (first - kFirst)));
  }
};

void put_tile(const Layout& /*layout*/, const StateTile& tile, int states, const Outputs& out, int64_t at) {
  const HeldDigits<ValueSum, Layout::kValues> held_values(tile);
  const HeldDigits<SquareSum, Layout::kSquares> held_squares(tile);
  int64_t words[Layout::kWords] = {};
  for (int state = 0; state < states; ++state, ++at) {
    spread(tile, state, words);
    if (out.query.pass() != Pass::sum) put_extremes(out, at, extremes_in(words));
    if (!out.query.wants_any(kOfSum | kOfSquares)) continue;
    const Tally tally{
        words[Layout::kCount], words[Layout::kNans],
        (words[Layout::kInfinities] != 0 ? 1 : 0) | (words[Layout::kInfinities + 1] != 0 ? 2 : 0)};
    const Estimate values = held_values.estimate(words);
    const Estimate squares = held_squares.estimate(words);
    if (put_moments<true>(out, at, tally, values, squares, {values, squares})) continue;
    Totals totals = totals_in(words);
    put_totals(out, at, totals);
  }
}

template <class Terms>
void put_tile(const TermLayout<Terms>& layout, const StateTile& tile, int states, const Outputs& out,
              int64_t at) {
  std::vector<int64_t> words(layout.words());
  const auto room = std::make_unique<typename TermLayout<Terms>::Room>();
  for (int state = 0; state < states; ++state, ++at) {
    spread(tile, state, words.data());
    if (!layout.put(words.data(), out, at)) layout.put_exactly(words.data(), out, at, *room);
  }
}

}  // namespace

Totals StateArray::totals(int64_t state) const {
  int64_t words[Layout::kWords] = {};
  spread(tiles_[state / StateTile::kMostStates], static_cast<int>(state % StateTile::kMostStates), words);
  return totals_in(words);
}

void StateArray::put_results(const Outputs& outputs, int threads) const {
  constexpr int64_t kTaskTiles = 16;
  const int64_t tiles = std::ssize(tiles_);
  cpu::parallel_for(divide_up(tiles, kTaskTiles), threads, [&](int /*worker*/, int64_t task) {
    kind_.visit_layout([&](const auto& layout) {
      for (int64_t tile = task * kTaskTiles; tile < lesser((task + 1) * kTaskTiles, tiles); ++tile)
        put_tile(layout, tiles_[tile], states_in(tile), outputs, tile * StateTile::kMostStates);
    });
  });
}

}  // namespace onefold::detail
