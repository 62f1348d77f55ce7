#include "reduce/tiling.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace onefold::detail {
namespace {

constexpr int kLanes = 32;
constexpr int kSectorBytes = 32;

// A second launch takes about as long as so many batches, one after another.
constexpr int kLaunchRounds = 6;

// Up to here a second launch costs more than a narrow read of each row.
constexpr int64_t kSmallBytes = 32 << 20;

// With fewer, the elements at a line's ends would take most of its time.
constexpr int kLeastPeeledVectors = 64;

// Blocks in several waves keep the GPU full to the end. It pays if each still has so many rounds.
constexpr int kWaves = 2;
constexpr int kRoundsInWave = 32;

int power_below(int64_t value) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, 1 << 20)));
}

// How many lines lie side by side in memory, between one step of theirs and the next. A few elements in a row
// count as one step, since the cache keeps their sectors.
int64_t neighbours_of(const Lines& lines) {
  const int64_t apart = lines.kept.loops[0].stride.input;
  const bool are_close = apart * size_of(lines.type) <= 2 * kSectorBytes;
  int64_t step = std::abs(lines.stride());
  for (int loop = 1; loop < lines.reduced.depth && are_close && step < apart; ++loop)
    step = std::abs(lines.reduced.loops[loop].stride.input);
  int64_t neighbours = 1;
  for (int loop = 0; loop < lines.kept.depth; ++loop) {
    const auto& [length, stride] = lines.kept.loops[loop];
    if (stride.input != 0 && stride.input < step) neighbours *= length;
  }
  return neighbours;
}

// The team, of at most `most` threads, that keeps the GPU full. Where each thread still has plenty to do, it
// makes several waves of blocks, so that the last matters little.
int team_to_fill(int team, int most, int64_t lines, int64_t batches, const TileCosts& costs) {
  const int64_t resident = int64_t{costs.resident_blocks} * kTileThreads;
  const auto is_too_few = [&] {
    // Merging a larger team costs more than a second or third batch.
    if (lines * team * (batches < 8 * team ? 4 : 2) <= resident) return team < batches;
    return lines * team < 8 * resident && lines * most >= 2 * resident &&
           batches >= int64_t{16} * costs.merge_batches * team;
  };
  while (2 * team <= most && is_too_few()) team *= 2;
  return team;
}

// For lines with few neighbours, or none: a warp reads several steps of each.
Tiling narrow_tiles(const Lines& lines, int width, int64_t batches, const TileCosts& costs) {
  // So wide that the loads are not the bound, and then a few merges' worth of batches for each thread.
  const int in_warp = std::max(kLanes / width, 1);
  const int load_bytes = costs.step_elements * size_of(lines.type);
  int least = std::min(power_below((2 * batches) - 1), costs.merge_batches > 1 ? 2 : 8);
  // A thread's start and merge cost more than a batch, so it takes two unless that scatters the loads.
  if (load_bytes < 4) least = std::min(power_below(batches / 2), 4);
  if (load_bytes > 4) least = std::min(least, std::max(power_below(batches / 2), 2));
  const int wanted = std::max(least, power_below(batches / (int64_t{4} * costs.merge_batches)));
  const int most = kTileThreads / width;
  const int team = team_to_fill(std::min(wanted, power_below(in_warp)), most, lines.count, batches, costs);
  // A team of any size will do, so the threads that a width leaves over join in.
  return Tiling::of(lines.count, width, team == 1 ? 1 : most / (most / team));
}

// For lines with many neighbours: a warp reads one step of 32 of them.
Tiling wide_tiles(const Lines& lines, int64_t batches, const TileCosts& costs) {
  const int size = size_of(lines.type);
  const bool is_small = lines.count * lines.length <= kSmallBytes / size;
  const int least_width = is_small ? std::min(kSectorBytes / size, 8) : kLanes;
  const int team = team_to_fill(1, kTileThreads / least_width, lines.count, batches, costs);
  return Tiling::of(lines.count, kTileThreads / team, team);
}

// Whether each of the array's innermost loops starts at a multiple of `width` elements, and has no gaps.
bool is_aligned(const Lines& lines, Role role, int width) {
  const int size = size_of(lines.type_of(role));
  auto places = static_cast<int64_t>(reinterpret_cast<uintptr_t>(lines.data_of(role)) / size) +
                offset_of(role, lines.origin);
  for (int loop = 0; loop < lines.kept.depth; ++loop)
    places |= offset_of(role, lines.kept.loops[loop].stride);
  for (int loop = 1; loop < lines.reduced.depth; ++loop)
    places |= offset_of(role, lines.reduced.loops[loop].stride);
  return offset_of(role, lines.reduced.loops[0].stride) == 1 && places % width == 0;
}

}  // namespace

