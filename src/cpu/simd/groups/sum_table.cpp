// Finds the cells and the parts of a batch with SIMD; only the additions are left to scalar code.
#include "cpu/groups/groups.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;
using Parts = Vector<int64_t>;

// Copies the rows in C order. Where they lie so already, the loop vectorises.
template <class Stored, class To, class Convert>
ONEFOLD_INLINE void read_rows(const void* data, Role role, const KeyedLines& keyed, int64_t first_row,
                              int rows, int columns, To* to, Convert convert) {
  const int64_t stride = offset_of(role, keyed.lines.reduced.loops[0].stride);
  const int64_t apart = offset_of(role, keyed.lines.kept.loops[0].stride);
  const Stored* from = static_cast<const Stored*>(data) + (first_row * stride);
  if (stride == columns && (columns == 1 || apart == 1)) {
    prefetch_ahead<CellBatch::kMost * sizeof(Stored)>(from);
    for (int k = 0; k < rows * columns; ++k) to[k] = convert(from[k]);
    return;
  }
  for (int row = 0; row < rows; ++row) {
    for (int k = 0; k < columns; ++k) to[(row * columns) + k] = convert(from[(row * stride) + (k * apart)]);
  }
}

// False if any is -1.
bool find_cells(const KeyedLines& keyed, int64_t first_row, int rows, int32_t* cells) {
  const Lines& lines = keyed.lines;
  const auto columns = static_cast<int>(keyed.columns());
  const auto groups = static_cast<uint64_t>(keyed.groups);
  visit(lines.key_type, [&]<class T>() {
    if constexpr (!Floating<T>) {
      using Label = std::conditional_t<sizeof(T) == 1, uint8_t, T>;
      read_rows<Label>(lines.keys, Role::key, keyed, first_row, rows, 1, cells, [groups](Label bits) {
        const int64_t label =
            sizeof(T) > 1 ? bits : integer_of(type_of<T>(), load_bits(type_of<T>(), &bits, 0));
        return static_cast<int32_t>(label) | (static_cast<uint64_t>(label) < groups ? 0 : -1);
      });
    }
  });
  for (int row = columns > 1 ? rows - 1 : -1; row >= 0; --row) {
    const int32_t group = cells[row];
    for (int k = 0; k < columns; ++k) cells[(row * columns) + k] = group < 0 ? -1 : (group * columns) + k;
  }
  if (lines.mask != nullptr) {
    int32_t hidden[CellBatch::kMost];
    read_rows<uint8_t>(lines.mask, Role::mask, keyed, first_row, rows, columns, hidden,
                       [](uint8_t admitted) { return admitted != 0 ? 0 : -1; });
    for (int k = 0; k < rows * columns; ++k) cells[k] |= hidden[k];
  }
  int32_t all = 0;
  for (int k = 0; k < rows * columns; ++k) all |= cells[k];
  return all >= 0;
}

// False if any is a misfit.
template <int kWords>
bool split_values(const TableScale scale, const double* values, const double* lows, CellBatch& batch) {
  using L = SimdLanes<double>;
  const Doubles shifters[] = {L::all(scale.shifter(0)), L::all(scale.shifter(greater(kWords - 1, 0)))};
  const double limit = kWords == 0 ? infinity<double>() : scale.limit();
  Parts any = {};
  for (int k = 0, count = batch.count; k < count; k += kLanes<double>) {
    Doubles rest = load_doubles(values + k);
    Parts fits = absolute(rest) < limit;
    Parts parts[2];
    for (int word = 0; word < kWords; ++word) {
      if (word == 1 && lows != nullptr) rest += load_doubles(lows + k);
      parts[word] = TableScale::take_part<Parts>(rest, shifters[word]);
    }
    if (kWords > 0) fits &= rest == 0;
    for (int word = 0; word < kWords; ++word) store(batch.parts[word] + k, parts[word] & fits);
    store(batch.misfits + k, ~fits);
    any |= ~fits;
  }
  return !any_lane(any);
}

}  // namespace

template <>
bool split_rows<kThisIsa>(const KeyedLines& keyed, const TableScale& scale, int64_t first_row, int rows,
                          CellBatch& batch) {
  const Lines& lines = keyed.lines;
  const auto columns = static_cast<int>(keyed.columns());
  batch.count = rows * columns;
  const bool all_count = find_cells(keyed, first_row, rows, batch.cells);
  if (scale.words == 0 && !is_float(lines.type) && all_count) return true;
  alignas(64) double values[CellBatch::kMost + kLanes<double>];
  alignas(64) double lows[CellBatch::kMost + kLanes<double>];
  for (int k = 0; k < kLanes<double>; ++k) values[batch.count + k] = lows[batch.count + k] = 0;
  visit(lines.type, [&]<class T>() {
    using Stored = std::conditional_t<OneOf<T, float, double>, T, BitsOf<T>>;
    const auto read = [&](double* to, double Halves::* part) {
      read_rows<Stored>(lines.data, Role::input, keyed, first_row, rows, columns, to, [part](Stored stored) {
        if constexpr (OneOf<T, float, double>) {
          return double{stored};
        } else {
          return value_of(type_of<T>(), load_bits(type_of<T>(), &stored, 0)).*part;
        }
      });
    };
    read(values, &Halves::high);
    if (is_wide_integer(type_of<T>())) read(lows, &Halves::low);
  });
  const auto split =
      scale.words == 2 ? split_values<2> : (scale.words == 1 ? split_values<1> : split_values<0>);
  return split(scale, values, is_wide_integer(lines.type) ? lows : nullptr, batch) && all_count;
}

}  // namespace onefold::cpu
