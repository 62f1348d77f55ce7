#include "base/ranks.hpp"

#include <algorithm>
#include <cstring>

namespace onefold::detail {
namespace {

void merge_sums(const Ranks& ranks, std::span<Totals> all) {
  constexpr size_t kWords = 1 + (sizeof(Sums) / sizeof(int64_t));
  std::vector<int64_t> words(all.size() * kWords);
  for (size_t k = 0; k < all.size(); ++k) {
    // Carried digits are below 2^32, so those of 2^31 ranks add up in a word.
    all[k].sums.values.carry();
    all[k].sums.squares.carry();
    words[k * kWords] = all[k].count;
    std::memcpy(&words[(k * kWords) + 1], &all[k].sums, sizeof(Sums));
  }
  ranks.combine(Ranks::Combine::add, words);
  for (size_t k = 0; k < all.size(); ++k) {
    all[k].count = words[k * kWords];
    std::memcpy(&all[k].sums, &words[(k * kWords) + 1], sizeof(Sums));
    all[k].sums.values.carry();
    all[k].sums.squares.carry();
  }
}

// The highest score first, and then the least place that has it.
void merge_extremes(const Ranks& ranks, std::span<Totals> all) {
  const auto best = [&](size_t k) -> Best& { return all[k / kSearchCount].extremes.best[k % kSearchCount]; };
  std::vector<int64_t> scores(all.size() * kSearchCount);
  std::vector<int64_t> places(scores.size());
  for (size_t k = 0; k < scores.size(); ++k) scores[k] = best(k).score;
  ranks.combine(Ranks::Combine::highest, scores);
  for (size_t k = 0; k < scores.size(); ++k)
    places[k] = -(best(k).score == scores[k] ? best(k).place : Best::kNowhere);
  ranks.combine(Ranks::Combine::highest, places);
  for (size_t k = 0; k < scores.size(); ++k) best(k) = {scores[k], -places[k]};
}

}  // namespace

const Ranks& Ranks::alone() {
  static const Ranks one;
  return one;
}

Stretch Ranks::share(int64_t total, int64_t turn) const {
  const auto start = [&](int of) { return static_cast<int64_t>(int128{total} * of / count); };
  const auto part = static_cast<int>((rank + turn) % count);
  return {start(part), start(part + 1)};
}

int64_t Ranks::highest(int64_t value) const {
  combine(Combine::highest, {&value, 1});
  return value;
}

bool Ranks::all_have(int64_t value) const {
  int64_t ends[] = {value, ~value};
  combine(Combine::highest, ends);
  return ends[0] == ~ends[1];
}

void Ranks::merge(std::span<Totals> totals) const {
  constexpr size_t kBatch = 4096;
  for (size_t first = 0; first < totals.size() && count > 1; first += kBatch) {
    const std::span<Totals> batch = totals.subspan(first, std::min(kBatch, totals.size() - first));
    merge_sums(*this, batch);
    merge_extremes(*this, batch);
  }
}

}  // namespace onefold::detail
