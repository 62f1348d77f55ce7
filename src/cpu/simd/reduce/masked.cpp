// The exact sum of a masked run of any type. Zeros take the place of what is masked, which vectorises, as
// closing the gaps does not.
#include "cpu/reduce/whole.hpp"
#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

// Returns how many count.
template <class Bits>
int copy_admitted(const void* from, const uint8_t* mask, int count, Bits* __restrict to) {
  constexpr int kPart = 512 / sizeof(Bits);
  int admitted = 0;
  for (int first = 0; first < count; first += kPart) {
    const char* part = static_cast<const char*>(from) + (first * sizeof(Bits));
    prefetch_ahead<kPart * sizeof(Bits)>(part);
    for (int k = 0, size = lesser(kPart, count - first); k < size; ++k) {
      const uint8_t counts = mask[first + k] != 0 ? 1 : 0;
      to[first + k] = load<Bits>(part + (k * sizeof(Bits))) & static_cast<Bits>(-Bits{counts});
      admitted += counts;
    }
  }
  return admitted;
}

}  // namespace

template <>
void add_masked<kThisIsa>(const Elements& run, const uint8_t* mask, Totals& totals) {
  visit(run.type, [&]<class T>() {
    constexpr int kBlock = 8192 / sizeof(T);
    alignas(64) BitsOf<T> block[kBlock];
    for (int64_t first = 0; first < run.count; first += kBlock) {
      const auto count = static_cast<int>(lesser<int64_t>(kBlock, run.count - first));
      totals.count +=
          copy_admitted(static_cast<const T*>(run.data) + first, mask + first, count, +block) - count;
      accumulate_with<kThisIsa>({block, count, run.type}, 0, Pass::sum, totals);
    }
  });
}

}  // namespace onefold::cpu
