#include "pairs/radius.hpp"

#include <cmath>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold {

Images parse_images(std::string_view name) {
  constexpr std::string_view kNames[] = {"nearest", "all"};
  return static_cast<Images>(detail::choose_by_name(name, kNames, "choice of images"));
}

namespace detail {

double farthest_within(Radius radius, DType result) {
  const DefaultFloatMode mode;
  const auto single = static_cast<float>(radius.value);
  // A float32 distance is still one after it has passed through a double, as in Python's `float(d)`.
  const bool is_float32 = radius.is_float32 || (result == DType::float32 && single == radius.value);
  if (!is_float32 || std::isinf(single)) return radius.value;
  const double next = lesser<double>(std::nextafter(single, INFINITY), 0x1p128);
  const double tie = (single + next) / 2;
  return static_cast<float>(tie) == single ? tie : std::nextafter(tie, -INFINITY);
}

double most_square_within(double radius, std::string_view name) {
  if (radius == INFINITY) return radius;
  if (!(radius >= 1e-140 && radius <= 1e150)) {
    throw ArgumentError(
        join("pairs: ", name, " is ", number_text(radius), "; it must be from 1e-140 to 1e150"));
  }
  double square = radius * radius;
  while (std::sqrt(square) <= radius) square = std::nextafter(square, INFINITY);
  while (std::sqrt(square) > radius) square = std::nextafter(square, 0.0);
  return square;
}

void check_radius(const PairJob& job, const FramePlan& framed, Radius radius) {
  const DefaultFloatMode mode;
  const auto stated = [&] { return join("pairs: the radius is ", number_text(radius.value)); };
  if (framed.plan.metric.formula == FormulaId::dot) {
    if (std::isnan(radius.value))
      throw ArgumentError(stated() + "; it must be the least product to be taken");
    return;
  }
  if (!(radius.value >= 0)) throw ArgumentError(stated() + "; it must be 0 or more");
  if (job.images) return;
  if (const auto past = past_half_box(framed, radius.value)) {
    throw ArgumentError(
        join(stated(), ", ", *past,
             ", so it may reach several images of a point; set images to 'nearest' or 'all'"));
  }
}

void refuse_all_images(const PairJob& job, std::string_view output) {
  if (job.images == Images::all)
    throw ArgumentError(
        join("pairs: ", output, " has only each pair's nearest image, so images cannot be 'all'"));
}

std::optional<std::string> past_half_box(const FramePlan& framed, double distance) {
  for (const BoxRun& run : framed.boxes) {
    const double half = run.box->least_width() / 2;
    // A tilted box's width is rounded, and may have been worked out another way.
    if (distance <= half * (run.box->is_tilted() ? 1 + 0x1p-48 : 1)) continue;
    return join("past half the box's least width, ", number_text(half),
                framed.boxes.size() > 1 ? join(" in frame ", run.first) : "");
  }
  return std::nullopt;
}

}  // namespace detail
}  // namespace onefold
