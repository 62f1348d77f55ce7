// Reductions along axes that a Fast serves.
#include "cuda/reduce/axes.cuh"
#include "cuda/reduce/fast_states.cuh"

namespace onefold::cuda {
namespace {

template <class Fast>
struct FastJob : AxesJob {
  Fast fast;
};

template <class Fast>
using StoredOf = StoredFor<typename Fast::Reader>;

// A Word is one element, or as a uint4 several.
template <class Fast, class Word>
constexpr int kWidthOf = std::is_same_v<Word, uint4> ? sizeof(uint4) / sizeof(StoredOf<Fast>) : 1;

// This many Words are in flight.
template <class Fast, class Word>
constexpr int kLoads = std::is_same_v<Word, uint4> ? 4 : kBatch<typename Fast::Reader>;

// This lane's share of a piece of the line, which has `count` Words.
template <class Word, class Fast>
__device__ auto reduce_words(const Fast& fast, const AxesJob& job, const StoredOf<Fast>* start, int count,
                             Team team, int piece) {
  constexpr int kWidth = kWidthOf<Fast, Word>;
  struct Elements {
    StoredOf<Fast> of[kWidth];
  };
  const int64_t stride = kWidth > 1 ? 1 : job.lines.stride();
  const int span = kLoads<Fast, Word> * team.size;
  const auto empty = fast.start(start);
  auto state = empty;
#pragma unroll 1
  for (int first = (piece * span) + team.rank; first < count; first += job.pieces * span) {
    const Word* from = reinterpret_cast<const Word*>(start) + (first * stride);
    Word words[kLoads<Fast, Word>];
#pragma unroll
    for (int k = 0; k < kLoads<Fast, Word>; ++k, from += team.size * stride)
      words[k] = k * team.size < count - first ? __ldg(from) : Word{};
    auto batch = empty;  // by itself, which keeps chains of roundings short
#pragma unroll
    for (int k = 0; k < kLoads<Fast, Word>; ++k) {
      if (k * team.size >= count - first) continue;
      const auto elements = bit_cast<Elements>(words[k]);
#pragma unroll
      for (int e = 0; e < kWidth; ++e)
        fast.add(batch, elements.of[e], ((first + (k * team.size)) * kWidth) + e);
    }
    state.merge(batch);
  }
  return state;
}

// The reader for a line that is read again. A General's extremes need the element's own bits.
template <class Fast>
using SlowReader = std::conditional_t<kIsFloatSum<typename Fast::General, typename Fast::Reader> ||
                                          std::is_same_v<typename Fast::Reader, float>,
                                      typename Fast::Reader, void>;

template <class Fast>
constexpr bool kCuts = requires { &Fast::general; };

// A warp has one piece of one tile.
template <class Fast, class Word>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    fast_kernel(const __grid_constant__ FastJob<Fast> job) {
  using General = typename Fast::General;
  const Lines& lines = job.lines;
  int64_t tile = warp_in_grid();
  int piece = 0;
  if (kCuts<Fast> && job.pieces > 1) {
    const int tiles = divide_up(static_cast<int>(lines.count), job.side);
    piece = static_cast<int>(tile) / tiles;
    tile -= piece * tiles;
  }
  const int64_t number = (tile * job.side) + job.my_slot();
  const Team team = job.my_team();
  const bool present = number < lines.count && team.rank < team.size && piece < job.pieces;
  const Offsets start = line_of(lines, present ? number : 0).start;
  const Fast& fast = job.fast;
  const int count = present ? static_cast<int>(lines.length) / kWidthOf<Fast, Word> : 0;
  const auto state =
      merge_team(reduce_words<Word>(fast, job, static_cast<const StoredOf<Fast>*>(lines.data) + start.input,
                                    count, team, piece),
                 team);
  const bool writes = present && team.rank == 0;
  if constexpr (kCuts<Fast>) {
    if (job.pieces > 1) {
      if (writes)
        static_cast<General*>(job.states)[(number * job.pieces) + piece] = fast.general(job, state, piece);
      return;
    }
  }
  const bool done = !writes || fast.put(job, state, start.result);
  if constexpr (!Fast::kRereads) {
    if (!done) put_line(job, fast.general(job, state, 0), number, line_of(lines, number));
  } else if (!__all_sync(kAllLanes, done)) {
    const Line line = present ? line_of(lines, number) : Line{};
    const General general = reduce_out_of_line<General, SlowReader<Fast>>(job, line, team);
    note(job.outputs.paths, Path::reread);
    if (writes) put_line(job, general, number, line);
  }
}

// Of shorter lines than this a thread has several, to keep enough loads in flight.
constexpr int kShortLength = 16;

template <class Fast>
constexpr int kShortLines =
    std::is_same_v<typename Fast::General, FullState> || sizeof(StoredOf<Fast>) == 8 ? 4 : 8;

template <class Fast>
__device__ __noinline__ void reduce_short_line(const LineJob& job, int64_t number) {
  using T = std::conditional_t<std::is_void_v<SlowReader<Fast>>, Sized<StoredOf<Fast>>, SlowReader<Fast>>;
  const Lines& lines = job.lines;
  const Line line = line_of(lines, number);
  note(job.outputs.paths, Path::reread);
  typename Fast::General state;
  const auto* from = static_cast<const StoredFor<T>*>(lines.data) + line.start.input;
  for (int step = 0; step < lines.length; ++step, from += lines.stride())
    state.add(read_type<T>(lines), widened<T>(lines.type, __ldg(from)), step);
  put_line(job, state, number, line);
}

// The lines are evenly spaced.
template <class Fast>
__global__ void __launch_bounds__(kWarp* kLineWarps, 4)
    short_kernel(const __grid_constant__ FastJob<Fast> job) {
  constexpr int kLines = kShortLines<Fast>;
  const Lines& lines = job.lines;
  const Offsets& apart = lines.kept.loops[0].stride;
  const auto length = static_cast<int>(lines.length);
  const int64_t first = (warp_in_grid() * (kWarp * kLines)) + lane_id();
  const auto left = static_cast<int>(lesser<int64_t>(lines.count - first, kWarp * kLines));
  if (left <= 0) return;
  const auto* column =
      static_cast<const StoredOf<Fast>*>(lines.data) + lines.origin.input + (first * apart.input);
  const Fast& fast = job.fast;
  typename Fast::State states[kLines];
#pragma unroll
  for (int k = 0; k < kLines; ++k)
    states[k] = fast.start(column + (k * kWarp < left ? k * kWarp * apart.input : 0));
#pragma unroll 1
  for (int step = 0; step < length; ++step, column += lines.stride()) {
    StoredOf<Fast> stored[kLines];
    const auto* from = column;
#pragma unroll
    for (int k = 0; k < kLines; ++k, from += kWarp * apart.input)
      stored[k] = k * kWarp < left ? __ldg(from) : 0;
#pragma unroll
    for (int k = 0; k < kLines; ++k) fast.add(states[k], stored[k], step);
  }
  unsigned in_doubt = 0;
  int64_t at = lines.origin.result + (first * apart.result);
#pragma unroll
  for (int k = 0; k < kLines; ++k, at += kWarp * apart.result) {
    if (k * kWarp < left && !fast.put(job, states[k], at)) in_doubt |= 1U << k;
  }
  for (; in_doubt != 0; in_doubt &= in_doubt - 1) {
    reduce_short_line<Fast>(job, first + (kWarp * (__ffs(static_cast<int>(in_doubt)) - 1)));
  }
}

bool is_in_whole_words(const Lines& lines) {
  const int size = size_of(lines.type);
  auto bytes = reinterpret_cast<std::uintptr_t>(lines.data) + (size * lines.origin.input);
  for (int loop = 0; loop < lines.kept.depth; ++loop) bytes |= size * lines.kept.loops[loop].stride.input;
  return lines.stride() == 1 && (bytes | (size * lines.length)) % sizeof(uint4) == 0;
}

template <class Fast>
bool try_launch(const LineJob& common, cudaStream_t stream) {
  using Stored = StoredOf<Fast>;
  const Lines& lines = common.lines;
  const bool in_words = is_in_whole_words(lines);
  const int batch = in_words ? kLoads<Fast, uint4> * kWidthOf<Fast, uint4> : kLoads<Fast, Stored>;
  const int64_t batches = std::max<int64_t>(lines.length / batch, 1);
  FastJob<Fast> job{with_teams(common, batches, 1), Fast(common)};
  // Where every line is left to a General, one a thread is enough.
  if constexpr (Fast::kRereads || !std::is_same_v<typename Fast::General, FullState>) {
    if (lines.length < kShortLength && lines.kept.depth == 1) {
      Kernel<FastJob<Fast>>(short_kernel<Fast>, kLineWarps)
          .launch_warps(divide_up<int64_t>(lines.count, kWarp * kShortLines<Fast>), job, stream);
      return true;
    }
  }
  const Kernel<FastJob<Fast>> kernel(in_words ? fast_kernel<Fast, uint4> : fast_kernel<Fast, Stored>,
                                     kLineWarps);
  job.cut_into_pieces(batches, kernel.resident_warps());
  if (!Fast::serves(job)) return false;
  const Scratch<typename Fast::General> states(job.pieces > 1 ? lines.count * job.pieces : 0, stream);
  job.states = states.data();
  kernel.launch_warps(job.tiles() * job.pieces, job, stream);
  merge_pieces(common, states, job.pieces, stream);
  return true;
}

template <template <class> class Fast>
bool try_floats(const LineJob& job, cudaStream_t stream) {
  if (job.lines.type == DType::float32) return try_launch<Fast<float>>(job, stream);
  return size_of(job.lines.type) == 2 && try_launch<Fast<ShortFloat>>(job, stream);
}

}  // namespace

bool try_fast_axes(const LineJob& job, cudaStream_t stream) {
  const Lines& lines = job.lines;
  const Query& query = job.outputs.query;
  // An index is an int. A warp takes one tile, so the grid limits the lines.
  if (!lines.is_regular() || lines.length == 0 || lines.length > 1 << 30 || lines.count == 0 ||
      lines.count >= int64_t{1} << 32) {
    return false;
  }
  const auto wants_only = [&](auto... statistics) {
    return (query.wanted & ~(... | (1U << statistics))) == 0;
  };
  if (wants_only(kMin, kArgmin) || wants_only(kMax, kArgmax))
    return visit_sized_reader(lines, [&]<class T>() { return try_launch<FastExtreme<T>>(job, stream); });
  if (!is_float(lines.type)) {
    return visit_sized_reader(lines, [&]<class T>() {
      if (query.pass() == Pass::sum) return try_launch<FastIntegers<T, false>>(job, stream);
      if constexpr (sizeof(StoredFor<T>) < 8) {
        if (wants_only(kVar, kStd, kNorm)) return try_launch<FastIntegers<T, true>>(job, stream);
      }
      return false;
    });
  }
  if (job.plain.serves_query()) return try_floats<FastFloatSum>(job, stream);
  const bool has_freedom = query.ddof >= 0 && query.ddof < lines.length;
  return (wants_only(kVar) || wants_only(kStd)) && query.rounded_type == DType::float32 && has_freedom &&
         try_floats<FastSpread>(job, stream);
}

}  // namespace onefold::cuda
