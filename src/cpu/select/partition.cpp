#include "cpu/select/partition.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "cpu/reduce/gather.hpp"
#include "cpu/select/radix.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kFew = 12;
constexpr int64_t kMostReserved = 4'000'000;  // keys; glibc keeps no block of 32 MiB

// Its sample takes 200 MB, and cannot be stopped. Counting digits takes the same memory at any length.
constexpr int64_t kLongestSampled = int64_t{1} << 36;

// An insertion sort with no branch on the keys.
void sort_few(const uint64_t* keys, int64_t count, uint64_t* sorted) {
  for (int64_t k = 0; k < count; ++k) {
    uint64_t greatest = keys[k];
    for (int64_t before = 0; before < k; ++before) {
      const uint64_t key = sorted[before];
      sorted[before] = lesser(key, greatest);
      greatest ^= key ^ sorted[before];  // the other one; GCC would branch on a second comparison
    }
    sorted[k] = greatest;
  }
}

// After a run of bad pivots, the true median bounds the time. `room` takes a copy, unless it holds the keys.
uint64_t pivot_of(const uint64_t* keys, int64_t count, int round, uint64_t* room) {
  if (round < 32) {
    const auto [low, high] = std::minmax(keys[count / 4], keys[count - 1 - (count / 4)]);
    return std::clamp(keys[count / 2], low, high);
  }
  if (keys != room) std::copy_n(keys, count, room);
  std::nth_element(room, room + (count / 2), room + count);
  return room[count / 2];
}

// The elements for each key of the sample. It balances the costs of that and of the keys that it lets
// through.
int64_t part_of(const Line& line) {
  return static_cast<int64_t>(2 * std::cbrt(static_cast<double>(line.length())));
}

// 3.5 standard deviations of the quantile's rank in a sample.
double reach_of(double q, double count) { return (3.5 * std::sqrt(count * q * (1 - q))) + 3; }

KeyRange range_around(double q, const std::vector<uint64_t>& sample, DType type) {
  const auto count = static_cast<double>(sample.size());
  const double reach = reach_of(q, count);
  std::vector<uint64_t> room(2 * sample.size());
  const auto key_at = [&](double rank, uint64_t beyond) {
    if (rank < 0 || rank >= count) return beyond;
    return bracket_in(sample, {static_cast<int64_t>(rank), 0}, room.data()).below;
  };
  return {key_at((q * count) - reach, 0), key_at((q * count) + reach, SortKeys<uint64_t>(type).ones())};
}

// What a pass finds for one quantile.
struct Sieve {
  KeyRange range;
  KeyCounts counts;
  std::vector<uint64_t> inside;

  void add(const Elements& run) {
    uint64_t found[kMostSifted + kSiftSlack];
    const int count = dispatch([&]<Isa kIsa>() { return sift<kIsa>(run, range, counts, found); });
    inside.insert(inside.end(), found, found + count);
  }

  void merge(const Sieve& other) {
    counts.elements += other.counts.elements;
    counts.nans += other.counts.nans;
    counts.below += other.counts.below;
    counts.up_to_low += other.counts.up_to_low;
    counts.up_to_high += other.counts.up_to_high;
    inside.insert(inside.end(), other.inside.begin(), other.inside.end());
  }

  // Empty if a rank lies outside the range.
  std::optional<Bracket> bracket(Position position) {
    const int64_t last = position.rank + (position.fraction == 0 ? 0 : 1);
    if (position.rank < counts.below || last >= counts.up_to_high) return std::nullopt;
    // Each end stands for all its repeats, so it is there twice, to be its own neighbour.
    const int64_t rank = std::clamp<int64_t>(position.rank - counts.up_to_low, -2, std::ssize(inside));
    inside.insert(inside.end(), {range.low, range.low, range.high, range.high});
    const size_t count = inside.size();
    inside.resize(2 * count);
    return bracket_in({inside.data(), count}, {rank + 2, position.fraction}, inside.data());
  }
};

}  // namespace

