// Sums of sorted rows. A thread has a few neighbouring columns of one group, or of one piece of a long group;
// a second kernel joins the pieces, and a third redoes the sums in doubt.
#include <algorithm>

#include "cuda/groups/groups.hpp"
#include "cuda/reduce/batch.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kRows = 8;        // read at once
constexpr int kLogRun = 7;      // rows that are tried in one double
constexpr int kFewPieces = 16;  // which one thread joins

// What the first kernel leaves for the others.
struct Remains {
  unsigned has_doubts;
  unsigned cut_groups[2];  // that have few pieces, and many
};

struct RowJob {
  KeyedLines keyed;
  SumOutput output;
  int64_t units;  // of a thread's columns, in a row
  bool across;    // neighbouring threads have neighbouring columns, not groups
  bool stores_vectors;
  int64_t piece_size;
  int64_t pieces;
  int bundle;  // the whole groups that a thread takes
  int64_t bundles;
  SumState* parts;  // [piece][column]
  GroupRows*
      cut;  // the pieces of each group that has any: those with few from the front, the rest from the back
  Remains* remains;
  unsigned* doubts;  // a bit for each group and column

  __device__ GroupRows& cut_group(bool has_many, int64_t k) const {
    return cut[has_many ? pieces - 1 - k : k];
  }

  __device__ __noinline__ void put(int64_t group, int64_t column, SumState sum) const {
    if (output.put(keyed.result(keyed.column(column), group), sum)) return;
    const int64_t cell = (group * keyed.columns()) + column;
    atomicOr(doubts + (cell / 32), 1U << (cell % 32));
    remains->has_doubts = 1;
  }
};

// A thread's work. `piece` is -1 for a whole group.
struct Task {
  GroupRows stretch;
  int64_t piece;
  int64_t column;

  __device__ void hand_in(const RowJob& job, int k, const SumState& sum) const {
    if (piece < 0) return job.put(stretch.group, column + k, sum);
    job.parts[(piece * job.keyed.columns()) + column + k] = sum;
  }
};

template <class Stored, int kWidth>
struct alignas(kWidth * sizeof(Stored)) Pack {
  Stored of[kWidth];
};

// Calls `use(pack)` for each row of the stretch, which has fewer than 2^31.
template <class T, int kWidth, class Use>
__device__ __forceinline__ void for_each_row(const KeyedLines& keyed, int64_t start, const GroupRows& stretch,
                                             Use use) {
  using Row = Pack<StoredFor<T>, kWidth>;
  const auto* data = static_cast<const StoredFor<T>*>(keyed.lines.data) + start;
#pragma unroll 1
  for (int64_t first = stretch.first; first < stretch.end; first += kRows) {
    const auto count = static_cast<int>(lesser<int64_t>(stretch.end - first, kRows));
    const auto load = [&](int k) {
      return *reinterpret_cast<const Row*>(data + (keyed.row_in(first + k) * keyed.lines.stride()));
    };
    if (count <= 2) {
      const Row rows[] = {load(0), load(count - 1)};
      use(rows[0]);
      if (count == 2) use(rows[1]);
      return;
    }
    Row rows[kRows];
#pragma unroll
    for (int k = 0; k < kRows; ++k) rows[k] = load(lesser(k, count - 1));
#pragma unroll
    for (int k = 0; k < kRows; ++k) {
      if (k < count) use(rows[k]);
    }
  }
}

// Floats of up to 32 bits, in one double for each column. NaNs are counted, and left out.
template <int kWidth>
struct PlainRun {
  double sums[kWidth] = {};
  unsigned nans = 0;  // a byte for each column
  MagnitudeRange range;

  __device__ int nans_in(int k) const { return static_cast<int>((nans >> (8 * k)) & 255); }
  __device__ bool is_exact(int64_t rows) const {
    return range.is_exact(log_ceiling(rows)) && range.is_finite<float>();
  }
};

template <class T, int kWidth>
__device__ __forceinline__ PlainRun<kWidth> plain_run(const KeyedLines& keyed, int64_t start,
                                                      const GroupRows& run) {
  PlainRun<kWidth> plain;
  for_each_row<T, kWidth>(keyed, start, run, [&](const auto& row) {
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
      float value = __uint_as_float(widened<T>(keyed.lines.type, row.of[k]));
      if (isnan(value)) {
        plain.nans += 1U << (8 * k);
        value = 0;
      }
      plain.sums[k] += value;
      plain.range.include(value);
    }
  });
  return plain;
}

