#include "cpu/states/plane_sums.hpp"

#include <algorithm>
#include <cmath>

namespace onefold::cpu {

using namespace detail;

// One more kind of number for a term to run on: a product of kFactors elements. Parts that are 0 throughout
// are left out, so the square of a float32 has just one.
template <int kFactors>
struct PlaneSums::Parts {
  static_assert(kFactors <= 4, "an ordinary element's higher powers leave the range of doubles");

  struct Part {
    const double* values;
    double largest;
  };

  PlaneSums* owner;
  int cells;
  int count = 0;
  Part parts[1 << (kFactors - 1)] = {};

  Parts& include(const double* values) {
    const double largest = dispatch([&]<Isa kIsa>() { return largest_magnitude<kIsa>(values, cells); });
    if (largest != 0) parts[count++] = {values, largest};
    return *this;
  }

  template <int kOthers>
  Parts<kFactors + kOthers> operator*(const Parts<kOthers>& other) const {
    Parts<kFactors + kOthers> product{owner, cells};
    for (int k = 0; k < count * other.count; ++k) {
      const double* a = parts[k % count].values;
      const double* b = other.parts[k / count].values;
      double* high = owner->spare_cells();
      double* low = owner->spare_cells();
      dispatch([&]<Isa kIsa>() { multiply<kIsa>(a, b, cells, high, low); });
      product.include(high).include(low);
    }
    return product;
  }

  template <class Function>
  Parts mapped(Function function) const {
    static_assert(kFactors == 1);
    if (count == 0) return *this;
    double* values = owner->spare_cells();
    std::transform(parts[0].values, parts[0].values + cells, values, function);
    return Parts{owner, cells}.include(values);
  }

  friend Parts absolute(const Parts& x) {
    return x.mapped([](double value) { return std::abs(value); });
  }
  friend Parts sign(const Parts& x) {
    return x.mapped([](double value) { return value == 0 ? 0 : std::copysign(1.0, value); });
  }
};

int64_t* PlaneSums::plane(int word) {
  std::vector<int64_t>& values = planes_[word];
  if (values.empty()) {
    values.resize(kColumns + TermTile::kLeastWidth);  // a patch is padded
    used_.insert(std::ranges::upper_bound(used_, word, {}, &StateArray::Plane::word), {word, values.data()});
  }
  return values.data();
}

double* PlaneSums::spare_cells() {
  if (taken_ == spare_.size()) spare_.push_back(std::make_unique_for_overwrite<Cells>());
  return spare_[taken_++]->of;
}

void PlaneSums::add_values(const double* values, double largest, Patch patch, int first, int origin) {
  if (largest == 0) return;
  int digit = std::ilogb(largest) >> 5;
  for (double unit = std::ldexp(1, 32 * digit);; unit *= 0x1p-32, --digit, values = rest_.of) {
    int64_t* digits = plane(origin + digit) + first;
    if (!dispatch([&]<Isa kIsa>() { return take_digit<kIsa>(values, patch, unit, digits, rest_.of); }))
      return;
  }
}

void PlaneSums::add_terms(const TermTile& tile, Patch patch, int first) {
  Parts<1> x{this, patch.cells()};
  Parts<1> y = x;
  x.include(tile.x);
  const auto add = [&](const auto& term, int origin) {
    for (int k = 0; k < term.count; ++k)
      add_values(term.parts[k].values, term.parts[k].largest, patch, first, origin);
    taken_ = 0;
  };
  if (!kind_.is_formula()) {
    add(x, TotalsLayout::kValueOrigin);
    if (kind_.has_squares()) add(x * x, TotalsLayout::kSquareOrigin);
    return;
  }
  visit_terms(kind_.query, [&]<class Terms>() {
    const TermLayout<Terms> layout = kind_.term_layout<Terms>();
    if (Terms::kOperands == 2) y.include(tile.y);
    int k = 0;
    [&]<class... Each>(TermList<Each...> /*list*/) {
      (add(Each::of(x, y), layout.origin_of(k++)), ...);
    }(Terms{});
  });
}

void PlaneSums::clear(int columns) {
  for (const StateArray::Plane& each : used_) std::fill_n(planes_[each.word].data(), columns, 0);
}

}  // namespace onefold::cpu
