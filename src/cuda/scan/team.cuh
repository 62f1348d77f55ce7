// The Team of a scan on a GPU: a run for each thread of a warp. Tiles pass through shared memory, so that the
// warp reads and writes neighbouring elements together, whichever way its runs lie.
#pragma once

#include <cuda_pipeline.h>

#include "cuda/reduce/axes/chunk.cuh"
#include "cuda/reduce/batch.cuh"
#include "scan/tile.hpp"

namespace onefold::cuda {

inline constexpr int kScanWarps = 2;
inline constexpr int kAtOnce = 8;  // loads or stores of a thread

struct GpuScanJob : ScanJob {
  int log_size;      // of an element of the input
  bool transposes;   // a warp's neighbouring elements are of one run
  char* remainders;  // one for each thread, unless they are in shared memory
  char* rooms;       // one for each warp
};

// The steps of a run's tile that lie inside its line.
struct alignas(16) Row {
  char* start;  // of step 0
  int first;
  int count;

  __device__ bool has(int k) const { return static_cast<unsigned>(k - first) < static_cast<unsigned>(count); }
};

// A row for each run. With an odd pitch, neither a row nor a column meets a bank twice.
template <class Cell>
using Cells = Cell[kWarp][kWarp + 1];

// Some of a thread's share of a tile, whose loads overlap.
template <class Cell, int kCount = kAtOnce>
struct Moves {
  Several<Cell*, kCount> cells;
  Several<const char*, kCount> elements;
  unsigned present = 0;

  __device__ bool has(int turn) const { return ((present >> turn) & 1) != 0; }
};

// Calls `use(moves)` for all of the share. `stride` is in bytes. With kWhole, every row has all its steps.
template <bool kWhole, int kCount = kAtOnce, class Cell, class Use>
__device__ __forceinline__ void for_moves(bool transposes, const Row* rows, Cells<Cell>& tile, int steps,
                                          int64_t stride, Use use) {
  const auto use_all = [&](int count, auto place_of) {
#pragma unroll 1
    for (int done = 0; done < count; done += kCount) {
      Moves<Cell, kCount> moves;
#pragma unroll
      for (int turn = 0; turn < kCount; ++turn) {
        const auto [row, lane, k] = place_of(done + turn);
        moves.cells[turn] = &tile[lane][k];
        moves.elements[turn] = row.start + (k * stride);
        moves.present |= kWhole || row.has(k) ? 1U << turn : 0;
      }
      use(moves);
    }
  };
  struct Place {
    Row row;
    int lane;
    int k;
  };
  if (transposes) return use_all(kWarp, [&](int lane) { return Place{rows[lane], lane, lane_id()}; });
  const Row own = rows[lane_id()];
  use_all(steps, [&](int k) { return Place{own, lane_id(), k}; });
}

// For evenly spaced elements that are narrower than a cell, or of another type. They pass through registers
// of type Bits.
template <class Bits, class Cell>
__device__ __noinline__ void convert_tile(const GpuScanJob& job, const Row* rows, Cells<Cell>& tile,
                                          int steps) {
  constexpr int kLoads = 64 / sizeof(Bits);
  __builtin_assume(__isShared(rows));
  __builtin_assume(__isShared(&tile));
  const ScanKind kind = job.kind;
  const DType type = job.lines.type;
  const int log_size = job.log_size;
  const uint32_t most = type == DType::boolean ? 1 : UINT32_MAX;
  const uint32_t sign = is_signed_integer(type) && log_size < 3 ? 1U << ((8 << log_size) - 1) : 0;
  const auto convert = [&](const Moves<Cell, kLoads>& moves) {
    Bits loaded[kLoads];
    load_sized<sizeof(Bits) == 8 ? 8 : 1>(log_size, loaded, moves.elements, moves.present);
    // With constants for its arguments, cell_of() has no branches and the conversions overlap.
    const auto put_as = [&](DType known, ScanKind known_kind = ScanKind::sums) ONEFOLD_ALWAYS {
#pragma unroll
      for (int turn = 0; turn < kLoads; ++turn) {
        uint64_t bits = loaded[turn];
        if (sizeof(Bits) == 4 && known == DType::int64)
          bits = uint64_t{lesser<uint32_t>(bits, most) ^ sign} - sign;
        *moves.cells[turn] = static_cast<Cell>(cell_of(known_kind, known, bits));
      }
    };
    if (sizeof(Bits) == 8)
      return type == DType::int64 ? put_as(DType::int64, kind) : put_as(DType::uint64, kind);
    if (type == DType::bfloat16) return put_as(DType::bfloat16);
    if (type == DType::float16 || sizeof(Cell) == 4) return put_as(DType::float16);
    if (type == DType::float32) return put_as(DType::float32);
    kind == ScanKind::integer_sums ? put_as(DType::int64, ScanKind::integer_sums) : put_as(DType::int64);
  };
  for_moves<false, kLoads>(job.transposes, rows, tile, steps, job.lines.stride() << log_size, convert);
  __syncwarp();
}

// For a line that is masked, or not evenly spaced. Returns which steps are absent.
template <class Cell>
__device__ __noinline__ uint64_t gather_steps(const GpuScanJob& job, Offsets start, int64_t first, int steps,
                                              Cell* cells) {
  const Lines& lines = job.lines;
  uint64_t absent = 0;
#pragma unroll 1
  for (int k = 0; k < steps; ++k) {
    const bool is_inside = first + k >= 0 && first + k < lines.length;
    const Offsets at = lines.reduced.at(is_inside ? first + k : 0, start);
    const bool counts = is_inside && lines.admits(at);
    cells[k] =
        counts ? static_cast<Cell>(cell_of(job.kind, lines.type, load_bits(lines.type, lines.data, at.input)))
               : absent_cell<Cell>(job.kind);
    absent |= uint64_t{!counts} << k;
  }
  return absent;
}

template <class Rest>
struct RestSizes {
  static constexpr int kNearBytes = Rest::kIsSmall ? sizeof(Rest) : 0;
  static constexpr int kFarBytes = sizeof(Rest) - kNearBytes;
  static constexpr int kRoomBytes = sizeof(typename Rest::Room);
};

template <>
struct RestSizes<void> {
  static constexpr int kNearBytes = 0;
  static constexpr int kFarBytes = 0;
  static constexpr int kRoomBytes = 0;
};

template <class Scan>
class WarpTeam {
  using Rest = typename Scan::Rest;
  static constexpr bool kIdles = !std::is_void_v<Rest>;  // see fill_absent()

