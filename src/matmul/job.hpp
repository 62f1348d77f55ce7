// All products of some lines with some others: a part of a matrix product or of a covariance. Plain data,
// which a kernel takes whole.
#pragma once

#include "reduce/lines.hpp"
#include "reduce/term_state.hpp"

namespace onefold::detail {

// The rows of the first factor, or the columns of the second.
struct Side {
  const void* data = nullptr;
  DType type = DType::boolean;
  bool lies_along_lines = true;  // a line's own elements are closer together than neighbouring lines
  int64_t count = 0;
  int64_t stride = 0;  // from one line to the next
  int64_t step = 0;    // along a line

  ONEFOLD_INLINE uint64_t bits(int64_t offset) const { return load_bits(type, data, offset); }
  ONEFOLD_INLINE double value(int64_t offset) const { return as_double(type, bits(offset)); }

  // Of a line of weights. Where there is none, each is `true`.
  ONEFOLD_INLINE uint64_t weight_bits(int64_t k) const { return count == 0 ? 1 : bits(k * step); }
  ONEFOLD_INLINE double weight(int64_t k) const { return count == 0 ? 1 : value(k * step); }
};

enum class Finish : uint8_t { dot, covariance, correlation };

struct Entry {
  int64_t batch;
  int64_t row;
  int64_t column;
};

struct ProductJob {
  // The bounds take (1 + 2^-53)^depth for less than 1 + 2^-12.
  static constexpr int64_t kMostDepth = int64_t{1} << 40;

  Side rows;
  Side columns;
  int64_t depth = 0;

  // Step first_batch + b of the nest has batch b's rows at `input`, and its columns at `second`.
  int64_t batches = 1;
  int64_t first_batch = 0;
  LoopNest nest;

  // Where the entries go among the outputs.
  int64_t first_result = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  Outputs out;

  // The rest is for covariances. Each entry goes to its mirror image too.
  Finish finish = Finish::dot;
  bool is_triangle = false;  // the sides are the same, and the entries below the diagonal are left out
  int64_t first_mirrored = 0;
  int64_t ddof = 0;
  Side frequencies;  // one line each, or none. They are multiplied into the columns
  Side reliabilities;

  ONEFOLD_INLINE bool is_centred() const { return finish != Finish::dot; }
  ONEFOLD_INLINE bool is_weighted() const { return frequencies.count + reliabilities.count > 0; }
  ONEFOLD_INLINE int64_t entries() const { return batches * rows.count * columns.count; }
  ONEFOLD_INLINE Offsets start(int64_t batch) const { return nest.at(first_batch + batch, {}); }
  ONEFOLD_INLINE const Side& side(bool of_columns) const { return of_columns ? columns : rows; }

  // Whether a double holds each product, so that no sum of them overflows either.
  ONEFOLD_INLINE bool has_short_terms() const {
    return !is_centred() && has_short_products(rows.type) && has_short_products(columns.type);
  }

  ONEFOLD_INLINE bool has(const Entry& entry) const {
    return entry.row < rows.count && entry.column < columns.count &&
           (!is_triangle || entry.row <= entry.column);
  }

  // The offsets of an entry's two lines, and of its result.
  ONEFOLD_INLINE Offsets place(const Entry& entry) const {
    const Offsets at = start(entry.batch);
    return {at.input + (entry.row * rows.stride), at.second + (entry.column * columns.stride), 0,
            at.result + first_result + (entry.row * row_stride) + (entry.column * column_stride)};
  }

  ONEFOLD_INLINE int64_t line_offset(bool of_columns, int64_t batch, int64_t line) const {
    const Offsets at = start(batch);
    return (of_columns ? at.second : at.input) + (line * side(of_columns).stride);
  }

  // All lines have numbers: each batch's rows, and then its columns unless they are the same.
  ONEFOLD_INLINE bool has_own_columns() const { return !is_triangle || is_weighted(); }
  ONEFOLD_INLINE int64_t lines_in_batch() const {
    return rows.count + (has_own_columns() ? columns.count : 0);
  }
  ONEFOLD_INLINE int64_t line_number(bool of_columns, int64_t batch, int64_t line) const {
    return (batch * lines_in_batch()) + (of_columns && has_own_columns() ? rows.count : 0) + line;
  }

  ONEFOLD_INLINE int64_t mirror_image(const Entry& entry) const {
    return first_mirrored + (entry.row * column_stride) + (entry.column * row_stride);
  }

  // Once an entry has been written at `at`.
  ONEFOLD_INLINE void mirror(const Entry& entry, int64_t at) const {
    const DType type = out.query.rounded_type;
    void* results = out.targets.of[kFormula];
    store_bits(size_of(type), results, mirror_image(entry), load_bits(type, results, at));
  }
};

}  // namespace onefold::detail
