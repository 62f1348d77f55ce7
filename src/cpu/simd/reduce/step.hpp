// The unit in which the tiles' kernels read elements: as many as make two vectors of doubles.
#pragma once

#include "cpu/reduce/tiles.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

constexpr int kStep = 2 * kLanes<double>;

// The bits of so many integers as a vector has doubles, each in a lane of 64. GCC 12 takes the generic
// conversion apart.
template <class Bits>
ONEFOLD_INLINE Vector<uint64_t> load_extended(const void* from) {
  using Wide = Vector<uint64_t>;
  constexpr int kSize = sizeof(Bits);
  if constexpr (kSize == 8) return load<Wide>(from);
#if defined(ONEFOLD_TARGET_AVX512)
  if constexpr (kSize == 1) return bit_cast<Wide>(_mm512_maskz_cvtepu8_epi64(0xff, _mm_loadu_si64(from)));
  if constexpr (kSize == 2) return bit_cast<Wide>(_mm512_maskz_cvtepu16_epi64(0xff, load<__m128i>(from)));
  return bit_cast<Wide>(_mm512_maskz_cvtepu32_epi64(0xff, load<__m256i>(from)));
#elif defined(ONEFOLD_TARGET_AVX2)
  if constexpr (kSize == 1) return bit_cast<Wide>(_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int>(from))));
  if constexpr (kSize == 2) return bit_cast<Wide>(_mm256_cvtepu16_epi64(_mm_loadu_si64(from)));
  return bit_cast<Wide>(_mm256_cvtepu32_epi64(load<__m128i>(from)));
#else
  return Wide{load<Bits>(from), load<Bits>(static_cast<const char*>(from) + kSize)};
#endif
}

// Of integers.
template <class T>
struct Step {
  Vector<int64_t> halves[2];

  // The lanes from `count` on are 0.
  template <bool kWhole>
  ONEFOLD_INLINE static Step read(const T* from, int count) {
    using Bits = BitsOf<T>;
    constexpr uint64_t kSign =
        std::is_signed_v<T> && sizeof(T) < 8 ? uint64_t{1} << ((8 * sizeof(T)) - 1) : 0;
    const auto half = [&](int first) {
      Vector<Bits> few = {};
      if constexpr (!kWhole)
        few = load_first<Bits>(from + first, lesser(greater(count - first, 0), kLanes<double>));
      const Vector<uint64_t> bits = kWhole ? load_extended<Bits>(from + first) : load_extended<Bits>(&few);
      return std::is_same_v<T, BoolByte> ? -(bits != 0) : bit_cast<Vector<int64_t>>((bits ^ kSign) - kSign);
    };
    return {{half(0), half(kLanes<double>)}};
  }
};

template <Floating T>
struct Step<T> {
  using Real = Widened<T>;
  using Mask = decltype(Vector<Real>{} < 0);
  static constexpr int kVectors = kStep / kLanes<Real>;

  // The same elements twice. What a kernel does not use is never made.
  Vector<Real> vectors[kVectors];
  Doubles halves[2];

  // `make(k)` gives vector k.
  template <class Make>
  ONEFOLD_INLINE static Step of(Make make) {
    if constexpr (kVectors == 2) {
      const Doubles first = make(0);
      const Doubles second = make(1);
      return {{first, second}, {first, second}};
    } else {
      const Vector<float> all = make(0);
      return {{all}, {to_doubles(half_of<float>(all, 0)), to_doubles(half_of<float>(all, 1))}};
    }
  }

  ONEFOLD_INLINE static int count_in(int vector, int count) {
    return lesser(greater(count - (vector * kLanes<Real>), 0), kLanes<Real>);
  }

  // Here and below, the lanes from `count` on are 0.
  template <bool kWhole>
  ONEFOLD_INLINE static Step read(const T* from, int count) {
    if constexpr (kWhole && sizeof(T) == 4) {
      return {{load_floats(from)}, {load_doubles(from), load_doubles(from + kLanes<double>)}};
    } else if constexpr (sizeof(T) < 8) {
      return of([&](int /*vector*/) { return kWhole ? load_floats(from) : load_floats(from, count); });
    } else {
      return of([&](int k) {
        return kWhole ? load_doubles(from + (k * kLanes<double>))
                      : load_first<double>(from + (k * kLanes<double>), count_in(k, count));
      });
    }
  }

