#include "pairs/embedding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/threads.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

// Past pi / 2 by enough for any type's rounding of it.
constexpr double kMostLatitude = 1.58;
constexpr double kMostLongitude = 0x1p20;

int bits_in(DType type) { return type == DType::boolean ? 1 : 8 * size_of(type); }

void put_unit_vector(const Rows& rows, int64_t row, double* to) {
  using A = Angles<ScalarLanes<double>>;
  const A::Turn latitude = A::turn(element_as<double>(rows, row, 0));
  const A::Turn longitude = A::turn(element_as<double>(rows, row, 1));
  to[0] = latitude.cos * longitude.cos;
  to[1] = latitude.cos * longitude.sin;
  to[2] = latitude.sin;
}

// In the layout that Tanimoto states.
void put_bit_words(const Rows& rows, int64_t row, uint64_t* to, int words) {
  const int bits = bits_in(rows.type);
  std::fill_n(to, words, 0);
  if (rows.coordinate_stride == 1 && bits >= 8) {
    std::memcpy(to + 1, static_cast<const char*>(rows.data) + (row * rows.row_stride * (bits / 8)),
                static_cast<size_t>(rows.dimensions) * (bits / 8));
  } else {
    for (int k = 0; k < rows.dimensions; ++k) {
      const uint64_t element = element_as<int64_t>(rows, row, k) & (UINT64_MAX >> (64 - bits));
      to[1 + (k * bits / 64)] |= element << (k * bits % 64);
    }
  }
  uint64_t count = 0;
  for (int k = 1; k < words; ++k) count += std::popcount(to[k]);
  to[0] = count << 32;
}

}  // namespace

void check_embeddable(const PairPlan& plan) {
  if (plan.metric.preparation == Preparation::unit_vectors && plan.a.dimensions != 2) {
    throw ArgumentError(join("pairs: haversine takes a latitude and a longitude, and the points have ",
                             plan.a.dimensions, " dimensions"));
  }
  if (plan.metric.preparation != Preparation::bit_words) return;
  if (is_float(plan.a.type) || is_float(plan.b.type)) {
    throw DTypeError(join("pairs: tanimoto takes bits packed in integers, not ", name_of(plan.input),
                          "; jaccard takes one number for each bit"));
  }
  if (bits_in(plan.a.type) != bits_in(plan.b.type)) {
    throw DTypeError(join("pairs: tanimoto needs as many bits in both inputs, which are of ",
                          name_of(plan.a.type), " and of ", name_of(plan.b.type)));
  }
}

void check_radians(const Rows& rows, std::string_view name, void (*poll)()) {
  for (int64_t row = 0; row < rows.count; ++row) {
    if ((row + 1) % (1 << 18) == 0) poll();
    const auto latitude = element_as<double>(rows, row, 0);
    const auto longitude = element_as<double>(rows, row, 1);
    if (std::abs(latitude) > kMostLatitude) {
      throw ArgumentError(join("pairs: row ", row, " of ", name, " has the latitude ", number_text(latitude),
                               ", which is past pi / 2; haversine takes radians, the latitude first"));
    }
    if (std::abs(longitude) > kMostLongitude) {
      throw ArgumentError(join("pairs: row ", row, " of ", name, " has the longitude ",
                               number_text(longitude), ", which is past 2^20 radians"));
    }
  }
}

Frames embedded(const Frames& input, Preparation preparation, int threads, std::shared_ptr<void>& memory) {
  const bool on_sphere = preparation == Preparation::unit_vectors;
  const int dimensions = on_sphere ? 3 : 1 + divide_up(input.rows.dimensions * bits_in(input.rows.type), 64);
  const int64_t count = input.rows.count;
  const int64_t total = input.count * count;
  memory = allocate_on_host(8.0 * static_cast<double>(total) * dimensions, "pairs: a copy of the input");
  const int64_t batch = divide_up(1 << 14, input.rows.dimensions);
  cpu::parallel_for(divide_up(total, batch), cpu::thread_count(threads), [&](int /*worker*/, int64_t task) {
    for (int64_t k = task * batch; k < lesser((task + 1) * batch, total); ++k) {
      const int64_t frame = k / count;
      if (on_sphere) {
        put_unit_vector(input[frame], k % count, static_cast<double*>(memory.get()) + (k * dimensions));
      } else {
        put_bit_words(input[frame], k % count, static_cast<uint64_t*>(memory.get()) + (k * dimensions),
                      dimensions);
      }
    }
  });
  return {{memory.get(), DType::float64, count, dimensions, dimensions, 1}, input.count, count * dimensions};
}

void embed(PairPlan& plan, Frames (&inputs)[2], int threads, std::shared_ptr<void> (&memory)[2]) {
  if (!needs_embedding(plan.metric)) return;
  std::shared_ptr<void> made[2];  // `memory` may hold the inputs
  inputs[0] = embedded(inputs[0], plan.metric.preparation, threads, made[0]);
  inputs[1] = plan.one_input ? inputs[0] : embedded(inputs[1], plan.metric.preparation, threads, made[1]);
  std::ranges::move(made, memory);
  plan.a = inputs[0].rows;
  plan.b = inputs[1].rows;
  plan.metric.preparation = Preparation::none;
}

}  // namespace onefold::detail
