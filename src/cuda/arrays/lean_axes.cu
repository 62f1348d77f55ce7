// Reductions along axes that a Lean serves.
#include "cuda/arrays/axes.cuh"
#include "cuda/arrays/lean_states.cuh"

namespace onefold::cuda {
namespace {

template <class Lean>
struct LeanJob : AxesJob {
  Lean lean;
};

template <class Lean>
using StoredOf = StoredFor<typename Lean::Reader>;

// A Word is one element, or as a uint4 several.
template <class Lean, class Word>
constexpr int kWidthOf = std::is_same_v<Word, uint4> ? sizeof(uint4) / sizeof(StoredOf<Lean>) : 1;

// This many Words are in flight.
template <class Lean, class Word>
constexpr int kLoads = std::is_same_v<Word, uint4> ? 4 : kBatch<typename Lean::Reader>;

// This lane's share of a piece of the line, which has `count` Words.
template <class Word, class Lean>
__device__ auto fold_words(const Lean& lean, const AxesJob& job, const StoredOf<Lean>* start, int count,
                           Team team, int piece) {
  constexpr int kWidth = kWidthOf<Lean, Word>;
  struct Elements {
    StoredOf<Lean> of[kWidth];
  };
  const int64_t stride = kWidth > 1 ? 1 : job.lines.stride();
  const int span = kLoads<Lean, Word> * team.size;
  const auto empty = lean.start(start);
  auto state = empty;
#pragma unroll 1
  for (int first = (piece * span) + team.rank; first < count; first += job.pieces * span) {
    const Word* from = reinterpret_cast<const Word*>(start) + (first * stride);
    Word words[kLoads<Lean, Word>];
#pragma unroll
    for (int k = 0; k < kLoads<Lean, Word>; ++k, from += team.size * stride)
      words[k] = k * team.size < count - first ? __ldg(from) : Word{};
    auto batch = empty;  // by itself, which keeps chains of roundings short
#pragma unroll
    for (int k = 0; k < kLoads<Lean, Word>; ++k) {
      if (k * team.size >= count - first) continue;
      const auto elements = bit_cast<Elements>(words[k]);
#pragma unroll
      for (int e = 0; e < kWidth; ++e)
        lean.add(batch, elements.of[e], ((first + (k * team.size)) * kWidth) + e);
    }
    state.merge(batch);
  }
  return state;
}

// The reader for a line that is read again. A General's extremes need the element's own bits.
template <class Lean>
using SlowReader = std::conditional_t<kIsFloatSum<typename Lean::General, typename Lean::Reader> ||
                                          std::is_same_v<typename Lean::Reader, float>,
                                      typename Lean::Reader, void>;

template <class Lean>
constexpr bool kCuts = requires { &Lean::general; };

// A warp has one piece of one tile.
template <class Lean, class Word>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    lean_kernel(const __grid_constant__ LeanJob<Lean> job) {
  using General = typename Lean::General;
  const Lines& lines = job.lines;
  int64_t tile = warp_in_grid();
  int piece = 0;
  if (kCuts<Lean> && job.pieces > 1) {
    const int tiles = divide_up(static_cast<int>(lines.count), job.side);
    piece = static_cast<int>(tile) / tiles;
    tile -= piece * tiles;
  }
  const int64_t number = (tile * job.side) + job.my_slot();
  const Team team = job.my_team();
  const bool present = number < lines.count && team.rank < team.size && piece < job.pieces;
  const Offsets start = line_of(lines, present ? number : 0).start;
  const Lean& lean = job.lean;
  const int count = present ? static_cast<int>(lines.length) / kWidthOf<Lean, Word> : 0;
  const auto state =
      merge_team(fold_words<Word>(lean, job, static_cast<const StoredOf<Lean>*>(lines.data) + start.input,
                                  count, team, piece),
                 team);
  const bool writes = present && team.rank == 0;
  if constexpr (kCuts<Lean>) {
    if (job.pieces > 1) {
      if (writes)
        static_cast<General*>(job.states)[(number * job.pieces) + piece] = lean.general(job, state, piece);
      return;
    }
  }
  const bool done = !writes || lean.put(job, state, start.result);
  if constexpr (!Lean::kRereads) {
    if (!done) put_line(job, lean.general(job, state, 0), number, line_of(lines, number));
  } else if (!__all_sync(kAllLanes, done)) {
    const Line line = present ? line_of(lines, number) : Line{};
    const General general = fold_apart<General, SlowReader<Lean>>(lines, line, team);
    if (writes) put_line(job, general, number, line);
  }
}

// Of shorter lines than this a thread has several, to keep enough loads in flight.
constexpr int kShortLength = 16;

template <class Lean>
constexpr int kShortLines =
    std::is_same_v<typename Lean::General, FullState> || sizeof(StoredOf<Lean>) == 8 ? 4 : 8;

template <class Lean>
__device__ __noinline__ void reduce_short_line(const LineJob& job, int64_t number) {
  using T = std::conditional_t<std::is_void_v<SlowReader<Lean>>, Sized<StoredOf<Lean>>, SlowReader<Lean>>;
  const Lines& lines = job.lines;
  const Line line = line_of(lines, number);
  typename Lean::General state;
  const auto* from = static_cast<const StoredFor<T>*>(lines.data) + line.start.input;
  for (int step = 0; step < lines.length; ++step, from += lines.stride())
    state.add(read_type<T>(lines), widened<T>(lines.type, __ldg(from)), step);
  put_line(job, state, number, line);
}

// The lines are evenly spaced.
template <class Lean>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    short_kernel(const __grid_constant__ LeanJob<Lean> job) {
  constexpr int kLines = kShortLines<Lean>;
  const Lines& lines = job.lines;
  const Offsets& apart = lines.kept.loops[0].stride;
  const auto length = static_cast<int>(lines.length);
  const int64_t first = (warp_in_grid() * (kWarp * kLines)) + lane_id();
  const auto left = static_cast<int>(lesser<int64_t>(lines.count - first, kWarp * kLines));
  if (left <= 0) return;
  const auto* column =
      static_cast<const StoredOf<Lean>*>(lines.data) + lines.origin.input + (first * apart.input);
  const Lean& lean = job.lean;
  typename Lean::State states[kLines];
#pragma unroll
  for (int k = 0; k < kLines; ++k)
    states[k] = lean.start(column + (k * kWarp < left ? k * kWarp * apart.input : 0));
#pragma unroll 1
  for (int step = 0; step < length; ++step, column += lines.stride()) {
    StoredOf<Lean> stored[kLines];
    const auto* from = column;
#pragma unroll
    for (int k = 0; k < kLines; ++k, from += kWarp * apart.input)
      stored[k] = k * kWarp < left ? __ldg(from) : 0;
#pragma unroll
    for (int k = 0; k < kLines; ++k) lean.add(states[k], stored[k], step);
  }
  unsigned in_doubt = 0;
  int64_t at = lines.origin.result + (first * apart.result);
#pragma unroll
  for (int k = 0; k < kLines; ++k, at += kWarp * apart.result) {
    if (k * kWarp < left && !lean.put(job, states[k], at)) in_doubt |= 1U << k;
  }
  for (; in_doubt != 0; in_doubt &= in_doubt - 1) {
    reduce_short_line<Lean>(job, first + (kWarp * (__ffs(static_cast<int>(in_doubt)) - 1)));
  }
}

bool is_in_whole_words(const Lines& lines) {
  const int size = size_of(lines.type);
  auto bytes = reinterpret_cast<std::uintptr_t>(lines.data) + (size * lines.origin.input);
  for (int loop = 0; loop < lines.kept.depth; ++loop) bytes |= size * lines.kept.loops[loop].stride.input;
  return lines.stride() == 1 && (bytes | (size * lines.length)) % sizeof(uint4) == 0;
}

template <class Lean>
bool try_launch(const LineJob& common, cudaStream_t stream) {
  using Stored = StoredOf<Lean>;
  const Lines& lines = common.lines;
  const bool in_words = is_in_whole_words(lines);
  const int batch = in_words ? kLoads<Lean, uint4> * kWidthOf<Lean, uint4> : kLoads<Lean, Stored>;
  const int64_t batches = std::max<int64_t>(lines.length / batch, 1);
  LeanJob<Lean> job{with_teams(common, batches, 1), Lean(common)};
  // Where every line is left to a General, one a thread is enough.
  if constexpr (Lean::kRereads || !std::is_same_v<typename Lean::General, FullState>) {
    if (lines.length < kShortLength && lines.kept.depth == 1) {
      Kernel<LeanJob<Lean>>(short_kernel<Lean>, kLineWarps)
          .launch_warps(divide_up<int64_t>(lines.count, kWarp * kShortLines<Lean>), job, stream);
      return true;
    }
  }
  const Kernel<LeanJob<Lean>> kernel(in_words ? lean_kernel<Lean, uint4> : lean_kernel<Lean, Stored>,
                                     kLineWarps);
  job.cut_into_pieces(batches, kernel.resident_warps());
  if (!Lean::serves(job)) return false;
  const Scratch<typename Lean::General> states(job.pieces > 1 ? lines.count * job.pieces : 0, stream);
  job.states = states.data();
  kernel.launch_warps(job.tiles() * job.pieces, job, stream);
  merge_pieces(common, states, job.pieces, stream);
  return true;
}

template <template <class> class Lean>
bool try_floats(const LineJob& job, cudaStream_t stream) {
  if (job.lines.type == DType::float32) return try_launch<Lean<float>>(job, stream);
  return size_of(job.lines.type) == 2 && try_launch<Lean<ShortFloat>>(job, stream);
}

}  // namespace

bool try_lean_axes(const LineJob& job, cudaStream_t stream) {
  const Lines& lines = job.lines;
  const Query& query = job.outputs.query;
  // An index is an int. A warp takes one tile, so the grid limits the lines.
  if (!lines.is_plain() || lines.length == 0 || lines.length > 1 << 30 || lines.count == 0 ||
      lines.count >= int64_t{1} << 32) {
    return false;
  }
  const auto wants_only = [&](auto... statistics) {
    return (query.wanted & ~(... | (1U << statistics))) == 0;
  };
  if (wants_only(kMin, kArgmin) || wants_only(kMax, kArgmax))
    return visit_sized_reader(lines, [&]<class T>() { return try_launch<LeanExtreme<T>>(job, stream); });
  if (!is_float(lines.type)) {
    return visit_sized_reader(lines, [&]<class T>() {
      if (pass_for(query) == Pass::sum) return try_launch<LeanIntegers<T, false>>(job, stream);
      if constexpr (sizeof(StoredFor<T>) < 8) {
        if (wants_only(kVar, kStd, kNorm)) return try_launch<LeanIntegers<T, true>>(job, stream);
      }
      return false;
    });
  }
  if (job.plain.serves_query()) return try_floats<LeanFloatSum>(job, stream);
  const bool has_freedom = query.ddof >= 0 && query.ddof < lines.length;
  return (wants_only(kVar) || wants_only(kStd)) && query.rounded_type == DType::float32 && has_freedom &&
         try_floats<LeanSpread>(job, stream);
}

}  // namespace onefold::cuda
