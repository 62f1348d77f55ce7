// The plain and the split look, a tile for each block. Where tiles are too few to fill the GPU, each is cut
// into pieces of the depth, which another kernel merges.
#include "cuda/matmul/tile.cuh"

namespace onefold::cuda {
namespace {

struct LookJob {
  Panel panel;
  Chains chains;
  LookDoubts doubts;
  bool is_second;
  int row_tiles;
  int column_tiles;
  int pieces;
  double* partials;  // [piece][total, and for the split look high][entry]

  // Where the look surveys the columns itself. With pieces, it leaves [piece][column of any batch].
  bool surveys_columns;
  LineSurvey<double>* surveys;

  __host__ __device__ int planes() const { return chains.look == Look::split ? 2 : 1; }
  __device__ int64_t steps_in(int piece) const {
    return lesser(chains.piece, panel.depth - (piece * chains.piece));
  }

  __device__ LineSurvey<double>& survey_of(int piece, int64_t batch, int64_t column) const {
    return surveys[(((piece * panel.batches) + batch) * panel.columns.count) + column];
  }

  __device__ unsigned split_tile_of(const Entry& entry) const {
    const int64_t down = divide_up<int64_t>(panel.rows.count, LookDoubts::kRows);
    const int64_t across = divide_up<int64_t>(panel.columns.count, LookDoubts::kColumns);
    return (((entry.batch * down) + (entry.row / LookDoubts::kRows)) * across) +
           (entry.column / LookDoubts::kColumns);
  }
};

__device__ __noinline__ void settle(const LookJob& job, Entry entry, Partial found) {
  const Panel& panel = job.panel;
  if (job.is_second && !panel.is_flagged(entry)) return;
  if (panel.settle(entry, job.chains, found) != job.is_second) return;
  panel.flip_flag(entry);
  if (job.is_second) return;
  if (job.doubts.listed != nullptr && __ldcg(job.doubts.listed) < LookDoubts::kMostListed) {
    const unsigned place = atomicAdd(job.doubts.listed, 1);
    if (place < LookDoubts::kMostListed)
      job.doubts.list[place] = (panel.word_of(entry) * Panel::kStrip) + (entry.column % Panel::kStrip);
  }
  if (job.chains.look == Look::split) return;
  const unsigned tile = job.split_tile_of(entry);
  unsigned& count = job.doubts.in_tile[tile];
  if (__ldcg(&count) < LookDoubts::kCrowd && atomicAdd(&count, 1) == LookDoubts::kCrowd - 1)
    job.doubts.crowded[atomicAdd(job.doubts.crowd_count, 1)] = tile;
}

// A thread goes down one column.
template <class T>
__device__ __forceinline__ void finish(const LookJob& job, const Entry& corner, int piece) {
  constexpr int kApart = kLookThreads / T::kColumns;
  const Panel& panel = job.panel;
  const int column = static_cast<int>(threadIdx.x) % T::kColumns;
  const int first = static_cast<int>(threadIdx.x) / T::kColumns;
  const Entry top{corner.batch, corner.row, corner.column + column};
  if (top.column >= panel.columns.count) return;
  const auto end = static_cast<int>(
      lesser<int64_t>((panel.is_triangle ? top.column + 1 : panel.rows.count) - top.row, T::kRows));
  if (job.pieces > 1) {
    double* to = job.partials + (piece * job.planes() * panel.entries()) +
                 (((top.batch * panel.rows.count) + top.row) * panel.columns.count) + top.column;
    for (int row = first; row < end; row += kApart) {
      to[row * panel.columns.count] = *T::total_at(row, column);
      if (T::kSplit)
        to[(row * panel.columns.count) + panel.entries()] = T::total_at(row, column)[T::kEntries];
    }
    return;
  }
  const double marks = job.chains.marks_of(panel.depth);
  uint64_t left = ~uint64_t{0};  // a bit for each of this thread's rows
  static_assert(T::kRows / kApart <= 64);
  if (panel.rounds_totals(T::kLook)) {
    const LineBounds* rows = panel.bounds + panel.line_number(false, top.batch, top.row);
    const LineBounds mine = panel.bounds[panel.line_number(true, top.batch, top.column)];
    const int64_t at = panel.place(top).result;
    left = 0;
#pragma unroll 8
    for (int row = first; row < end; row += kApart) {
      const double total = *T::total_at(row, column);
      const double margin = job.chains.plain_margin(__ldg(&rows[row].norm) * mine.norm,
                                                    __ldg(&rows[row].grain) * mine.grain, total == marks);
      if (!panel.put_total(at + (row * panel.row_stride), total, margin))
        left |= uint64_t{1} << (row / kApart);
    }
  }
  for (; left != 0; left &= left - 1) {
    const int row = first + ((__ffsll(static_cast<long long>(left)) - 1) * kApart);
    if (row >= end) break;
    const double* total = T::total_at(row, column);
    settle(job, {top.batch, top.row + row, top.column},
           Chains::partial(T::kSplit ? total[T::kEntries] : 0, *total, marks));
  }
}

using LargeTile = LookTile<Look::plain, 2, 2, 4, 2>;
using SmallTile = LookTile<Look::plain, 2, 1, 4, 3>;
using FlatTile = LookTile<Look::plain, 1, 1, 3, 3>;
using SplitTile = LookTile<Look::split, 2, 1, 2, 2>;
static_assert(greater(SmallTile::kSharedBytes, greater(FlatTile::kSharedBytes, SplitTile::kSharedBytes)) <=
                  64 << 10,
              "every card has room for these");
static_assert(SplitTile::kRows == LookDoubts::kRows && SplitTile::kColumns == LookDoubts::kColumns);

template <class T>
__global__ void __launch_bounds__(kLookThreads, T::kBlocks) look_kernel(const __grid_constant__ LookJob job) {
  const bool is_second = T::kSplit && job.is_second;
  const unsigned in_batch = job.row_tiles * job.column_tiles;
  const unsigned tiles =
      is_second ? *job.doubts.crowd_count : in_batch * static_cast<unsigned>(job.panel.batches);
  for (unsigned task = blockIdx.x; task < tiles * job.pieces; task += gridDim.x) {
    const unsigned tile = is_second ? job.doubts.crowded[task % tiles] : task % tiles;
    // Down bands of tiles, so that those which run together share their lines in the cache.
    const unsigned band = is_second ? 1 : 2048 / T::kRows;
    const unsigned first = tile % in_batch / (band * job.column_tiles) * band;
    const unsigned height = lesser(band, job.row_tiles - first);
    const unsigned in_band = (tile % in_batch) - (first * job.column_tiles);
    const Entry corner{tile / in_batch, (first + (in_band % height)) * T::kRows,
                       in_band / height * T::kColumns};
    if (job.panel.is_triangle && corner.row >= corner.column + T::kColumns) continue;
    note(job.panel.out.paths, T::kSplit ? Path::split_look : Path::plain_look);
    const int piece = static_cast<int>(task / tiles);
    T::multiply(job.panel, job.chains, corner, piece * job.chains.piece, job.steps_in(piece),
                [&](int offset, const LineSurvey<double>& survey) {
                  const int64_t column = corner.column + offset;
                  if (!job.surveys_columns || column >= job.panel.columns.count) return;
                  if (job.pieces == 1)
                    return job.panel.put_survey(job.panel.line_number(true, corner.batch, column), survey);
                  job.survey_of(piece, corner.batch, column) = survey;
                });
    finish<T>(job, corner, piece);
    __syncthreads();
  }
}

// A thread for each entry.
__global__ void merge_kernel(const __grid_constant__ LookJob job) {
  const Panel& panel = job.panel;
  const unsigned number = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned line = number / static_cast<unsigned>(panel.columns.count);
  const unsigned batch = line / static_cast<unsigned>(panel.rows.count);
  const Entry entry{batch, line - (batch * panel.rows.count), number - (line * panel.columns.count)};
  if (batch >= panel.batches || !panel.has(entry)) return;
  if (job.is_second && job.doubts.in_tile[job.split_tile_of(entry)] < LookDoubts::kCrowd) return;
  const double marks = job.chains.marks_of(job.chains.piece);
  const double last_marks = job.chains.marks_of(job.steps_in(job.pieces - 1));
  if (job.surveys_columns) {
    // Every row of a column writes the same bounds.
    LineSurvey<double> survey;
#pragma unroll 4
    for (int piece = 0; piece < job.pieces; ++piece) survey.merge(job.survey_of(piece, batch, entry.column));
    panel.put_survey(panel.line_number(true, batch, entry.column), survey);
  }
  Partial found;
#pragma unroll 4
  for (int piece = 0; piece < job.pieces; ++piece) {
    const double* total = job.partials + (piece * job.planes() * panel.entries()) + number;
    found.merge(Chains::partial(job.planes() == 2 ? total[panel.entries()] : 0, *total,
                                piece + 1 < job.pieces ? marks : last_marks));
  }
  settle(job, entry, found);
}

// Those that have an entry, or about so many.
template <class T>
int64_t busy_tiles(const Panel& panel) {
  const int64_t across = divide_up<int64_t>(panel.columns.count, T::kColumns);
  const int64_t down = divide_up<int64_t>(panel.rows.count, T::kRows);
  int64_t tiles = down * across;
  for (int64_t row = 0; panel.is_triangle && row < down; ++row) tiles -= row * T::kRows / T::kColumns;
  return panel.batches * tiles;
}

template <class T>
void look(const Panel& panel, const LookDoubts& doubts, bool is_second, unsigned* arrivals,
          cudaStream_t stream) {
  const bool surveys_columns = T::kSurveys && !panel.is_centred() && panel.rows.count <= T::kRows;
  if (!is_second) survey(panel, !surveys_columns, arrivals, stream);
  const Kernel<LookJob> kernel(look_kernel<T>, kLookWarps, T::kSharedBytes);
  // Short chains leave fewer doubts, and each costs more as the depth grows.
  const int length = T::kSplit ? kSplitChain : (panel.depth < 1 << 16 ? 256 : 128);
  const int64_t wanted = greater<int64_t>(kernel.resident_blocks() / busy_tiles<T>(panel), 1);
  const int64_t piece =
      lesser(divide_up<int64_t>(divide_up(panel.depth, wanted), 128) * 128, int64_t{1} << 34);
  LookJob job{panel,
              Chains::of(T::kLook, length, lesser(piece, panel.depth), piece > 64 * length),
              doubts,
              is_second,
              static_cast<int>(divide_up<int64_t>(panel.rows.count, T::kRows)),
              static_cast<int>(divide_up<int64_t>(panel.columns.count, T::kColumns)),
              static_cast<int>(divide_up(panel.depth, piece)),
              nullptr,
              surveys_columns,
              nullptr};
  const Scratch<double> partials(job.pieces > 1 ? job.pieces * job.planes() * panel.entries() : 0, stream);
  const Scratch<LineSurvey<double>> surveys(
      job.pieces > 1 && surveys_columns ? job.pieces * panel.batches * panel.columns.count : 0, stream);
  job.partials = partials.data();
  job.surveys = surveys.data();
  const int64_t tasks = panel.batches * job.row_tiles * job.column_tiles * job.pieces;
  kernel.launch(is_second ? lesser<int64_t>(tasks, kernel.resident_blocks()) : tasks, job, stream);
  if (job.pieces > 1)
    Kernel<LookJob>(merge_kernel, 4).launch_warps(divide_up<int64_t>(panel.entries(), kWarp), job, stream);
}

// The smaller a tile, the more of its time goes to loading.
template <class T>
double cost_of(const Panel& panel) {
  const double multiplying = (T::kSplit ? 4 : 1) * T::kEntries / 128.0;
  return static_cast<double>(busy_tiles<T>(panel)) *
         (multiplying + ((T::kSplit ? 256 : T::kRows + T::kColumns) / 8.0));
}

// Calls `function.operator()<Tile>()` with the tile of the first look.
template <class Function>
auto with_best_tile(const Panel& panel, Function function) {
  if (panel.first_look() == Look::split) return function.template operator()<SplitTile>();
  const double small = cost_of<SmallTile>(panel);
  if (cost_of<FlatTile>(panel) < small) return function.template operator()<FlatTile>();
  const bool fills_gpu = busy_tiles<LargeTile>(panel) * divide_up<int64_t>(panel.depth, 1024) >= 256;
  if (fills_gpu && cost_of<LargeTile>(panel) < small && LargeTile::kSharedBytes <= most_shared_bytes())
    return function.template operator()<LargeTile>();
  return function.template operator()<SmallTile>();
}

}  // namespace

double cost_of_tiles(const Panel& panel) {
  return with_best_tile(panel, [&]<class T>() { return cost_of<T>(panel); });
}

void look_at_tiles(const Panel& panel, const LookDoubts& doubts, unsigned* arrivals, cudaStream_t stream) {
  with_best_tile(panel, [&]<class T>() { look<T>(panel, doubts, false, arrivals, stream); });
  if (panel.first_look() == Look::plain) look<SplitTile>(panel, doubts, true, arrivals, stream);
}

}  // namespace onefold::cuda
