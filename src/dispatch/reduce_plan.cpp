// Checks a reduction's arguments and finds its result's shape, without reading any array.
#include "onefold/core/reduce_plan.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/groups/keys.hpp"
#include "dispatch/views.hpp"
#include "onefold/reductions/dot.hpp"

namespace onefold::detail {
namespace {

// Weights of one dimension lie along the reduced axis if there is just one, as in numpy.average.
ArrayView laid_out(const char* name, ArrayView weights, const Shape& shape, const Over& over) {
  if (weights.shape.size() == 1 && shape.size() > 1 && over.axes.size() == 1) {
    const size_t axis = checked_axis(name, over.axes[0], shape.size());
    if (weights.shape[0] != shape[axis] && weights.shape[0] != 1)
      throw ArgumentError(join(name, ": there are ", weights.shape[0], " weights, and axis ", axis, " has ",
                               shape[axis], " elements"));
    weights.shape.resize(shape.size() - axis, 1);
    weights.strides.resize(shape.size() - axis, 0);
  }
  return broadcast(name, weights, shape, "the array of weights");
}

}  // namespace

Operands two_vectors(ArrayView x, ArrayView y) {
  if (x.shape.size() != 1 || x.shape != y.shape) {
    throw ArgumentError(join("dot: the shapes are ", shape_text(x.shape), " and ", shape_text(y.shape),
                             "; it takes two vectors of one length"));
  }
  return {std::move(x), std::move(y)};
}

Operands along_last_axis(const char* name, ArrayView x, ArrayView y, int64_t axis) {
  const auto refuse = [&, first = x.shape, second = y.shape](const char* cause) {
    return ArgumentError(
        join(name, ": the shapes are ", shape_text(first), " and ", shape_text(second), "; ", cause));
  };
  for (ArrayView* array : {&x, &y}) {
    const auto at = static_cast<std::ptrdiff_t>(checked_axis(name, axis, array->shape.size()));
    for (Shape* list : {&array->shape, &array->strides})
      std::rotate(list->begin() + at, list->begin() + at + 1, list->end());
  }
  if (x.shape.back() != y.shape.back()) throw refuse("they differ along the axis");
  Shape shape = x.shape.size() >= y.shape.size() ? x.shape : y.shape;
  for (size_t back = 1; back <= std::min(x.shape.size(), y.shape.size()); ++back) {
    const int64_t first = x.shape[x.shape.size() - back];
    const int64_t second = y.shape[y.shape.size() - back];
    if (first != second && first != 1 && second != 1) throw refuse("their other axes do not broadcast");
    shape[shape.size() - back] = first == 1 ? second : first;
  }
  return {broadcast(name, x, shape, "the input"), broadcast(name, y, shape, "the second input")};
}

ReducePlan::ReducePlan(const char* name, Operands operands, Over over, const Query& query,
                       const Options& options)
    : name_(name),
      operands_(std::move(operands)),
      over_(std::move(over)),
      query_(with_options(name, query, operands_.input.type, options)),
      is_reduced_(operands_.input.shape.size(), over_.kind != Over::Kind::axes) {
  const Shape& whole = operands_.input.shape;
  count_of(name, whole);
  if (over_.kind == Over::Kind::segments && over_.axes.empty()) over_.axes = {0};
  if (!over_.axes.empty()) is_reduced_.assign(whole.size(), false);
  for (const int64_t given : over_.axes) {
    const size_t axis = checked_axis(name, given, is_reduced_.size());
    if (is_reduced_[axis])
      throw ArgumentError(join(name, ": axis ", axis, " is repeated in ", shape_text(over_.axes)));
    is_reduced_[axis] = true;
  }
  if (over_.mask) over_.mask = broadcast_mask(name, *over_.mask, whole);
  if (operands_.second) operands_.second = laid_out(name, *operands_.second, whole, over_);
  if (has_keys(over_)) {
    const std::optional<size_t> axis = keyed_axis(name, operands_.input, over_);
    shape_ = axis ? whole : Shape(1);
    shape_[axis.value_or(0)] = check_keys(name, operands_.input, over_);
    return;
  }
  bool is_empty = false;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (!is_reduced_[axis] || over_.keeps_dims) shape_.push_back(is_reduced_[axis] ? 1 : whole[axis]);
    is_empty |= is_reduced_[axis] && whole[axis] == 0;
  }
  if (is_empty && query_.wanted != 0 && needs_an_element(query_))
    throw ArgumentError(
        join(name, ": the input is empty", over_.kind == Over::Kind::axes ? " along the reduced axes" : ""));
}

}  // namespace onefold::detail
