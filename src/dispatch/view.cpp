#include "onefold/view.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "dispatch/arguments.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {

ArrayView reshape(const Elements& elements, Shape shape) {
  check_elements("view", elements);
  const auto open = std::ranges::find(shape, -1);
  const auto mismatch = [&] {
    if (open != shape.end()) *open = -1;
    return ArgumentError(join("view: ", elements.count, " elements cannot have shape ", shape_text(shape)));
  };
  if (open != shape.end()) *open = 1;
  int64_t count = 1;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count)) throw mismatch();
  }
  if (open != shape.end() && count > 0) {
    *open = elements.count / count;
    count *= *open;
  }
  if (count != elements.count) throw mismatch();
  Shape strides(shape.size(), count > 0 ? 1 : 0);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return {elements.data, elements.type, std::move(shape), std::move(strides), elements.on_device};
}

}  // namespace onefold::detail
