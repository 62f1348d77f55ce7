// The Fast for the least and the greatest element, and their indices.
#pragma once

#include "cuda/reduce/axes/kernels.cuh"
#include "select/sort_key.hpp"

namespace onefold::cuda {

// No float has the key 0 or all ones, so a NaN counts as both, and wins both searches.
template <class Key>
struct FastExtremes : FastBase {
  using Bits = Key;
  using General = ExtremeState;
  static constexpr int kLeastSize = sizeof(Key) == 8 ? 8 : 1;

  struct State {
    Key least = ~Key{};
    Key greatest = 0;
    int least_index = INT32_MAX;
    int greatest_index = INT32_MAX;

    __device__ void merge(const State& other) {
      if (other.least < least || (other.least == least && other.least_index < least_index))
        least_index = other.least_index;
      if (other.greatest > greatest || (other.greatest == greatest && other.greatest_index < greatest_index))
        greatest_index = other.greatest_index;
      least = lesser(least, other.least);
      greatest = greater(greatest, other.greatest);
    }
  };

  DType type;
  bool locates[2];  // by Search
  bool is_plain;    // one end is wanted, or its index
  SortKeys<Key> keys;
  Key least_number;
  Key greatest_number;

  explicit FastExtremes(const LineJob& job)
      : type(job.lines.type),
        locates{job.outputs.query.wants(kArgmin), job.outputs.query.wants(kArgmax)},
        is_plain(std::has_single_bit(job.outputs.query.wanted) && !job.outputs.query.wants(kFormula) &&
                 !job.outputs.query.has_initial),
        keys(type),
        least_number(is_float(type) ? keys.key(keys.top | keys.infinity) : 0),
        greatest_number(is_float(type) ? keys.key(keys.infinity) : keys.ones()) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  template <class Chunk>
  __device__ void add(State& state, const Chunk& chunk) const {
    constexpr int kCount = Chunk::kCount;
    Several<Key, kCount> own;
#pragma unroll
    for (int k = 0; k < kCount; ++k) own[k] = keys.key(chunk.x[k]);
    State found;
    const auto include = [&](int k) {
      found.least = lesser(found.least, own[k]);
      found.greatest = greater(found.greatest, own[k]);
    };
    if (chunk.is_full()) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) include(k);
    } else {
      if (chunk.present == 0) return;
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (chunk.has(k)) include(k);
      }
    }
    const auto first_of = [&](auto matches) {
      unsigned those = 0;
#pragma unroll
      for (int k = 0; k < kCount; ++k) those |= matches(own[k]) ? 1U << k : 0;
      return chunk.index(__ffs(static_cast<int>(those & chunk.present)) - 1);
    };
    if (found.least < least_number || found.greatest > greatest_number) {
      const int index = first_of([&](Key key) { return key < least_number || key > greatest_number; });
      found = {0, ~Key{}, index, index};
    } else {
      if (locates[kLeast] && found.least <= state.least)
        found.least_index = first_of([&](Key key) { return key == found.least; });
      if (locates[kGreatest] && found.greatest >= state.greatest)
        found.greatest_index = first_of([&](Key key) { return key == found.greatest; });
    }
    state.merge(found);
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    const State& state = share.state;
    if (!is_plain || share.count == 0 || state.greatest > greatest_number) return false;
    const Outputs& out = job.outputs;
    const bool is_least = out.query.wants_any((1U << kMin) | (1U << kArgmin));
    if (locates[kLeast] || locates[kGreatest]) {
      static_cast<int64_t*>(out.targets.of[is_least ? kArgmin : kArgmax])[at] =
          is_least ? state.least_index : state.greatest_index;
    } else {
      store_bits(size_of(type), out.targets.of[is_least ? kMin : kMax], at,
                 keys.bits(is_least ? state.least : state.greatest));
    }
    return true;
  }

  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece piece) const {
    const State& state = share.state;
    General general;
    Best* best = general.extremes.best;
    if (state.greatest > greatest_number) {
      best[kFirstNan] = {0, piece.first + state.least_index};
    } else if (share.count > 0) {
      best[kLeast] = {~rank_of_bits(type, keys.bits(state.least)), piece.first + state.least_index};
      best[kGreatest] = {rank_of_bits(type, keys.bits(state.greatest)), piece.first + state.greatest_index};
    }
    return general;
  }
};

// The Fast for any query of Pass::everything, from one for the moments, whose General is a FullState.
template <class Moments>
struct WithExtremes : FastBase {
  using Bits = typename Moments::Bits;
  using Extremes = FastExtremes<Bits>;
  using General = FullState;
  static constexpr int kBlocks = 2;
  static constexpr int kMergeBatches = 2 * Moments::kMergeBatches;
  static constexpr bool kHasShortKernel = sizeof(Bits) == 8;

  struct State {
    typename Moments::State moments;
    typename Extremes::State ends;

    __device__ void merge(const State& other) {
      moments.merge(other.moments);
      ends.merge(other.ends);
    }
  };

  template <class OfMoments>
  struct Running {
    OfMoments moments;
    typename Extremes::State ends;

    __device__ State settled() { return {cuda::settled(moments), ends}; }
  };

  Moments moments;
  Extremes extremes;

  explicit WithExtremes(const LineJob& job) : moments(job), extremes(job) {}

  __device__ auto start(auto centre) const {
    return Running<decltype(moments.start(centre))>{moments.start(centre), {}};
  }

  __device__ void add(auto& running, const auto& chunk) const {
    moments.add(running.moments, chunk);
    extremes.add(running.ends, chunk);
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int depth) const {
    return moments.put(job, share.with(share.state.moments), at, depth);
  }

  __device__ General general(const LineJob& job, const Share<State>& share, Piece piece) const {
    General general = moments.general(job, share.with(share.state.moments), piece);
    general.ends = extremes.general(job, share.with(share.state.ends), piece);
    return general;
  }
};

}  // namespace onefold::cuda
