// How a tile's lines lie in shared memory, get there, and reach the tensor cores.
//
// With V elements in a vector of 16 bytes, a patch is 8 V lines by 4 V steps. Lane 4 g + t has V of its
// vectors: the square of the lines from V g on and the steps from V t on. A vector is one line's or one
// step's, as the side lies in memory, so that it can be copied as it is.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/matmul/steps.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

inline constexpr int kLookWarps = 4;
inline constexpr int kLookThreads = kLookWarps * kWarp;
inline constexpr int kStageDepth = 16;

template <class T>
struct alignas(16) Packet {
  static constexpr int kSize = 16 / sizeof(T);

  T of[kSize];
};

// Where a lane's vector lies among 32. Both the copies and the reads are then free of bank conflicts.
__device__ inline int place_of(bool along, int g, int t) {
  return along ? (4 * g) + t : (8 * t) + (g ^ (2 * t));
}

// A lane's part of a patch.
template <class T>
struct Square {
  static constexpr int kSize = Packet<T>::kSize;

  T of[kSize][kSize];  // [line][step]

  __device__ __forceinline__ Square(const Packet<T>* patch, bool along) {
    Packet<T> packets[kSize];
#pragma unroll
    for (int n = 0; n < kSize; ++n)
      packets[n] = patch[(n * kWarp) + place_of(along, lane_id() / 4, lane_id() % 4)];
#pragma unroll
    for (int n = 0; n < kSize * kSize; ++n) {
      const T straight = packets[n / kSize].of[n % kSize];
      const T turned = packets[n % kSize].of[n / kSize];
      of[n / kSize][n % kSize] = along ? straight : turned;
    }
  }
};

// A thread's vectors of one stage, where they cannot be copied whole. It has one in each group of 8 V lines.
template <class T, int kGroups>
struct ElementCopy {
  static constexpr int kSize = Packet<T>::kSize;
  static constexpr int kGroupLines = 8 * kSize;

  Side side;
  const char* first_element;
  const double* centres;  // from that element's line on, or null
  int step;               // of that element, in the stage
  int steps;              // in the stage
  int lines_left;

  template <class Word, class Use>
  __device__ __forceinline__ void for_each_element(Use use) const {
    const Word* first = reinterpret_cast<const Word*>(first_element);
#pragma unroll
    for (int n = 0; n < kSize; ++n, first += side.lies_along_lines ? side.step : side.stride) {
      const int lines =
          step + (side.lies_along_lines ? n : 0) < steps ? lines_left - (side.lies_along_lines ? 0 : n) : 0;
      const Word* from = first;
#pragma unroll
      for (int group = 0; group < kGroups; ++group, from += kGroupLines * side.stride) {
        if (group * kGroupLines < lines) use(group, n, from);
      }
    }
  }

  // All loads are on their way before the first is waited for.
  template <class Word>
  __device__ __forceinline__ void convert(Packet<T>* to) const {
    Word words[kGroups][kSize] = {};
    for_each_element<Word>([&](int group, int n, const Word* from) { words[group][n] = __ldg(from); });
    const DType type = side.type;
    const auto put = [&](auto value_of_word) {
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        Packet<T> packet;
#pragma unroll
        for (int n = 0; n < kSize; ++n) packet.of[n] = value_of_word(words[group][n]);
        to[group * kLookThreads] = packet;
      }
    };
    if constexpr (sizeof(Word) == 8) {
      put([&](Word word) {
        return type == DType::int64 ? as_double(DType::int64, word) : as_double(DType::uint64, word);
      });
    } else if (sizeof(Word) == 4 && type == DType::float32) {
      put([](Word word) { return bit_cast<float>(uint32_t{word}); });
    } else if (sizeof(Word) == 2 && is_float(type)) {
      put([&](uint16_t word) {
        return type == DType::float16 ? float{Float16{word}} : float{BFloat16{word}};
      });
    } else {
      using Whole = std::conditional_t<sizeof(Word) == 4, int64_t, int>;
      const bool is_signed = is_signed_integer(type);
      const Whole most = type == DType::boolean ? 1 : static_cast<Word>(-1);
      put([&](Word word) {
        return static_cast<T>(is_signed ? Whole{static_cast<std::make_signed_t<Word>>(word)}
                                        : lesser<Whole>(word, most));
      });
    }
  }

  // Steps past the last become 0 once they are centred. A centre is an element, so T holds it.
  __device__ __forceinline__ void fill_up(Packet<T>* to) const {
    ONEFOLD_ROLLED
    for (int k = 0; k < kGroups * kSize; ++k) {
      const int line = (k / kSize * kGroupLines) + (side.lies_along_lines ? 0 : k % kSize);
      if (line < lines_left && step + (side.lies_along_lines ? k % kSize : 0) >= steps)
        to[k / kSize * kLookThreads].of[k % kSize] = centres != nullptr ? static_cast<T>(centres[line]) : 0;
    }
  }
};