 public:
  using V = double;
  using Cell = std::conditional_t<Scan::kSingle, float, double>;
  static constexpr int kLanes = 1;
  static constexpr int kSteps = kWarp;
  static constexpr bool kFetchesAhead = true;

  // Wide data adds to the Remainder at every step, so a small one is kept near.
  static constexpr int kNearBytes = RestSizes<Rest>::kNearBytes;

  struct Shared {
    Row rows[kWarp];
    Cells<Cell> tiles[2];
    int64_t remainders[greater(kWarp * kNearBytes / 8, 1)];
  };

  __device__ WarpTeam(const GpuScanJob& job, Shared& shared, int64_t first_run)
      : job_(job), shared_(shared), run_(job.run(first_run + lane_id())) {}

  __device__ const Run& run(int /*lane*/) const { return run_; }

  __device__ __forceinline__ Tile<WarpTeam> fetch(int slot, Role role, int64_t offset, int steps) {
    const Lines& lines = job_.lines;
    const Row own = post_rows(role, offset, steps);
    const uint64_t present = ((uint64_t{1} << own.count) - 1) << own.first;
    Tile<WarpTeam> tile{shared_.tiles[slot][lane_id()], ~present, slot};
    if (role == Role::input && !lines.is_regular()) {
      tile.absent = gather_steps(job_, run_.start, run_.first + offset, steps, tile.cells);
    } else {
      if (role == Role::input && lines.type != lines.second_type) {
        // The warp waits for these loads, so it asks early for the next tile's.
        const int ahead = kSteps + lane_id();
        if (own.count == kSteps && run_.first + offset + ahead < lines.length)
          prefetch_to_l2(own.start + (ahead * (lines.stride() << job_.log_size)));
        if (sizeof(Cell) == 8 && job_.log_size == 3) {
          convert_tile<uint64_t, Cell>(job_, shared_.rows, shared_.tiles[slot], steps);
        } else {
          convert_tile<uint32_t, Cell>(job_, shared_.rows, shared_.tiles[slot], steps);
        }
      } else {
        move(slot, role, own, steps, [](const Moves<Cell>& moves) {
#pragma unroll
          for (int turn = 0; turn < kAtOnce; ++turn) {
            if (moves.has(turn))
              __pipeline_memcpy_async(moves.cells[turn], moves.elements[turn], sizeof(Cell));
          }
        });
      }
      if (own.count != steps) fill_absent(tile.cells, own);
    }
    __pipeline_commit();
    return tile;
  }

