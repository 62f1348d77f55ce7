#include "support/samples.hpp"

#include <algorithm>

#include "support/oracle.hpp"

namespace onefold::testing {
namespace {

using std::uint64_t;

template <class Enum>
std::vector<Enum> up_to(Enum last) {
  std::vector<Enum> values;
  for (int k = 0; k <= static_cast<int>(last); ++k) values.push_back(static_cast<Enum>(k));
  return values;
}

class FloatMaker {
 public:
  FloatMaker(DType type, Random& random) : layout_(layout_of(type)), random_(random) {}

  uint64_t make(Kind kind, std::size_t index) {
    const int top = layout_.top_field - 1;
    switch (kind) {
      case Kind::positive: return with_field((top / 2) - below(4)) & ~layout_.sign;
      case Kind::wide:
      case Kind::cancelling: return with_field(below(top + 1));
      case Kind::band: return with_field(centre_ - (below(8) == 0 ? width_ : 0));
      case Kind::drifting:
        return with_field(std::abs((static_cast<int>(index / 97) % (2 * top)) - top) - below(3));
      case Kind::outliers: return with_field(below(700) == 0 ? below(top + 1) : centre_ - below(4));
      case Kind::tiny: return below(4) == 0 ? sign() : with_field(below(2));
      case Kind::huge: return with_field(top - below(2)) & ~(below(4) == 0 ? 0 : layout_.sign);
      case Kind::repeated: return sign() | (below(50) == 0 && width_ % 2 == 0 ? field_bits(top / 2) : 0);
      case Kind::sparse_nan: return below(900) == 0 ? nan() : with_field(centre_ - below(4));
      case Kind::specials:
        if (below(3) == 0)
          return width_ % 2 == 0 ? nan() : field_bits(top + 1) | (width_ % 3 == 0 ? sign() : 0);
        return with_field(centre_ - below(4));
      default: return with_field(centre_ - below(6));
    }
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }
  uint64_t sign() { return below(2) == 0 ? 0 : layout_.sign; }
  uint64_t field_bits(int field) const { return static_cast<uint64_t>(field) << layout_.fraction_bits; }
  uint64_t nan() { return with_field(0) | field_bits(layout_.top_field) | 1; }

  // Fractions of all ones and of all zeros find the carries and the ties.
  uint64_t with_field(int field) {
    const uint64_t mask = field_bits(1) - 1;
    const int pattern = below(8);
    const uint64_t fraction = pattern < 2 ? mask * pattern : random_() & mask;
    return sign() | field_bits(std::clamp(field, 0, layout_.top_field - 1)) | fraction;
  }

  FloatFields layout_;
  Random& random_;
  int centre_ = below(2) == 0 ? layout_.top_field / 2 : below(layout_.top_field);
  int width_ = 12 + below(30);
};

uint64_t make_integer(DType type, Kind kind, Random& random) {
  const uint64_t top_bit = uint64_t{1} << ((8 * size_of(type)) - 1);
  switch (kind) {
    case Kind::narrow: return (random() % 200) - 100;
    case Kind::positive: return random() % 100;
    case Kind::tiny: return is_signed_integer(type) ? top_bit : 0;
    case Kind::huge: return is_signed_integer(type) ? top_bit - 1 : ~uint64_t{0};
    case Kind::repeated: return (random() % 3) - 1;
    case Kind::outliers: return random() % 700 == 0 ? random() : 0;
    case Kind::band: return top_bit - (random() % 2);
    default: return random();
  }
}

}  // namespace

std::vector<DType> all_types() { return up_to(DType::float64); }
std::vector<Kind> all_kinds() { return up_to(Kind::specials); }

Sample make_sample(DType type, Kind kind, std::size_t size, Random& random) {
  std::vector<uint64_t> bits(size);
  FloatMaker floats(type, random);
  for (std::size_t k = 0; k < size; ++k) {
    bits[k] = is_float(type) ? floats.make(kind, k) : make_integer(type, kind, random);
  }
  if (kind == Kind::cancelling && is_float(type) && size > 3) {
    for (std::size_t k = 0; k < (size - 2) / 2; ++k) bits[size - 1 - k] = bits[k] ^ layout_of(type).sign;
    std::ranges::shuffle(bits, random);
  }
  Sample sample{type, {}};
  for (const uint64_t element : bits) sample.push(element);
  return sample;
}

}  // namespace onefold::testing
