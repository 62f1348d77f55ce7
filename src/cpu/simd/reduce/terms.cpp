// Stages elements of any type as doubles, and adds a tile of them to the states of a formula's terms, a lane
// for each.
#include "cpu/reduce/terms.hpp"

#include "cpu/simd/lanes.hpp"
#include "reduce/term_state.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

template <class T>
ONEFOLD_INLINE double widened(const T& element) {
  if constexpr (OneOf<T, int64_t, uint64_t>) {
    return as_double(dtype_of<T>, element);
  } else {
    return static_cast<Widened<T>>(element);
  }
}

template <class T>
void widen(const T* from, int64_t stride, int count, double* to, int to_stride) {
  if (stride == 1 && to_stride == 1) {
    for (int k = 0; k < count; k += 64 / sizeof(T)) prefetch_ahead<1>(from + k, TermTile::kCells * sizeof(T));
    for (int k = 0; k < count; ++k) to[k] = widened(from[k]);
  } else if (stride == 0 && to_stride == 1) {
    const double value = widened(*from);
    for (int k = 0; k < count; ++k) to[k] = value;
  } else {
    for (int k = 0; k < count; ++k) to[k * to_stride] = widened(from[k * stride]);
  }
}

// A state is nothing but doubles, or vectors of them, in the same order.
template <class Terms>
__attribute__((flatten)) void add_columns_of(const TermTile& tile, int rows, int width, bool skip_nan,
                                             char* states) {
  constexpr int kFields = sizeof(TermState<Terms>) / sizeof(double);
  struct Fields {
    Doubles of[kFields];
  };
  for (int column = 0; column < width; column += kLanes<double>) {
    const auto field_of = [&](int lane, int field) {
      return states + ((((column + lane) * kFields) + field) * sizeof(double));
    };
    Fields fields;
    for (int field = 0; field < kFields; ++field) {
      for (int lane = 0; lane < kLanes<double>; ++lane)
        fields.of[field][lane] = load<double>(field_of(lane, field));
    }
    auto state = bit_cast<TermState<Terms, Doubles>>(fields);
    for (int cell = column; cell < rows * width; cell += width) {
      const Doubles y = Terms::kOperands == 2 ? load_doubles(tile.y + cell) : Doubles{};
      state.add(load_doubles(tile.x + cell), y, load_doubles(tile.present + cell) != 0, skip_nan);
    }
    fields = bit_cast<Fields>(state);
    for (int field = 0; field < kFields; ++field) {
      for (int lane = 0; lane < kLanes<double>; ++lane) {
        const double value = fields.of[field][lane];
        __builtin_memcpy(field_of(lane, field), &value, sizeof value);
      }
    }
  }
}

}  // namespace

template <>
void stage<kThisIsa>(const Lines& lines, const Strip& strip, TermTile& tile) {
  const auto copy = [&](Role role, double* cells) {
    visit(lines.type_of(role), [&]<class T>() {
      widen(static_cast<const T*>(lines.data_of(role)) + offset_of(role, strip.start),
            offset_of(role, strip.stride), strip.count, cells + strip.first_cell, strip.cell_stride);
    });
  };
  constexpr uint8_t kPresent = 1;
  copy(Role::input, tile.x);
  if (lines.second != nullptr) copy(Role::second, tile.y);
  if (lines.mask != nullptr) return copy(Role::mask, tile.present);
  widen(&kPresent, 0, strip.count, tile.present + strip.first_cell, strip.cell_stride);
}

template <>
void add_tile<kThisIsa>(const Query& query, const TermTile& tile, int rows, int width, void* states) {
  visit_terms(query, [&]<class Terms>() {
    add_columns_of<Terms>(tile, rows, width, query.skip_nan, static_cast<char*>(states));
  });
}

}  // namespace onefold::cpu