  __device__ static void wait(int pending = 0) {
    pending == 0 ? __pipeline_wait_prior(0) : __pipeline_wait_prior(1);
    __syncwarp();
  }

  __device__ __forceinline__ void store(const Tile<WarpTeam>& tile, int64_t offset, int steps) {
    move(tile.slot, Role::second, post_rows(Role::second, offset, steps), steps,
         [](const Moves<Cell>& moves) {
           Cell read[kAtOnce];
#pragma unroll
           for (int turn = 0; turn < kAtOnce; ++turn) read[turn] = *moves.cells[turn];
#pragma unroll
           for (int turn = 0; turn < kAtOnce; ++turn) {
             if (moves.has(turn))
               __stcs(reinterpret_cast<Cell*>(const_cast<char*>(moves.elements[turn])), read[turn]);
           }
         });
    is_idle_ = kIdles && run_.first + offset + steps >= job_.lines.length;
  }

  __device__ static bool any(bool holds) { return __any_sync(kAllLanes, holds) != 0; }

  __device__ auto& remainder(int /*lane*/) const {
    if constexpr (kNearBytes != 0) {
      return reinterpret_cast<Rest*>(shared_.remainders)[lane_id()];
    } else {
      return reinterpret_cast<Rest*>(job_.remainders)[thread_in_grid()];
    }
  }

  __device__ auto& room() const {
    return reinterpret_cast<typename Rest::Room*>(job_.rooms)[thread_in_grid() / kWarp];
  }

  template <class Use>
  __device__ __forceinline__ static void in_turn(bool holds, Use use) {
#pragma unroll 1
    for (const int lane : lanes_where(holds)) {
      if (lane_id() == lane) use(0);
      __syncwarp();
    }
  }

 private:
  template <class Use>
  __device__ __forceinline__ void move(int slot, Role role, const Row& own, int steps, Use use) {
    const int64_t stride = offset_of(role, job_.lines.reduced.loops[0].stride) * int64_t{sizeof(Cell)};
    if (any(own.count != kSteps))
      return for_moves<false>(job_.transposes, shared_.rows, shared_.tiles[slot], steps, stride, use);
    for_moves<true>(job_.transposes, shared_.rows, shared_.tiles[slot], steps, stride, use);
  }

  // A sum with no results left gets zeros. Gaps would slow its warp, and the kernel waits for its slowest.
  __device__ __forceinline__ void fill_absent(Cell* cells, const Row& own) const {
    const Cell absent = is_idle_ ? 0 : absent_cell<Cell>(job_.kind);
#pragma unroll 8
    for (int k = 0; k < kSteps; ++k) {
      if (!own.has(k)) cells[k] = absent;
    }
  }

  // The results of a line are evenly spaced even where its elements are not.
  __device__ __forceinline__ Row post_rows(Role role, int64_t offset, int steps) {
    const Lines& lines = job_.lines;
    const int64_t step = run_.first + offset;
    const auto clamped = [&](int64_t k) {
      return static_cast<int>(greater<int64_t>(lesser<int64_t>(k, steps), 0));
    };
    const int first = clamped(-step);
    const int count = is_idle_ ? 0 : greater(clamped(lines.length - step) - first, 0);
    const int64_t place = offset_of(role, run_.start) +
                          ((count > 0 ? step : 0) * offset_of(role, lines.reduced.loops[0].stride));
    const Row own{static_cast<char*>(const_cast<void*>(lines.data_of(role))) +
                      (role == Role::input ? place << job_.log_size : place * int64_t{sizeof(Cell)}),
                  first, count};
    __syncwarp();
    shared_.rows[lane_id()] = own;
    __syncwarp();
    return own;
  }

  const GpuScanJob& job_;
  Shared& shared_;
  Run run_;
  bool is_idle_ = kIdles && !run_.present;
};

}  // namespace onefold::cuda
