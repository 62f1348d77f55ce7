// How kernels read a line: a few elements a thread at once, so that their loads are in flight together.
#pragma once

#include "cuda/reduce/readers.cuh"

namespace onefold::cuda {

__device__ __noinline__ inline Offsets offsets_at(const LoopNest& nest, int64_t step, Offsets start) {
  return nest.at(step, start);
}

__device__ inline Line line_of(const Lines& lines, int64_t number) {
  if (lines.kept.depth > 1) return {offsets_at(lines.kept, number, lines.origin), 0, lines.length};
  return {lines.origin.moved(number, lines.kept.loops[0].stride), 0, lines.length};
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
}

// Steps first, first + step, ... of one of a line's arrays. An absent element has the bits 0.
template <class T, int kCount = kBatch<T>, Role kRole = Role::input>
class Batch {
 public:
  __device__ Batch(const Lines& lines, const Line& line, int64_t first, int step)
      : step_(step),
        left_(static_cast<int>(greater<int64_t>(lesser<int64_t>(line.end - first, INT32_MAX), 0))) {
    const auto pick = [](const Offsets& at) { return offset_of(kRole, at); };
    const void* data = lines.data_of(kRole);
    const int64_t stride = pick(lines.reduced.loops[0].stride);
    const int64_t start = pick(line.start) + (first * stride);
    if constexpr (std::is_void_v<T>) {
      int64_t offsets[kCount];
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        offsets[k] = start + (k * step * stride);
        if (lines.is_regular() || k * step >= left_) continue;
        const Offsets at = offsets_at(lines.reduced, first + (k * step), line.start);
        offsets[k] = pick(at);
        masked_ |= lines.admits(at) ? 0 : 1U << k;
      }
      load_any(lines.type_of(kRole), data, offsets);
    } else {
      const StoredFor<T>* from = static_cast<const StoredFor<T>*>(data) + start;
      const int64_t apart = step * stride;
#pragma unroll
      for (int k = 0; k < kCount; ++k, from += apart) bits_[k] = has(k) ? __ldg(from) : 0;
#pragma unroll
      for (auto& bits : bits_) bits = widened<T>(lines.type, static_cast<StoredFor<T>>(bits));
    }
  }

  __device__ bool has(int k) const { return k * step_ < left_ && ((masked_ >> k) & 1) == 0; }
  __device__ bool is_full() const { return (kCount - 1) * step_ < left_ && masked_ == 0; }
  __device__ BitsFor<T> operator[](int k) const { return bits_[k]; }

  // Calls `use(k)` for each element that is there.
  template <class Use>
  __device__ void for_each(Use use) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (has(k)) use(k);
    }
  }

 private:
  __device__ void load_any(DType type, const void* data, const int64_t (&offsets)[kCount]) {
    const auto load = [&]<class Word>(Word) {
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        bits_[k] = has(k) ? __ldg(static_cast<const Word*>(data) + offsets[k]) : 0;
    };
    switch (size_of(type)) {
      case 4: return load(uint32_t{});
      case 8: return load(uint64_t{});
      case 2: return load(uint16_t{});
      default: load(uint8_t{});
    }
#pragma unroll
    for (auto& bits : bits_) bits = type == DType::boolean && bits != 0 ? 1 : bits;
  }

  BitsFor<T> bits_[kCount];
  int step_;
  int left_;
  unsigned masked_ = 0;
};

// Shares a line among `parts` blocks. Calls `use(first)` for each of this thread's batches of `size`
// elements, which are blockDim.x steps apart.
template <class Use>
__device__ void for_each_batch(const Line& line, int size, int64_t part, int64_t parts, Use use) {
  const int64_t span = int64_t{blockDim.x} * size;
#pragma unroll 1
  for (int64_t first = line.first + (part * span) + threadIdx.x; first < line.end; first += parts * span)
    use(first);
}

// Calls `use()` in each lane that is `chosen`, one after another, with the start of `room` zeroed for it.
// Called by a whole warp, for rare work that needs a long accumulator.
template <class Use>
__device__ void take_turns(bool chosen, void* room, int zeroed_words, Use use) {
  for (const int lane : lanes_where(chosen)) {
    for (int k = lane_id(); k < zeroed_words; k += kWarp) static_cast<int64_t*>(room)[k] = 0;
    __syncwarp();
    if (lane_id() == lane) use();
    __syncwarp();
  }
}

}  // namespace onefold::cuda