Vectors vectors_of(const Lines& lines) {
  const int width = 16 / size_of(lines.type);
  const LoopNest::Loop& inner = lines.reduced.loops[0];
  const bool second_fits =
      lines.second == nullptr || (lines.second_type == lines.type &&
                                  (inner.stride.second == 0 || is_aligned(lines, Role::second, width)));
  if (inner.length % width == 0 && is_aligned(lines, Role::input, width) && second_fits &&
      (lines.mask == nullptr || is_aligned(lines, Role::mask, width))) {
    return Vectors::aligned;
  }
  const bool is_stretch = lines.is_regular() && lines.stride() == 1 && lines.second == nullptr;
  return is_stretch && lines.length >= kLeastPeeledVectors * width ? Vectors::peeled : Vectors::none;
}

Divisor::Divisor(int64_t value) : shift_(31 + std::bit_width(static_cast<uint64_t>(value - 1))) {
  multiplier_ = static_cast<uint32_t>(divide_up<uint64_t>(uint64_t{1} << shift_, value));
}

bool Walk::takes(const LoopNest& nest) {
  int64_t steps = 1;
  for (int loop = 0; loop < nest.depth; ++loop) steps *= nest.loops[loop].length;
  return nest.depth == 1 || (nest.depth <= kMostLevels && steps <= INT32_MAX);
}

Walk Walk::of(const LoopNest& nest, int width) {
  Walk walk{nest.depth, {{Divisor(1), Offsets{}.moved(width, nest.loops[0].stride)}}};
  int64_t elements = 1;
  for (int loop = 1; loop < nest.depth; ++loop) {
    const LoopNest::Loop& inner = nest.loops[loop - 1];
    elements *= inner.length;
    walk.levels[loop] = {Divisor(elements / width),
                         nest.loops[loop].stride.moved(-inner.length, inner.stride)};
  }
  return walk;
}

Tiling Tiling::of(int64_t lines, int width, int team) {
  const int side = width * (kTileThreads / (width * team));
  return {.width = width,
          .team = team,
          .side = side,
          .shuffled = std::has_single_bit(static_cast<unsigned>(width * team)) ? kLanes : 0,
          .by_width = Divisor(width),
          .by_team = Divisor(team),
          .by_tiles = Divisor(1),
          .tiles = divide_up<int64_t>(lines, side)};
}

Tiling plan_tiles(const Lines& lines, const TileCosts& costs) {
  const int64_t steps = lines.length / costs.step_elements;
  const int64_t batches = std::max<int64_t>(divide_up<int64_t>(steps, costs.batch_steps), 1);
  const int64_t neighbours = neighbours_of(lines);
  const bool is_narrow = neighbours < kLanes || lines.count <= 2 * kLanes;
  Tiling tiling = is_narrow ? narrow_tiles(lines, static_cast<int>(neighbours), batches, costs)
                            : wide_tiles(lines, batches, costs);
  if (tiling.tiles > 1 << 30) tiling = Tiling::of(lines.count, 1, 1);  // for the grid's sake

  const int64_t rounds = divide_up<int64_t>(batches, tiling.team);
  const int64_t tiles = std::max<int64_t>(tiling.tiles, 1);
  const int64_t in_one_wave = std::min(costs.resident_blocks / tiles, rounds / 2);
  const int64_t in_several = std::min(kWaves * costs.resident_blocks / tiles, rounds / kRoundsInWave);
  const bool has_several = in_several * tiles >= 5 * costs.resident_blocks / 3;
  const int64_t to_fill = rounds > kLaunchRounds ? (has_several ? in_several : in_one_wave) : 1;
  const int64_t pieces = std::max(to_fill, (lines.length >> 29) + 1);
  const int64_t piece_rounds = divide_up(rounds, pieces);
  tiling.piece_steps = piece_rounds * tiling.team * costs.batch_steps;
  tiling.pieces = static_cast<int>(divide_up(rounds, piece_rounds));
  if (tiling.pieces > 1) tiling.by_tiles = Divisor(tiling.tiles);
  return tiling;
}

}  // namespace onefold::detail