__device__ __noinline__ SumState sum_of_any(const KeyedLines& keyed, int64_t column, GroupRows stretch) {
  return sum_of_each(keyed, keyed.column(column), stretch);
}

// One column in an Estimate, whatever its exponents.
template <class T>
__device__ __noinline__ SumState sum_of_floats(const KeyedLines& keyed, int64_t column, GroupRows stretch) {
  SumState sum{{stretch.length()}, {}};
  for_each_row<T, 1>(keyed, keyed.column(column).input, stretch, [&](const auto& row) {
    const double value = value_of(read_type<T>(keyed.lines), widened<T>(keyed.lines.type, row.of[0])).high;
    sum.tally.nans += isnan(value) ? 1 : 0;
    sum.values.add(isnan(value) ? 0 : value);
  });
  return is_finite(sum.values.lost) ? sum : sum_of_any(keyed, column, stretch);
}

// From the first run on, which has been read.
template <class T, int kWidth>
__device__ __noinline__ void sum_runs(const RowJob& job, const Task task, PlainRun<kWidth> plain) {
  const KeyedLines& keyed = job.keyed;
  const int64_t start = keyed.column(task.column).input;
  SumState sums[kWidth];
  for (GroupRows run{0, task.stretch.first, task.stretch.first}; run.end < task.stretch.end;
       run.first = run.end) {
    run.end = lesser<int64_t>(run.first + (1 << kLogRun), task.stretch.end);
    if (run.first > task.stretch.first) plain = plain_run<T, kWidth>(keyed, start, run);
    SumState parts[kWidth];
#pragma unroll
    for (int k = 0; k < kWidth; ++k) parts[k] = {{run.length(), plain.nans_in(k)}, {plain.sums[k]}};
    const bool is_exact = plain.is_exact(run.length());
#pragma unroll 1
    for (int k = 0; k < kWidth; ++k)
      sums[k].merge(is_exact ? parts[k] : sum_of_floats<T>(keyed, task.column + k, run));
  }
#pragma unroll 1
  for (int k = 0; k < kWidth; ++k) task.hand_in(job, k, sums[k]);
}

template <class T, int kWidth>
__device__ __forceinline__ void sum_narrow_floats(const RowJob& job, const Task& task) {
  using Floats = Pack<float, kWidth>;
  const SumOutput& output = job.output;
  const Offsets column = job.keyed.column(task.column);
  const Offsets at = job.keyed.result(column, task.stretch.group);
  const auto rows = static_cast<int>(lesser<int64_t>(task.stretch.length(), 1 << kLogRun));
  const bool is_short = job.stores_vectors && task.piece < 0 && rows == task.stretch.length();
  Floats values = {};
  if (is_short && output.has_target)
    values = *reinterpret_cast<const Floats*>(static_cast<const float*>(output.target) + at.second);
  const auto plain =
      plain_run<T, kWidth>(job.keyed, column.input, {0, task.stretch.first, task.stretch.first + rows});
  bool is_rounded = is_short && plain.is_exact(rows) && (plain.nans == 0 || output.outputs.query.skip_nan);
#pragma unroll
  for (int k = 0; k < kWidth; ++k)
    is_rounded &= output.round_plain(plain.sums[k], rows - plain.nans_in(k), values.of[k]);
  if (is_rounded) {
    *reinterpret_cast<Floats*>(static_cast<float*>(output.results()) + at.result) = values;
  } else if (rows == task.stretch.length() && plain.is_exact(rows)) {
#pragma unroll
    for (int k = 0; k < kWidth; ++k) task.hand_in(job, k, {{rows, plain.nans_in(k)}, {plain.sums[k]}});
  } else {
    sum_runs<T, kWidth>(job, task, plain);
  }
}

__device__ __noinline__ GroupRows take_piece(const RowJob& job, int64_t number, bool lists_it) {
  const GroupRows piece = job.keyed.piece(number, job.piece_size);
  if (const GroupRows group = job.keyed.whole_from(piece); lists_it && group.length() > 0) {
    const GroupRows pieces{group.group, number, divide_up(group.end, job.piece_size)};
    const bool has_many = pieces.length() > kFewPieces;
    job.cut_group(has_many, atomicAdd(&job.remains->cut_groups[has_many ? 1 : 0], 1)) = pieces;
  }
  return piece;
}