// Out of line, to keep the common loop short. Returns the first element of the next stage.
template <class T, int kGroups>
__device__ __noinline__ const char* copy_elements(ElementCopy<T, kGroups> copy, unsigned first_packet) {
  Packet<T>* to = dynamic_shared<Packet<T>>() + first_packet;
  const int size = size_of(copy.side.type);
  if (copy.side.type == dtype_of<T>) {
    copy.template for_each_element<T>([&](int group, int n, const T* from) {
      __pipeline_memcpy_async(to[group * kLookThreads].of + n, from, sizeof(T));
    });
  } else if (size == 2) {
    copy.template convert<uint16_t>(to);
  } else if (sizeof(T) == 4 || size == 1) {
    copy.template convert<uint8_t>(to);
  } else if constexpr (sizeof(T) == 8) {
    size == 4 ? copy.template convert<uint32_t>(to) : copy.template convert<uint64_t>(to);
  }
  if (copy.steps < kStageDepth) copy.fill_up(to);
  return copy.first_element + (kStageDepth * copy.side.step * size);
}

// Copies one side's kLines lines, a stage at a time.
// Lines past the side's last are left as they are, since nobody reads their entries.
template <class T, bool kOfColumns, int kLines>
class SideCopier {
  static constexpr int kSize = Packet<T>::kSize;
  static constexpr int kGroupLines = 8 * kSize;
  static constexpr int kGroups = kLines / kGroupLines;

 public:
  static constexpr int kPackets = kGroups * kLookThreads;

  // For the lines from `first_line` on, and `depth` steps from `first` on.
  __device__ SideCopier(const Panel& panel, int64_t batch, int64_t first_line, int64_t first, int64_t depth)
      : panel_(panel) {
    const bool along = side().lies_along_lines;
    const int g = along ? lane_id() / 4 : lane_id() % 8;
    const int t = along ? lane_id() % 4 : lane_id() / 8;
    const int line = (kSize * g) + (along ? warp_id() % kSize : 0);
    step_ = (warp_id() / kSize * 4 * kSize) + (kSize * t) + (along ? 0 : warp_id() % kSize);
    place_ = (warp_id() * kWarp) + place_of(along, g, t);
    lines_left_ = static_cast<int>(lesser<int64_t>(side().count - first_line, kLines)) - line;
    number_ = static_cast<int>(panel.line_number(kOfColumns, batch, first_line + line));
    const int size = size_of(side().type);
    next_ =
        static_cast<const char*>(side().data) +
        ((panel.line_offset(kOfColumns, batch, first_line + line) + ((first + step_) * side().step)) * size);
    const bool has_packets =
        side().type == dtype_of<T> && reinterpret_cast<uintptr_t>(next_) % 16 == 0 &&
        (along ? side().step == 1 : side().stride == 1 && (lines_left_ % kSize == 0 || lines_left_ <= 0));
    whole_stages_ = has_packets ? static_cast<int>(depth / kStageDepth) : 0;
  }

  // Stages come in order. This one has `steps` steps.
  __device__ __forceinline__ void start(int first_packet, int stage, int steps) {
    if (stage < whole_stages_) [[likely]] {
      Packet<T>* to = dynamic_shared<Packet<T>>() + first_packet + place_;
      const T* from = reinterpret_cast<const T*>(next_);
      next_ = reinterpret_cast<const char*>(from + (kStageDepth * side().step));
#pragma unroll
      for (int group = 0; group < kGroups; ++group, from += kGroupLines * side().stride) {
        if (group * kGroupLines < lines_left_) __pipeline_memcpy_async(to + (group * kLookThreads), from, 16);
      }
      return;
    }
    const double* centres = panel_.is_centred() ? panel_.centres + number_ : nullptr;
    next_ =
        copy_elements<T, kGroups>({side(), next_, centres, step_, steps, lines_left_}, first_packet + place_);
  }

 private:
  __device__ const Side& side() const { return panel_.side(kOfColumns); }

  const Panel& panel_;
  const char* next_;
  int step_;
  int place_;
  int lines_left_;
  int number_;
  int whole_stages_;
};

// Adds 8 steps to 16 by 8 entries, on float64 tensor cores where the card has them. PTX defines their
// arithmetic as fused multiply-adds into the sum, which is all that the bounds need.
//
// Lane 4 g + t gives two steps of rows 2 g and 2 g + 1 and of column g, and holds columns 2 t and 2 t + 1 of
// those rows.
__device__ __forceinline__ void multiply_fragment(double2& upper, double2& lower, double2 upper_steps,
                                                  double2 lower_steps, double2 column_steps) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+d"(upper.x), "+d"(upper.y), "+d"(lower.x), "+d"(lower.y)
      : "d"(upper_steps.x), "d"(lower_steps.x), "d"(upper_steps.y), "d"(lower_steps.y), "d"(column_steps.x),
        "d"(column_steps.y));
#else
  const auto quarter = [](double2& sum, double row, double column) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
        : "+d"(sum.x), "+d"(sum.y)
        : "d"(row), "d"(column));
#else
    ONEFOLD_ROLLED
    for (int t = 0; t < 4; ++t) {
      const double a = __shfl_sync(kAllLanes, row, t, 4);
      sum = {fma(a, __shfl_sync(kAllLanes, column, (lane_id() % 4 * 8) + t), sum.x),
             fma(a, __shfl_sync(kAllLanes, column, (lane_id() % 4 * 8) + 4 + t), sum.y)};
    }
#endif
  };
  quarter(upper, upper_steps.x, column_steps.x);
  quarter(lower, lower_steps.x, column_steps.x);
  quarter(upper, upper_steps.y, column_steps.y);
  quarter(lower, lower_steps.y, column_steps.y);
#endif
}

}  // namespace onefold::cuda
