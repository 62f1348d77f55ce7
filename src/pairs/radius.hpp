// How far a search reaches.
#pragma once

#include "onefold/pair_results.hpp"
#include "pairs/frame_plan.hpp"

namespace onefold::detail {

// The greatest float64 distance that `radius` admits, where distances are returned as `result`.
double farthest_within(Radius radius, DType result);

// The greatest square whose root is at most `radius`. Refuses a radius whose square is out of range; `name`
// is for the message.
double most_square_within(double radius, std::string_view name);

// Refuses a radius that is negative or NaN, or that could reach two images of a point unless the job says
// which count.
void check_radius(const PairJob& job, const FramePlan& framed, Radius radius);

// For an output that has no radius to end the images at.
void refuse_all_images(const PairJob& job, std::string_view output);

// Where `distance` is past half the least width of a frame's box, the words that say so.
std::optional<std::string> past_half_box(const FramePlan& framed, double distance);

}  // namespace onefold::detail
