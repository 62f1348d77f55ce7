#include "pair_output.hpp"

#include <fmt/format.h>

#include "values.hpp"

namespace onefold::cli {

Value result_value(DType type, const void* element) {
  if (type != DType::float32) return element_value(type, element);
  return real_value(parse_real(fmt::format("{}", *static_cast<const float*>(element))));
}

std::string json_array(std::span<const std::int64_t> shape, const std::function<Value(std::int64_t)>& value) {
  std::string text;
  std::int64_t next = 0;
  const std::function<void(std::size_t)> add = [&](std::size_t axis) {
    if (axis == shape.size()) return void(text += value(next++).json);
    text += '[';
    for (std::int64_t k = 0; k < shape[axis]; ++k) {
      if (k > 0) text += ", ";
      add(axis + 1);
    }
    text += ']';
  };
  add(0);
  return text;
}

void print_header(const CommonArguments& common, std::string_view names) {
  if (common.csv) fmt::print("{}\n", names);
}

void print_json_object(const std::vector<std::pair<std::string_view, std::string>>& fields) {
  for (const auto& field : fields)
    fmt::print("{}\"{}\": {}", &field == fields.data() ? "{" : ", ", field.first, field.second);
  fmt::print("}}\n");
}

}  // namespace onefold::cli
