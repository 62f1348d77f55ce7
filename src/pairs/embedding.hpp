// Two metrics measure other points than they are given: `haversine` unit vectors in space, and `tanimoto`
// words of bits. Their inputs are turned into those once, and all later steps see plain float64 points.
#pragma once

#include <functional>
#include <memory>

#include "pairs/plan.hpp"
#include "pairs/point_tree.hpp"

namespace onefold::detail {

inline bool needs_embedding(const MetricPlan& metric) {
  return metric.preparation == Preparation::unit_vectors || metric.preparation == Preparation::bit_words;
}

// Past pi / 2 by enough for any type's rounding of it.
inline constexpr double kMostLatitude = 1.58;
inline constexpr double kMostLongitude = 0x1p20;

ONEFOLD_INLINE int bits_in(DType type) { return type == DType::boolean ? 1 : 8 * size_of(type); }

struct Embedding {
  Frames input;
  bool on_sphere;

  ONEFOLD_INLINE int64_t points() const { return input.count * input.rows.count; }
  ONEFOLD_INLINE int dimensions() const {
    return on_sphere ? 3 : 1 + divide_up(input.rows.dimensions * bits_in(input.rows.type), 64);
  }

  // Writes a point, counted through all frames, to its row of `out`.
  ONEFOLD_HD void put(int64_t point, void* out) const {
    const Rows rows = input[point / input.rows.count];
    const int64_t row = point % rows.count;
    if (on_sphere) return put_unit_vector(rows, row, static_cast<double*>(out) + (3 * point));
    put_bit_words(rows, row, static_cast<uint64_t*>(out) + (point * dimensions()));
  }

 private:
  ONEFOLD_HD static void put_unit_vector(const Rows& rows, int64_t row, double* to) {
    using A = Angles<ScalarLanes<double>>;
    const A::Turn latitude = A::turn(element_as<double>(rows, row, 0));
    const A::Turn longitude = A::turn(element_as<double>(rows, row, 1));
    to[0] = latitude.cos * longitude.cos;
    to[1] = latitude.cos * longitude.sin;
    to[2] = latitude.sin;
  }

  // In the layout that Tanimoto states.
  ONEFOLD_HD void put_bit_words(const Rows& rows, int64_t row, uint64_t* to) const {
    const int bits = bits_in(rows.type);
    const int in_word = 64 / bits;
    uint64_t count = 0;
    for (int first = 0; first < rows.dimensions; first += in_word) {
      const int elements = lesser(in_word, rows.dimensions - first);
      uint64_t word = 0;
      if (rows.coordinate_stride == 1 && elements * bits == 64 && bits >= 8) {
        const int64_t at = ((row * rows.row_stride) + first) * (bits / 8);
        __builtin_memcpy(&word, static_cast<const char*>(rows.data) + at, sizeof word);
      } else {
        for (int k = 0; k < elements; ++k)
          word |= (element_as<int64_t>(rows, row, first + k) & (UINT64_MAX >> (64 - bits))) << (k * bits);
      }
      to[1 + (first / in_word)] = word;
      count += set_bits(word);
    }
    to[0] = count << 32;
  }
};

// Throws for types and dimensions that the metric does not take.
void check_embeddable(const PairPlan& plan);

// Throws for a point that is no latitude and longitude in radians. A NaN passes.
void check_radians(const Rows& rows, std::string_view name, void (*poll)());

// A back end's embed_points(), on the side where the inputs are.
using Embedder = std::function<std::shared_ptr<void>(const Embedding&)>;

// Replaces a plan's inputs, which are the first of these frames, if its metric needs that.
void embed(PairPlan& plan, Frames (&inputs)[2], std::shared_ptr<void> (&memory)[2], const Embedder& embedder);

}  // namespace onefold::detail