  template <bool kWhole>
  ONEFOLD_INLINE static Mask lanes_below(int vector, int count) {
    if (kWhole) return ~Mask{};
    Mask numbers;
    for (int lane = 0; lane < kLanes<Real>; ++lane) numbers[lane] = lane;
    return numbers < count - (vector * kLanes<Real>);
  }

  template <bool kWhole>
  ONEFOLD_INLINE static Step all(Real value, int count) {
    return of([&](int k) { return lanes_below<kWhole>(k, count) ? SimdLanes<Real>::all(value) : 0; });
  }

  // The lanes of one vector whose byte is not 0.
  template <bool kWhole>
  ONEFOLD_INLINE static Mask admitted(const uint8_t* bytes, int vector, int count) {
    Vector<uint8_t, 16> flags = {};
    if constexpr (kWhole) {
      uint64_t words[2] = {};
      __builtin_memcpy(words, bytes + (vector * kLanes<Real>), kLanes<Real>);
      flags = bit_cast<Vector<uint8_t, 16>>(Vector<uint64_t, 2>{words[0], words[1]});
    } else {
      const Vector<uint8_t> few =
          load_first<uint8_t>(bytes + (vector * kLanes<Real>), count_in(vector, count));
      __builtin_memcpy(&flags, &few, sizeof flags);
    }
    return bytes_to_lanes<Mask>(flags) > 0;
  }
};

// Adds a step of a job's arrays to a State of step_sums.hpp.
template <class State>
class StepReader {
  using T = typename State::Element;
  using Real = Widened<T>;

 public:
  ONEFOLD_INLINE StepReader(const LineJob& job, const Block& block)
      : x_(static_cast<const T*>(block.x)),
        y_(static_cast<const T*>(block.y)),
        mask_(block.mask),
        y_step_(block.step.second),
        skip_nan_(job.outputs.query.skip_nan) {}

  ONEFOLD_INLINE Offsets along(Offsets at, int elements) const { return at.moved(elements, {1, y_step_, 1}); }

  // kLocality is that of __builtin_prefetch.
  template <int kLocality>
  ONEFOLD_INLINE void prefetch(Offsets at, Offsets ahead) const {
    constexpr int kBytes = kStep * sizeof(T);
    prefetch_ahead<kBytes, kLocality>(x_ + at.input, ahead.input * sizeof(T));
    if constexpr (State::kOperands == 2)
      prefetch_ahead<kBytes, kLocality>(y_ + at.second, ahead.second * sizeof(T));
    if (State::kCounts && mask_ != nullptr) prefetch_ahead<1, kLocality>(mask_ + at.mask, ahead.mask);
  }

  template <bool kWhole>
  ONEFOLD_INLINE void add(State& state, Offsets at, int count) const {
    const auto x = Step<T>::template read<kWhole>(x_ + at.input, count);
    if constexpr (State::kCounts) {
      state.add(Step<T>::of([&](int k) {
                  auto counts = mask_ != nullptr
                                    ? Step<T>::template admitted<kWhole>(mask_ + at.mask, k, count)
                                    : Step<T>::template lanes_below<kWhole>(k, count);
                  if (skip_nan_) counts &= x.vectors[k] == x.vectors[k];
                  state.count(k, counts);
                  return bit_cast<Vector<Real>>(bit_cast<decltype(counts)>(x.vectors[k]) & counts);
                }),
                x);
    } else if constexpr (State::kOperands == 2) {
      state.add(x, y_step_ == 0 ? Step<T>::template all<kWhole>(y_[at.second], count)
                                : Step<T>::template read<kWhole>(y_ + at.second, count));
    } else {
      state.add(x, x);
    }
  }

 private:
  const T* x_;
  const T* y_;
  const uint8_t* mask_;
  int64_t y_step_;
  bool skip_nan_;
};

}  // namespace
}  // namespace onefold::cpu
