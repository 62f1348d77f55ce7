// A thread's loads from its line, which are in flight together, and the chunks in which a Fast gets them.
#pragma once

#include "cuda/reduce/readers.cuh"
#include "reduce/tiling.hpp"

namespace onefold::cuda {

template <class T, int kItems>
struct Several {
  static constexpr int kCount = kItems;

  T of[kCount];

  __device__ T& operator[](int k) { return of[k]; }
  __device__ T operator[](int k) const { return of[k]; }
};

// Some elements of a line, each as the bits of its type; a true bool is 1. One that is absent has any bits.
// kSize is their size in bytes if they came in vectors, and 0 if one by one.
template <class Bits, int kElements, int kSize = 0>
struct Chunk {
  static constexpr int kCount = kElements;
  static constexpr int kWidth = kSize == 0 ? 1 : 16 / kSize;  // elements in a row
  static constexpr unsigned kAll = (1U << kCount) - 1;

  Several<Bits, kCount> x;
  Several<Bits, kCount> y;  // the second operand
  uint4 packed;             // bytes, as they were loaded
  unsigned present;
  int first;  // the index of x[0] in the piece
  int apart;  // the indices of one row and the next

  __device__ bool has(int k) const { return ((present >> k) & 1) != 0; }
  __device__ bool is_full() const { return present == kAll; }
  __device__ int index(int k) const { return first + (k / kWidth * apart) + (k % kWidth); }

  template <class T>
  __device__ Several<T, kCount> filled(Several<T, kCount> values, T absent) const {
    if (is_full()) return values;
#pragma unroll
    for (int k = 0; k < kCount; ++k) values[k] = has(k) ? values[k] : absent;
    return values;
  }

  // `bits` is x or y, of a float type that T holds.
  template <class T>
  __device__ Several<T, kCount> floats(const Several<Bits, kCount>& bits, DType type, T absent = 0) const {
    Several<T, kCount> values;
    const auto convert = [&](auto from_bits) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) values[k] = from_bits(bits[k]);
    };
    if (sizeof(Bits) == 8 && type == DType::float64) {
      convert([](uint64_t word) { return static_cast<T>(bit_cast<double>(word)); });
    } else if (kSize == 4 || (kSize == 0 && type == DType::float32)) {
      convert([](uint32_t word) { return bit_cast<float>(word); });
    } else if (type == DType::bfloat16) {
      convert([](uint32_t word) { return bit_cast<float>(word << 16); });
    } else {
      convert([](uint16_t word) { return static_cast<float>(Float16{word}); });
    }
    return filled(values, absent);
  }

  // A bit for each NaN among `bits`, which are of `type`.
  __device__ unsigned nans(const Several<Bits, kCount>& bits, DType type) const {
    if (!is_float(type)) return 0;
    const auto size = static_cast<Bits>(format_of(type).sign() - 1);
    const auto infinity = static_cast<Bits>(format_of(type).infinity());
    unsigned found = 0;
#pragma unroll
    for (int k = 0; k < kCount; ++k) found |= (bits[k] & size) > infinity ? 1U << k : 0;
    return found;
  }
};

// The steps first, first + apart, ... of a line. Those that are not `present` are never read.
struct Steps {
  const Walk& walk;
  Offsets start;
  unsigned first;
  unsigned apart;
  unsigned present;

  // These two are for the innermost loop, and elements of 2^log_size bytes. The shift comes last: of a
  // product, ptxas would make each later address by a long multiplication of its own.
  template <Role kRole>
  __device__ int64_t bytes_apart(int log_size) const {
    return (apart * offset_of(kRole, walk.levels[0].jump)) << log_size;
  }

  template <Role kRole>
  __device__ const char* address(const Lines& lines, int log_size, unsigned step) const {
    return static_cast<const char*>(lines.data_of(kRole)) +
           ((offset_of(kRole, start) + (step * offset_of(kRole, walk.levels[0].jump))) << log_size);
  }