Bracket bracket_in(std::span<const uint64_t> all, Position position, uint64_t* room) {
  uint64_t* const less = room;
  uint64_t* const greater = less + all.size();
  const uint64_t* keys = all.data();
  int64_t count = std::ssize(all);
  int64_t rank = position.rank;
  uint64_t next = 0;  // the least key above those that are left
  for (int round = 0; count > kFew; ++round) {
    const uint64_t pivot = pivot_of(keys, count, round, less);
    const Split split =
        dispatch([&]<Isa kIsa>() { return split_keys<kIsa>(keys, count, pivot, less, greater); });
    const int64_t first_greater = count - split.greater;
    if (rank < split.less) {
      keys = less;
      count = split.less;
      next = pivot;
    } else if (rank >= first_greater) {
      keys = greater;
      count = split.greater;
      rank -= first_greater;
    } else {
      if (rank + 1 < first_greater || position.fraction == 0) return {pivot, pivot, position.fraction, true};
      if (split.greater > 0) next = *std::min_element(greater, greater + split.greater);
      return {pivot, next, position.fraction, true};
    }
  }
  sort_few(keys, count, less);
  return {less[rank], rank + 1 < count ? less[rank + 1] : next, position.fraction, true};
}

std::vector<uint64_t> sample_keys(const Lines& lines, const Line& line) {
  const int64_t part = part_of(line);
  std::vector<uint64_t> keys(line.length() / part);
  const SortKeys<uint64_t> order(lines.type);
  size_t count = 0;
  uint64_t random = 1;
  for (int64_t first = line.first; first + part <= line.end; first += part) {
    random = (random * 6364136223846793005) + 1442695040888963407;
    const Offsets at =
        lines.reduced.at(first + static_cast<int64_t>((random >> 32) * part >> 32), line.start);
    const uint64_t bits = load_bits(lines.type, lines.data, at.input);
    keys[count] = order.key(bits);
    count += lines.admits(at) && !order.is_nan(bits) ? 1 : 0;
  }
  keys.resize(count);
  return keys;
}

std::vector<Bracket> brackets_by_sample(const Lines& lines, const Line& line, const QuantileOutputs& outputs,
                                        int threads) {
  // Each quantile costs its share of the pass, and the digits of a narrow type take few passes.
  const int64_t q_count = outputs.q_count;
  if (size_of(lines.type) < 4 || q_count > (size_of(lines.type) == 4 ? 2 : 6)) return {};
  if (line.length() > kLongestSampled) return {};
  const std::vector<uint64_t> sample = sample_keys(lines, line);
  std::vector<Sieve> sieves(workers_for(line, threads) * q_count);  // each worker's in turn
  for (int64_t k = 0; k < std::ssize(sieves); ++k)
    sieves[k].range =
        k < q_count ? range_around(outputs.q[k], sample, lines.type) : sieves[k % q_count].range;
  // In one block, with room for bracket(). The pages of a list that grows by steps go back to the system
  // after each call, and getting them again takes twice as long as the pass.
  for (int64_t k = 0; k < q_count; ++k) {
    const auto reach = static_cast<int64_t>(reach_of(outputs.q[k], static_cast<double>(sample.size())));
    sieves[k].inside.reserve(std::min<int64_t>(6 * reach * part_of(line), kMostReserved));
  }
  scan_line(lines, line, threads, [&](int worker, Gatherer& /*gatherer*/, const Run& run) {
    for (int64_t first = 0; first < run.elements.count; first += kMostSifted) {
      const Elements part{static_cast<const char*>(run.elements.data) + (first * size_of(lines.type)),
                          std::min<int64_t>(kMostSifted, run.elements.count - first), lines.type};
      for (int64_t k = 0; k < q_count; ++k) sieves[(worker * q_count) + k].add(part);
    }
  });
  for (int64_t k = q_count; k < std::ssize(sieves); ++k) sieves[k % q_count].merge(sieves[k]);
  std::vector<Bracket> brackets(q_count);
  for (int64_t k = 0; k < q_count; ++k) {
    const KeyCounts& counts = sieves[k].counts;
    if (counts.nans == counts.elements || (counts.nans > 0 && !outputs.skip_nan)) continue;
    const auto found =
        sieves[k].bracket(position_of(outputs.method, outputs.q[k], counts.elements - counts.nans));
    if (!found) return {};
    brackets[k] = *found;
  }
  return brackets;
}

}  // namespace onefold::cpu
