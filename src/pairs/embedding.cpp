#include "pairs/embedding.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {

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

void embed(PairPlan& plan, Frames (&inputs)[2], std::shared_ptr<void> (&memory)[2],
           const Embedder& embedder) {
  if (!needs_embedding(plan.metric)) return;
  std::shared_ptr<void> made[2];  // `memory` may hold the inputs
  for (int side = 0; side < (plan.one_input ? 1 : 2); ++side) {
    const Embedding job{inputs[side], plan.metric.preparation == Preparation::unit_vectors};
    made[side] = embedder(job);
    const int64_t count = job.input.rows.count;
    const int size = job.dimensions();
    inputs[side] = {{made[side].get(), DType::float64, count, size, size, 1}, job.input.count, count * size};
  }
  if (plan.one_input) inputs[1] = inputs[0];
  std::ranges::move(made, memory);
  plan.a = inputs[0].rows;
  plan.b = inputs[1].rows;
  plan.metric.preparation = Preparation::none;
}

}  // namespace onefold::detail