  // Of kCount steps from step number `skipped` on.
  template <Role kRole, int kCount>
  __device__ Several<const char*, kCount> addresses(const Lines& lines, int log_size, int skipped = 0) const {
    const unsigned from = first + (skipped * apart);
    const int64_t stride = bytes_apart<kRole>(log_size);
    Several<const char*, kCount> at;
    at[0] = address<kRole>(lines, log_size, from);
#pragma unroll
    for (int k = 1; k < kCount; ++k) at[k] = at[k - 1] + stride;
#pragma unroll 1
    for (int level = 1; level < walk.depth; ++level) {
      const Divisor turns = walk.levels[level].turns;
      const int64_t further = offset_of(kRole, walk.levels[level].jump) << log_size;
#pragma unroll
      for (int k = 0; k < kCount; ++k) at[k] += turns.quotient(from + (k * apart)) * further;
    }
    return at;
  }
};

// Addresses that take one instruction each, and no registers meanwhile.
template <int kAddresses>
struct EvenlyApart {
  static constexpr int kCount = kAddresses;

  const char* first;
  int bytes;

  __device__ const char* operator[](int k) const { return first + (int64_t{bytes} * k); }
};

template <class Stored, class Bits, class Addresses>
__device__ void load_each(Bits* to, const Addresses& from, unsigned present) {
#pragma unroll
  for (int k = 0; k < Addresses::kCount; ++k)
    to[k] = ((present >> k) & 1) != 0 ? Bits(__ldg(reinterpret_cast<const Stored*>(from[k]))) : Bits{};
}

// Elements of any size from kLeastSize up to that of Bits.
template <int kLeastSize, class Bits, class Addresses>
__device__ void load_sized(int log_size, Bits* to, const Addresses& from, unsigned present) {
  if (kLeastSize == sizeof(Bits) || 1 << log_size == sizeof(Bits)) return load_each<Bits>(to, from, present);
  if (sizeof(Bits) == 8 && log_size == 2) return load_each<uint32_t>(to, from, present);
  if (kLeastSize == 2 || log_size == 1) return load_each<uint16_t>(to, from, present);
  load_each<uint8_t>(to, from, present);
}

// Bit 7 of each byte that is not 0.
__device__ inline unsigned nonzero_bytes(unsigned word) {
  return (word | ((word & 0x7f7f7f7fU) + 0x7f7f7f7fU)) & 0x80808080U;
}

// What the loads need to know of the arrays, worked out on the host.
struct OperandSizes {
  int log_size;
  int second_log_size;
  bool second_repeats;  // along the innermost loop
};

// 64 bytes of registers, an element in each.
template <class Fast>
struct ScalarLoads {
  using Bits = typename Fast::Bits;
  static constexpr int kSteps = 64 / sizeof(Bits);
  static constexpr int kWidth = 1;

  template <class Use>
  __device__ static void load(const Lines& lines, const OperandSizes& sizes, const Steps& steps, Use use) {
    Chunk<Bits, kSteps> chunk;
    load_role<Role::input, Fast::kLeastSize>(chunk.x, lines, sizes.log_size, steps);
    if constexpr (Fast::kOperands == 2)
      load_role<Role::second, Fast::kLeastSize>(chunk.y, lines, sizes.second_log_size, steps);
    chunk.present = steps.present;
    if (lines.mask != nullptr) {
      Several<unsigned, kSteps> mask;
      load_role<Role::mask, 1>(mask, lines, 0, steps);
      chunk.present = 0;
#pragma unroll
      for (int k = 0; k < kSteps; ++k) chunk.present |= mask[k] != 0 ? 1U << k : 0;
    }
    if (Fast::kLeastSize == 1 && lines.type == DType::boolean) {
#pragma unroll
      for (Bits& bits : chunk.x.of) bits = lesser<Bits>(bits, 1);
    }
    chunk.first = static_cast<int>(steps.first);
    chunk.apart = static_cast<int>(steps.apart);
    use(chunk);
  }

 private:
  template <Role kRole, int kLeastSize, class To>
  __device__ static void load_role(To& to, const Lines& lines, int log_size, const Steps& steps) {
    constexpr unsigned kAll = (1U << kSteps) - 1;
    const int64_t bytes = steps.bytes_apart<kRole>(log_size);
    if (steps.walk.depth == 1 && steps.present == kAll && bytes == static_cast<int>(bytes))
      return load_sized<kLeastSize>(
          log_size, to.of,
          EvenlyApart<kSteps>{steps.address<kRole>(lines, log_size, steps.first), static_cast<int>(bytes)},
          kAll);
    // Eight at a time, since an address takes two registers.
#pragma unroll
    for (int done = 0; done < kSteps; done += 8) {
      load_sized<kLeastSize>(log_size, to.of + done, steps.addresses<kRole, 8>(lines, log_size, done),
                             steps.present >> done);
    }
  }
};