// The pieces come first, since they take longest.
template <class T, int kWidth>
__global__ void __launch_bounds__(kWarps* kWarp, 3) row_sums_kernel(const __grid_constant__ RowJob job) {
  const KeyedLines& keyed = job.keyed;
  const SumOutput& output = job.output;
  const int64_t stretches = job.pieces + job.bundles;
  const int64_t thread = thread_in_grid();
  if (thread >= stretches * job.units || output.outputs.faults->key.found()) return;
  const int64_t side = job.across ? job.units : stretches;
  const int64_t slow = thread / side;
  const int64_t number = job.across ? slow : thread - (slow * side);
  const bool is_piece = number < job.pieces;
  const bool is_in_place = output.has_target && output.target == output.results();
  Task task{{}, is_piece ? number : -1, kWidth * (job.across ? thread - (slow * side) : slow)};
  int64_t group = (number - job.pieces) * job.bundle;
#pragma unroll 1
  for (auto left = static_cast<int>(is_piece ? 1 : lesser<int64_t>(job.bundle, keyed.groups - group));
       left > 0; --left) {
    task.stretch = is_piece ? take_piece(job, number, task.column == 0) : keyed.whole(group++);
    const int64_t rows = task.stretch.length();
    if (rows == 0 ? is_piece || is_in_place : !is_piece && rows > job.piece_size) continue;
    if constexpr (kReadsFloat32<T>) {
      sum_narrow_floats<T, kWidth>(job, task);
    } else if constexpr (std::is_void_v<T>) {
      task.hand_in(job, 0, sum_of_any(keyed, task.column, task.stretch));
    } else {
      task.hand_in(job, 0, sum_of_floats<T>(keyed, task.column, task.stretch));
    }
  }
}

// Each column of a group gets a thread, or a warp if the pieces are many.
__global__ void __launch_bounds__(kWarps* kWarp) join_pieces_kernel(const __grid_constant__ RowJob job) {
  const int64_t columns = job.keyed.columns();
#pragma unroll 1
  for (int has_many = 1; has_many >= 0; --has_many) {
    const int lanes = has_many != 0 ? kWarp : 1;
    const int lane = lane_id() % lanes;
    const int64_t tasks = job.remains->cut_groups[has_many] * columns;
    for (int64_t task = thread_in_grid() / lanes; task < tasks; task += threads_in_grid() / lanes) {
      const GroupRows pieces = job.cut_group(has_many != 0, task / columns);
      const SumState* parts = job.parts + (task % columns);
      SumState sum;
#pragma unroll 4
      for (int64_t piece = pieces.first + lane; piece < pieces.end; piece += lanes)
        sum.merge(parts[piece * columns]);
      if (has_many != 0) sum = merge_lanes(sum, kWarp);
      if (lane == 0) job.put(pieces.group, task % columns, sum);
    }
  }
}

// Called by a whole block.
__device__ void redo(const RowJob& job, int64_t cell, SumRoom& room) {
  constexpr int64_t kCarryAfter = int64_t{1} << 30;
  const KeyedLines& keyed = job.keyed;
  const Lines& lines = keyed.lines;
  const Offsets column = keyed.column(cell % keyed.columns());
  const GroupRows group = keyed.whole(cell / keyed.columns());
  __syncthreads();
  clear_words(reinterpret_cast<int64_t*>(&room), SumRoom::kZeroedWords);
  for (int64_t first = group.first; first < group.end; first += kCarryAfter) {
    __syncthreads();
    int64_t count = 0;
    for (int64_t place = first + threadIdx.x; place < lesser(first + kCarryAfter, group.end);
         place += blockDim.x) {
      const Offsets at = keyed.element(column, place);
      const Scaled value(lines.type, load_bits(lines.type, lines.data, at.input));
      if (!value.finite || !lines.admits(at)) continue;
      room.add(value, SharedAdd{});
      ++count;
    }
    SharedAdd{}(room.totals.count, count);
    __syncthreads();
    if (threadIdx.x == 0 && first + kCarryAfter < group.end) room.totals.sums.values.carry();
  }
  __syncthreads();
  if (threadIdx.x == 0) job.output.put_exactly(keyed.result(column, group.group), room);
}

