#include "cpu/reduce/cells.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskCells = 1 << 16;
constexpr int64_t kStripCells = 64;

void for_each_task(int64_t cells, int threads, const std::function<void(int64_t, int64_t)>& use) {
  parallel_for(divide_up(cells, kTaskCells), thread_count(threads), [&](int /*worker*/, int64_t task) {
    use(task * kTaskCells, std::min((task + 1) * kTaskCells, cells));
  });
}

// A few outliers put planes in use that are 0 nearly everywhere.
UsedPlanes used_in_strip(const CellTable& table, UsedPlanes used, int64_t first, int64_t end) {
  const auto is_zero = [&](int word) {
    int64_t any = 0;
    for (const int64_t each : std::span(table.at(word, first), end - first)) any |= each;
    return any == 0;
  };
  while (used.end - used.first > 2 && is_zero(used.first)) ++used.first;
  while (used.end - used.first > 2 && is_zero(used.end - 1)) --used.end;
  used.has_marks = used.has_marks && !is_zero(table.count);
  return used;
}

// Cells of one or two words are the sum of two doubles, which one addition rounds. False if any is in doubt.
template <int kRadix, bool kHasTwo, class Rounded>
bool try_round_pairs(const int64_t* lower, const int64_t* upper, int64_t count, double unit,
                     Rounded* values) {
  const double upper_unit = unit * static_cast<double>(int64_t{1} << kRadix);
  uint64_t doubt = 0;
  for (int64_t k = 0; k < count; ++k) {
    const uint64_t whole = static_cast<uint64_t>(lower[k] >> kRadix) + (kHasTwo ? upper[k] : 0);
    if constexpr (kHasTwo) doubt |= (whole + (uint64_t{1} << 53)) >> 54;
    const double high = static_cast<double>(static_cast<int64_t>(whole)) * upper_unit;
    const double low = static_cast<double>(lower[k] & ((int64_t{1} << kRadix) - 1)) * unit;
    const double sum = high + low;
    values[k] = static_cast<Rounded>(sum);
    // A second rounding is wrong only if the first ended midway between two floats.
    if constexpr (sizeof(Rounded) == 4)
      doubt |= uint64_t{sum - high != low} & uint64_t{bit_cast<uint64_t>(sum) << 35 == uint64_t{1} << 63};
  }
  return doubt == 0;
}

template <class T, class Rounded>
bool try_round_strip(const CellTable& table, UsedPlanes used, int64_t first, int64_t end, Rounded* values) {
  constexpr int kRadix = WordScale<T>::kRadix;
  const int exponent = table.lowest + (kRadix * used.first);
  const int words = used.end - used.first;
  // So that a value is 0 or normal, and no double overflows.
  const bool is_in_range = exponent > -FloatLayout<Rounded>::kBias && exponent < 1023 - kRadix - 54;
  if (used.has_marks || words < 1 || words > 2 || !is_in_range) return false;
  const auto unit = bit_cast<double>(int64_t{1023 + exponent} << 52);
  const int64_t* lower = table.at(used.first, first);
  return (words == 2 ? try_round_pairs<kRadix, true, Rounded>
                     : try_round_pairs<kRadix, false, Rounded>)(lower, lower + table.cells, end - first, unit,
                                                                values + first);
}

template <class T>
void round_strip(const CellTable& table, UsedPlanes used, int64_t first, int64_t end,
                 const Outputs& outputs) {
  void* values = outputs.targets.of[kSum];
  if (!outputs.query.integer_sum &&
      (outputs.query.rounded_type == DType::float32
           ? try_round_strip<T>(table, used, first, end, static_cast<float*>(values))
           : try_round_strip<T>(table, used, first, end, static_cast<double*>(values)))) {
    return;
  }
  for (int64_t cell = first; cell < end; ++cell) put_cell<T>(table, used, cell, outputs);
}

}  // namespace

std::shared_ptr<void> allocate_cells(double bytes) {
  require_host_memory(bytes, "Accumulators: the table");
  const auto size = static_cast<size_t>(bytes);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw OutOfMemory(join("Accumulators: cannot allocate ", size_text(bytes)));
  // Scattered additions would miss the TLB each time. The advice may be declined.
  if (size >= 32 << 20) madvise(memory, size, MADV_HUGEPAGE);
  return {memory, [size](void* used) { munmap(used, size); }};
}

void clear_cells(const CellTable& table, int threads) {
  for_each_task(table.cells, threads, [&](int64_t first, int64_t end) {
    for (int word = 0; word <= table.count; ++word) {
      if (table.notes->used[word] != 0) std::fill(table.at(word, first), table.at(word, end), 0);
    }
  });
  *table.notes = {};
}

void round_cells(const CellTable& table, DType type, const Outputs& outputs, int threads) {
  if (table.notes->bad_index != 0) outputs.faults->cell.report(0);
  const UsedPlanes used = table.used_planes(*table.notes);
  const auto round = type == DType::float32 ? round_strip<float> : round_strip<double>;
  for_each_task(table.cells, threads, [&](int64_t first, int64_t last) {
    for (; first < last; first += kStripCells) {
      const int64_t end = std::min(first + kStripCells, last);
      round(table, used_in_strip(table, used, first, end), first, end, outputs);
    }
  });
}

}  // namespace onefold::cpu