// Four vectors of 16 bytes. The second operand has the same size, and the mask's bytes lie in a row.
template <class Fast, int kSize>
struct VectorLoads {
  static constexpr int kSteps = 4;
  static constexpr int kWidth = 16 / kSize;

  template <class Use>
  __device__ static void load(const Lines& lines, const OperandSizes& sizes, const Steps& steps, Use use) {
    uint4 x[kSteps];
    uint4 y[kSteps];
    load_each<uint4>(x, steps.addresses<Role::input, kSteps>(lines, kSize / 2), steps.present);
    if constexpr (Fast::kOperands == 2) load_second(y, lines, sizes, steps);
    const uint64_t present = lines.mask != nullptr ? admitted(lines, steps) : whole_steps(steps.present);
#pragma unroll
    for (int step = 0; step < kSteps; step += kSize) {
      if (step > 0 && ((steps.present >> step) & 1) == 0) break;
      if (kSize == 1 && lines.type == DType::boolean) x[step] = as_bools(x[step]);
      Chunk<uint32_t, 16, kSize> chunk;
      chunk.x = unpacked(x + step);
      if constexpr (Fast::kOperands == 2) chunk.y = unpacked(y + step);
      chunk.packed = x[step];
      chunk.present = static_cast<uint16_t>(present >> (step * kWidth));
      chunk.first = static_cast<int>(steps.first + (step * steps.apart)) * kWidth;
      chunk.apart = static_cast<int>(steps.apart) * kWidth;
      use(chunk);
    }
  }

 private:
  __device__ static void load_second(uint4* to, const Lines& lines, const OperandSizes& sizes,
                                     const Steps& steps) {
    const auto from = steps.addresses<Role::second, kSteps>(lines, kSize / 2);
    if (!sizes.second_repeats) return load_each<uint4>(to, from, steps.present);
    unsigned words[kSteps];
    load_each<std::conditional_t<kSize == 4, uint32_t, uint16_t>>(words, from, steps.present);
#pragma unroll
    for (int k = 0; k < kSteps; ++k) {
      const unsigned word = kSize == 4 ? words[k] : words[k] * 0x10001;
      to[k] = {word, word, word, word};
    }
  }

  // A bit for each element of the steps, which are the first few.
  __device__ static uint64_t whole_steps(unsigned steps) {
    return UINT64_MAX >> (64 - (__popc(steps) * kWidth));
  }

  __device__ static uint64_t admitted(const Lines& lines, const Steps& steps) {
    using Bytes = std::conditional_t<kSize == 4, unsigned, std::conditional_t<kSize == 2, uint2, uint4>>;
    Bytes loaded[kSteps];
    load_each<Bytes>(loaded, steps.addresses<Role::mask, kSteps>(lines, 0), steps.present);
    const auto words = bit_cast<Several<unsigned, kWidth>>(loaded);
    uint64_t bits = 0;
    // The product brings the four bytes' top bits together.
#pragma unroll
    for (int k = 0; k < kWidth; ++k)
      bits |= uint64_t{(nonzero_bytes(words[k]) * 0x00204081U) >> 28} << (4 * k);
    return bits;
  }

  __device__ static uint4 as_bools(uint4 bytes) {
    return {nonzero_bytes(bytes.x) >> 7, nonzero_bytes(bytes.y) >> 7, nonzero_bytes(bytes.z) >> 7,
            nonzero_bytes(bytes.w) >> 7};
  }

  __device__ static Several<uint32_t, 16> unpacked(const uint4* vectors) {
    Several<uint32_t, 16> elements;
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      const unsigned word = bit_cast<Several<unsigned, 4>>(vectors[k / kWidth])[k * kSize / 4 % 4];
      elements[k] = (word >> (8 * (k * kSize % 4))) & (UINT32_MAX >> (32 - (8 * kSize)));
    }
    return elements;
  }
};

}  // namespace onefold::cuda