// Neighbouring words of the marks go to different blocks, since doubts often come together.
__global__ void __launch_bounds__(4 * kWarp) redo_sums_kernel(const __grid_constant__ RowJob job) {
  __shared__ SumRoom room;
  if (job.remains->has_doubts == 0) return;
  const int64_t words = divide_up<int64_t>(job.keyed.results(), 32);
  for (int64_t first = blockIdx.x; first < words; first += int64_t{gridDim.x} * kWarp) {
    const int64_t mine = first + (int64_t{gridDim.x} * lane_id());
    const unsigned marks = mine < words ? job.doubts[mine] : 0;
    for (const int lane : lanes_where(marks != 0)) {
      for (const int bit : SetBits{__shfl_sync(kAllLanes, marks, lane)})
        redo(job, (32 * (first + (int64_t{gridDim.x} * lane))) + bit, room);
    }
  }
}

// Whether each four columns lie together in that role's array, aligned as a whole.
bool has_fours(const KeyedLines& keyed, Role role, const void* data, int size, const Offsets& outer) {
  const LoopNest& columns = keyed.lines.kept;
  int64_t all = columns.loops[0].length | offset_of(role, outer);
  for (int k = 1; k < columns.depth; ++k) all |= offset_of(role, columns.loops[k].stride);
  return offset_of(role, columns.loops[0].stride) == 1 && all % 4 == 0 &&
         reinterpret_cast<std::uintptr_t>(data) % (4 * size) == 0;
}

}  // namespace

void sum_sorted_rows(const KeyedLines& keyed, const SumOutput& output, const Context& context) {
  const Stream stream = context.stream;
  const Lines& lines = keyed.lines;
  const int size = size_of(lines.type);
  const bool are_floats = is_float(lines.type) && lines.is_regular();
  const bool is_wide = are_floats && size < 8 &&
                       has_fours(keyed, Role::input, lines.data, size, lines.reduced.loops[0].stride);
  auto* function = &row_sums_kernel<void, 1>;
  if (are_floats && size == 8) function = &row_sums_kernel<double, 1>;
  if (are_floats && size == 4) function = is_wide ? &row_sums_kernel<float, 4> : &row_sums_kernel<float, 1>;
  if (is_wide && size == 2) function = &row_sums_kernel<ShortFloat, 4>;

  RowJob job{keyed, output};
  job.units = keyed.columns() / (is_wide ? 4 : 1);
  job.across = std::abs(lines.kept.loops[0].stride.input) <= std::abs(lines.stride());
  // In Offsets, a result's place is that of the role of keys.
  job.stores_vectors =
      output.gives_floats() && output.type() == DType::float32 &&
      (!is_wide ||
       (has_fours(keyed, Role::key, output.results(), 4, keyed.group_stride) &&
        (!output.has_target || has_fours(keyed, Role::second, output.target, 4, keyed.group_stride))));
  // Pieces enough to fill the GPU twice, unless the columns alone nearly do.
  job.piece_size =
      job.units >= (1 << 16) ? keyed.rows() : std::max<int64_t>((keyed.rows() * job.units) >> 18, 64);
  job.pieces = keyed.most_pieces(job.piece_size);
  const Scratch<SumState> parts(job.pieces * keyed.columns(), stream);
  // A thread's start takes as long as a few rows, so it has several groups if they are short and many.
  const int64_t bundle = std::min(64 * keyed.groups / (keyed.rows() + 1), (keyed.groups * job.units) >> 20);
  job.bundle = job.across ? static_cast<int>(std::clamp<int64_t>(bundle, 1, 16)) : 1;
  job.bundles = divide_up<int64_t>(keyed.groups, job.bundle);
  const Scratch<GroupRows> cut(job.pieces, stream);
  constexpr int kRemains = sizeof(Remains) / sizeof(unsigned);
  const auto cleared = Scratch<unsigned>::zeroed(kRemains + divide_up<int64_t>(keyed.results(), 32), stream);
  job.parts = parts.data();
  job.cut = cut.data();
  job.remains = reinterpret_cast<Remains*>(cleared.data());
  job.doubts = cleared.data() + kRemains;
  launch_for_each(function, (job.pieces + job.bundles) * job.units, job, stream);
  const Kernel<RowJob> join(join_pieces_kernel, kWarps);
  join.launch(
      std::min<int64_t>(divide_up<int64_t>(job.pieces * keyed.columns(), kWarps), join.resident_blocks()),
      job, stream);
  const Kernel<RowJob> redo_sums(redo_sums_kernel, 4);
  redo_sums.launch(redo_sums.blocks_for(keyed.results(), 32), job, stream);
}

}  // namespace onefold::cuda
