// The kernels that walk lines for a Fast: the arithmetic of one kind of query, with a state of a few
// registers and a few instructions an element. They serve any strides, masks and NaNs to skip.
//
// A Fast derives from FastBase, is made on the host from the job, and has
//   Bits, General                   General is the state from line_state.hpp or term_state.hpp for the query
//   start(centre)                   a thread's running state; centre() is a typical float32 of the line
//   add(running, chunk)
//   State                           what is merged: the running state, or its settled()
//   put(job, share, at, depth)      writes the results; or is false, and leaves them to the General
//   general(job, share, piece)      that General, for a piece or a whole line
#pragma once

#include <bit>

#include "cuda/reduce/axes/block.cuh"
#include "cuda/reduce/axes/chunk.cuh"

namespace onefold::cuda {

// Of some of a line's elements.
template <class State>
struct Share {
  State state;
  int count = 0;    // that were added
  int skipped = 0;  // NaNs

  __device__ void merge(const Share& other) {
    state.merge(other.state);
    count += other.count;
    skipped += other.skipped;
  }

  template <class Part>
  __device__ Share<Part> with(const Part& part) const {
    return {part, count, skipped};
  }
};

struct Piece {
  int64_t first;  // the index of its first element
  int depth;      // no term has passed through more additions, in its chunk, its thread and its team
};

struct FastBase {
  static constexpr int kOperands = 1;
  static constexpr int kLeastSize = 2;     // of the elements that it takes
  static constexpr int kBlocks = 4;        // that share a multiprocessor, which sets a thread's registers
  static constexpr int kMergeBatches = 1;  // see TileCosts
  static constexpr bool kHasShortKernel = true;

