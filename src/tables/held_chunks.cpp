#include "tables/held_chunks.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace onefold::io {

void scan_chunks(const Tables& tables, const std::function<void(int, const std::vector<HeldRun>&)>& use) {
  // A worker gets one chunk's runs after another, in the file's order of columns.
  struct Chunk {
    std::int64_t first_row = -1;
    std::vector<HeldRun> runs;
  };
  std::vector<Chunk> chunks(tables.workers());
  const auto hand_over = [&](int worker) {
    std::vector<HeldRun>& runs = chunks[worker].runs;
    if (!runs.empty()) use(worker, runs);
    for (HeldRun& run : runs) run.bits.clear();
  };
  tables.scan([&](int worker, const text::ColumnRun& run, std::int64_t first_row) {
    Chunk& chunk = chunks[worker];
    if (first_row != chunk.first_row) hand_over(worker);
    chunk.first_row = first_row;
    chunk.runs.resize(tables.count());
    HeldRun& held = chunk.runs[run.slot];
    const void* numbers = is_float(tables.type_of(run.slot)) ? run.reals.data : run.integers.data;
    held.bits.resize(run.reals.count);
    std::copy_n(static_cast<const char*>(numbers), 8 * held.bits.size(),
                reinterpret_cast<char*>(held.bits.data()));
    held.rows.assign(run.rows, run.rows == nullptr ? nullptr : run.rows + run.reals.count);
  });
  cpu::parallel_for(tables.workers(), tables.workers(),
                    [&](int /*thread*/, std::int64_t worker) { hand_over(static_cast<int>(worker)); });
}

}  // namespace onefold::io
