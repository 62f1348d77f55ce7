#include "groups/keyed_lines.hpp"

#include <algorithm>
#include <cstdlib>

#include "reduce/plan_lines.hpp"

namespace onefold::detail {

KeyedLines plan_keyed_lines(const KeyedRequest& request) {
  const ArrayView& input = request.input;
  const ArrayView& keys = request.keys;
  const ArrayView* second = request.target != nullptr ? request.target : request.weights;
  KeyedLines keyed;
  keyed.groups = request.groups;
  keyed.group_stride.result = 1;
  Lines& lines = keyed.lines;
  lines.data = input.data;
  lines.type = input.type;
  if (second != nullptr) {
    lines.second = second->data;
    lines.second_type = second->type;
  }
  if (request.mask != nullptr) lines.mask = static_cast<const uint8_t*>(request.mask->data);
  if (request.are_labels) {
    lines.keys = keys.data;
    lines.key_type = keys.type;
  } else {
    lines.bounds = keys.data;
    lines.bound_type = keys.type;
    lines.bound_stride = keys.strides[0];
  }

  std::vector<LoopNest::Loop> rows;
  std::vector<LoopNest::Loop> columns;
  int64_t result_stride = 1;
  for (size_t axis = input.shape.size(); axis-- > 0;) {
    const auto stride = [&](const ArrayView* array) { return array == nullptr ? 0 : array->strides[axis]; };
    LoopNest::Loop loop{input.shape[axis],
                        {stride(&input), stride(second), stride(request.mask), result_stride}};
    const bool has_keys = axis == request.axis.value_or(axis);
    if (has_keys) loop.stride.result = request.are_labels ? keys.strides[request.axis ? 0 : axis] : 0;
    if (axis == request.axis) keyed.group_stride = {0, stride(request.target), 0, result_stride};
    result_stride *= axis == request.axis ? request.groups : loop.length;
    (has_keys ? lines.length : lines.count) *= loop.length;
    if (loop.length > 1) (has_keys ? rows : columns).push_back(loop);
  }
  // The rows stay in C order, since their numbers are the indices. Less one and unsigned, a broadcast axis
  // comes last.
  std::ranges::stable_sort(columns, {}, [](const LoopNest::Loop& loop) {
    return static_cast<uint64_t>(std::abs(loop.stride.input)) - 1;
  });
  lines.kept = nest_of(request.operation, columns);
  lines.reduced = nest_of(request.operation, rows);
  return keyed;
}

}  // namespace onefold::detail