  template <class Share>
  __device__ bool put(const LineJob& /*job*/, const Share& /*share*/, int64_t /*at*/, int /*depth*/) const {
    return false;
  }
};

template <class Fast>
struct FastJob : TileJob {
  Fast fast;
  OperandSizes sizes;
  int depth;
  int64_t steps;  // in a line
  bool peels;     // see Vectors
  Walk kept;
  Walk reduced;
  LineJob common;
};

template <class Running>
__device__ auto settled(Running& running) {
  if constexpr (requires { running.settled(); }) {
    return running.settled();
  } else {
    return running;
  }
}

template <class Fast, class Running, class Chunk>
__device__ __forceinline__ void add_chunk(const FastJob<Fast>& job, Running& running, int& count,
                                          int& skipped, Chunk& chunk) {
  const Lines& lines = job.common.lines;
  if (job.common.outputs.query.skip_nan) {
    unsigned nans = chunk.nans(chunk.x, lines.type);
    if constexpr (Fast::kOperands == 2) nans |= chunk.nans(chunk.y, lines.second_type);
    skipped += __popc(nans & chunk.present);
    chunk.present &= ~nans;
  }
  count += __popc(chunk.present);
  job.fast.add(running, chunk);
}

// The middle one of three elements of a piece, which no single outlier or gap can be; 0 if none is finite.
__device__ inline float centre_of(const Lines& lines, const Walk& walk, Offsets start, int log_size,
                                  unsigned first, unsigned steps) {
  const Steps three{walk, start, first, (steps - 1) / 2, 7};
  Chunk<uint32_t, 3> chunk;
  load_sized<2>(log_size, chunk.x.of, three.addresses<Role::input, 3>(lines, log_size), 7);
  chunk.present = 7;
  if (lines.mask != nullptr) {
    unsigned mask[3];
    load_each<uint8_t>(mask, three.addresses<Role::mask, 3>(lines, 0), 7);
    chunk.present = (mask[0] != 0 ? 1 : 0) | (mask[1] != 0 ? 2 : 0) | (mask[2] != 0 ? 4 : 0);
  }
  const auto x = chunk.floats(chunk.x, lines.type, quiet_nan<float>());
  const float middle = fmaxf(fminf(x[0], x[1]), fminf(fmaxf(x[0], x[1]), x[2]));
  return is_finite(middle) ? middle : 0;
}

// Adds the element `index` steps into a piece, which is `offset` elements into the input.
template <class Fast, class Running>
__device__ __forceinline__ void add_one(const FastJob<Fast>& job, Running& running, int& count, int& skipped,
                                        int64_t offset, int index) {
  const Lines& lines = job.common.lines;
  Chunk<typename Fast::Bits, 1> one{{}, {}, {}, 1, index, 1};
  one.x[0] = static_cast<typename Fast::Bits>(load_bits(lines.type, lines.data, offset));
  add_chunk(job, running, count, skipped, one);
}

// With the registers of four blocks, scalar loads spill, and take up to a fifth longer.
template <class Fast, class Loads>
__global__ void __launch_bounds__(kTileThreads, Loads::kWidth == 1 ? lesser(Fast::kBlocks, 3) : Fast::kBlocks)
    fast_kernel(const __grid_constant__ FastJob<Fast> job) {
  using General = typename Fast::General;
  const Tiling& tiling = job.tiling;
  const Lines& lines = job.common.lines;
  const Place place(tiling, lines.count);
  Offsets start = job.kept.at(place.present ? static_cast<uint32_t>(place.number) : 0, lines.origin);

  // Steps are counted in 32 bits: from the start of the line if it is nested, and else of the piece.
  const int64_t piece_start = place.piece * tiling.piece_steps;
  auto steps = static_cast<unsigned>(lesser(tiling.piece_steps, job.steps - piece_start));
  const unsigned first = job.reduced.depth > 1 ? static_cast<unsigned>(piece_start) : 0;
  start = start.moved(piece_start - first, job.reduced.levels[0].jump);

  auto running =
      job.fast.start([&] { return centre_of(lines, job.reduced, start, job.sizes.log_size, first, steps); });
  int count = 0;
  int skipped = 0;
  const auto team = static_cast<unsigned>(tiling.team);
  int head = 0;
  if constexpr (Loads::kWidth > 1 && Fast::kOperands == 1) {
    if (job.peels) {
      // The elements before the piece's first whole vector, and after its last, come one by one.
      const int64_t rest = lines.length - (piece_start * Loads::kWidth);
      const int length = place.piece + 1 < tiling.pieces ? steps * Loads::kWidth : static_cast<int>(rest);
      const uintptr_t address = (reinterpret_cast<uintptr_t>(lines.data) >> job.sizes.log_size) + start.input;
      head = static_cast<int>(-address % Loads::kWidth);
      steps = (length - head) / Loads::kWidth;
      const int inner = steps * Loads::kWidth;
#pragma unroll 1
      for (int k = place.rank; place.present && k < length - inner; k += tiling.team) {
        const int index = k < head ? k : k + inner;
        add_one(job, running, count, skipped, start.input + index, index);
      }
      start.input += head;
    }
  }
  int left = place.present ? static_cast<int>(tiling.by_team.quotient(steps + team - 1 - place.rank)) : 0;
#pragma unroll 1
  for (unsigned step = first + place.rank; left > 0; left -= Loads::kSteps, step += Loads::kSteps * team) {
    const unsigned present = (1U << lesser(left, Loads::kSteps)) - 1;
    Loads::load(lines, job.sizes, {job.reduced, start, step, team, present}, [&](auto& chunk) {
      chunk.first += head;
      add_chunk(job, running, count, skipped, chunk);
    });
  }

  Share<typename Fast::State> share{settled(running), count, skipped};
  merge_teams(share, tiling, place);
  bool in_doubt = false;
  if (place.leads() && (tiling.pieces > 1 || !job.fast.put(job.common, share, start.result, job.depth))) {
    const General general =
        job.fast.general(job.common, share, {(piece_start - first) * Loads::kWidth, job.depth});
    if (tiling.pieces > 1) {
      static_cast<General*>(job.states)[(place.number * tiling.pieces) + place.piece] = general;
    } else {
      in_doubt = !put_general(job.common, general, place.number);
    }
  }
  if (tiling.pieces == 1) settle_doubts<General>(job.common, in_doubt, place.number);
}

// Lines of a few elements are read in quads, and a thread has several lines, to keep enough loads in flight.
inline constexpr int kQuad = 4;
inline constexpr int kShortBlocks = 4;  // unless a Fast needs the most registers

template <class Fast>
inline constexpr int kQuads = ScalarLoads<Fast>::kSteps / kQuad;

template <class Fast>
struct ShortJob : FastJob<Fast> {
  int log_quads;                             // in a line
  int64_t bytes[ScalarLoads<Fast>::kSteps];  // from the start of a load's line
  unsigned present;                          // a bit for each load
};

// `bits` is an element of a line.
template <class Fast>
__device__ auto start_from(const FastJob<Fast>& job, typename Fast::Bits bits) {
  return job.fast.start([&] {
    Chunk<typename Fast::Bits, 1> one{{bits}, {}, {}, 1};
    const float value = one.template floats<float>(one.x, job.common.lines.type)[0];
    return is_finite(value) ? value : 0;
  });
}

// Reads a line again for its General. False if that leaves it in doubt.
template <class Fast>
__device__ bool put_short_line(const FastJob<Fast>& job, unsigned number) {
  const Lines& lines = job.common.lines;
  const Offsets start = job.kept.at(number, lines.origin);
  auto running = start_from(job, load_bits(lines.type, lines.data, start.input));
  int count = 0;
  int skipped = 0;
#pragma unroll 1
  for (int step = 0; step < lines.length; ++step)
    add_one(job, running, count, skipped, job.reduced.at(step, start).input, step);
  const Share<typename Fast::State> share{settled(running), count, skipped};
  return put_general(job.common, job.fast.general(job.common, share, {0, job.depth}), number);
}

template <class Fast>
__global__ void __launch_bounds__(kTileThreads, Fast::kBlocks == 2 ? 2 : kShortBlocks)
    short_kernel(const __grid_constant__ ShortJob<Fast> job) {
  using Bits = typename Fast::Bits;
  const Lines& lines = job.common.lines;
  const unsigned first = (blockIdx.x * (kTileThreads * kQuads<Fast> >> job.log_quads)) + threadIdx.x;
  const auto number_of = [&](int quad) { return first + ((quad >> job.log_quads) * kTileThreads); };

  Several<Bits, kQuad> loaded[kQuads<Fast>];
  int64_t results[kQuads<Fast>];
#pragma unroll
  for (int quad = 0; quad < kQuads<Fast>; ++quad) {
    const Offsets start = job.kept.at(number_of(quad), lines.origin);
    results[quad] = start.result;
    const char* line = static_cast<const char*>(lines.data) + (start.input << job.sizes.log_size);
    asm("" : "+l"(line));  // or each load would add up its parts again
    Several<const char*, kQuad> from;
#pragma unroll
    for (int k = 0; k < kQuad; ++k) from[k] = line + job.bytes[(quad * kQuad) + k];
    load_sized<Fast::kLeastSize>(job.sizes.log_size, loaded[quad].of, from,
                                 number_of(quad) < lines.count ? job.present >> (quad * kQuad) : 0);
  }

  // A call would spill those registers, so what needs one is left for later.
  unsigned left = 0;
  auto running = start_from(job, 0);
  int count = 0;
  int skipped = 0;
#pragma unroll
  for (int quad = 0; quad < kQuads<Fast>; ++quad) {
    const int done = (quad & job.log_quads) * kQuad;
    if (quad % 2 == 0 || job.log_quads == 0) {
      running = start_from(job, loaded[quad][0]);
      count = 0;
      skipped = 0;
    }
    Chunk<Bits, kQuad> chunk{loaded[quad], {}, {}, (job.present >> done) & ((1U << kQuad) - 1), done, 1};
    if (Fast::kLeastSize == 1 && lines.type == DType::boolean) {
#pragma unroll
      for (Bits& bits : chunk.x.of) bits = lesser<Bits>(bits, 1);
    }
    add_chunk<Fast>(job, running, count, skipped, chunk);
    if ((quad % 2 == 0 && job.log_quads != 0) || number_of(quad) >= lines.count) continue;
    const Share<typename Fast::State> share{settled(running), count, skipped};
    if (!job.fast.put(job.common, share, results[quad], job.depth)) left |= 1U << quad;
  }
  if (__syncthreads_or(left != 0) == 0) return;
#pragma unroll 1
  for (int quad = job.log_quads; quad < kQuads<Fast>; quad += 1 + job.log_quads) {
    const bool in_doubt = ((left >> quad) & 1) != 0 && !put_short_line<Fast>(job, number_of(quad));
    settle_doubts<typename Fast::General>(job.common, in_doubt, number_of(quad));
  }
}

template <class Fast>
FastJob<Fast> fast_job(const LineJob& common, const Tiling& tiling, int width, int depth) {
  const Lines& lines = common.lines;
  const OperandSizes sizes{std::countr_zero<unsigned>(size_of(lines.type)),
                           std::countr_zero<unsigned>(size_of(lines.second_type)),
                           lines.reduced.loops[0].stride.second == 0};
  return {{tiling, nullptr},
          Fast(common),
          sizes,
          static_cast<int>(lesser<int64_t>(depth, lines.length)),
          lines.length / width,
          vectors_of(lines) == Vectors::peeled,
          Walk::of(lines.kept),
          Walk::of(lines.reduced, width),
          common};
}

template <class Fast, class Loads>
void launch_loads(const LineJob& common, cudaStream_t stream) {
  const Kernel<FastJob<Fast>> kernel(fast_kernel<Fast, Loads>, kTileWarps);
  const Tiling tiling =
      plan_tiles(common.lines, {Loads::kWidth, Loads::kSteps, Fast::kMergeBatches, kernel.resident_blocks()});
  // A chunk has at least 8 elements and at most 16, a thread peels at most 30, and a team merges in at most
  // 8 steps.
  const auto depth = static_cast<int>(tiling.piece_steps * Loads::kWidth / tiling.team / 8) + 16 + 30 + 8;
  FastJob<Fast> job = fast_job<Fast>(common, tiling, Loads::kWidth, depth);
  launch_tiles<typename Fast::General>(kernel, job, stream);
}

template <class Fast>
ShortJob<Fast> short_job(const LineJob& common) {
  const Lines& lines = common.lines;
  ShortJob<Fast> job{fast_job<Fast>(common, {}, 1, (2 * kQuad) + 1), lines.length > kQuad ? 1 : 0, {}, 0};
  for (int load = 0; load < kQuad * kQuads<Fast>; ++load) {
    const int step = load % (kQuad << job.log_quads);
    if (step >= lines.length) continue;
    job.bytes[load] = lines.reduced.at(step, {}).input * size_of(lines.type);
    job.present |= 1U << load;
  }
  return job;
}

template <class Fast>
void launch_short(const LineJob& common, cudaStream_t stream) {
  const ShortJob<Fast> job = short_job<Fast>(common);
  const int64_t in_block = kTileThreads * kQuads<Fast> >> job.log_quads;
  Kernel<ShortJob<Fast>>(short_kernel<Fast>, kTileWarps)
      .launch(divide_up(common.lines.count, in_block), job, stream);
}

// It has kernels with vector loads for elements of these sizes.
template <class Fast, int... kVectorSizes>
void launch_fast(const LineJob& common, cudaStream_t stream) {
  const Lines& lines = common.lines;
  if constexpr (Fast::kHasShortKernel) {
    if (2 * lines.length <= kQuad * kQuads<Fast> && lines.mask == nullptr)
      return launch_short<Fast>(common, stream);
  }
  AxesLauncher launch = launch_loads<Fast, ScalarLoads<Fast>>;
  if (vectors_of(lines) != Vectors::none)
    ((launch =
          size_of(lines.type) == kVectorSizes ? launch_loads<Fast, VectorLoads<Fast, kVectorSizes>> : launch),
     ...);
  launch(common, stream);
}

}  // namespace onefold::cuda
