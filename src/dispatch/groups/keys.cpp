#include "dispatch/groups/keys.hpp"

#include "base/text.hpp"
#include "dispatch/views.hpp"
#include "onefold/core/reduce_plan.hpp"

namespace onefold::detail {
namespace {

using Kind = Over::Kind;

constexpr int64_t kMostGroups = int64_t{1} << 40;

std::string integer_text(DType type, int64_t value) {
  return type == DType::uint64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

// Element `index`, in C order.
int64_t read_key(const ArrayView& keys, int64_t index, Stream stream) {
  int64_t offset = 0;
  for (size_t axis = keys.shape.size(); axis-- > 0; index /= keys.shape[axis]) {
    offset += index % keys.shape[axis] * keys.strides[axis];
  }
  const void* key = static_cast<const char*>(keys.data) + (offset * size_of(keys.type));
  uint64_t copy = 0;
  if (keys.on_device) copy_to_host(&copy, key, size_of(keys.type), stream);
  return integer_of(keys.type, load_bits(keys.type, keys.on_device ? &copy : key, 0));
}

}  // namespace

const char* keys_role(const Over& over) { return over.kind == Kind::segments ? "the offsets" : "the labels"; }

Over with_group_count(const char* name, Over over, const Context& context) {
  const ArrayView& labels = over.keys;
  if (over.kind != Kind::groups || over.group_count) return over;
  over.group_count = 0;
  if (is_float(labels.type) || count_of(name, labels.shape) == 0) return over;
  Context waiting = Context::on_host(context.threads, context.stream);
  waiting.stop = context.stop;
  uint64_t bits = 0;
  ReducePlan(name, {labels}, all_axes(), query_for(name, "max", labels.type), {})
      .run(Targets::only(&bits), waiting);
  const int64_t largest = integer_of(labels.type, load_bits(labels.type, &bits, 0));
  if (largest >= kMostGroups || (largest < 0 && labels.type == DType::uint64))
    throw ArgumentError(join(name, ": the largest label is ", integer_text(labels.type, largest),
                             "; labels must be below 2^40"));
  over.group_count = greater<int64_t>(largest + 1, 0);
  return over;
}

std::optional<size_t> keyed_axis(const char* name, const ArrayView& input, const Over& over) {
  if (over.axes.size() > 1) throw ArgumentError(join(name, ": ", keys_role(over), " lie along one axis"));
  if (over.axes.empty() && over.kind == Kind::groups) return std::nullopt;
  return checked_axis(name, over.axes.empty() ? 0 : over.axes[0], input.shape.size());
}

std::string key_text(const ArrayView& keys, int64_t place, Stream stream) {
  return integer_text(keys.type, read_key(keys, place, stream));
}

int64_t check_keys(const char* name, const ArrayView& input, const Over& over) {
  const ArrayView& keys = over.keys;
  if (over.keeps_dims) throw ArgumentError(join(name, ": keepdims goes only with axes"));
  if (is_float(keys.type)) {
    throw ArgumentError(
        join(name, ": ", keys_role(over), " are ", name_of(keys.type), "; they must be integers"));
  }
  const std::string shapes = join("; the input has shape ", shape_text(input.shape), " and ", keys_role(over),
                                  " ", shape_text(keys.shape));
  const std::optional<size_t> axis = keyed_axis(name, input, over);
  if (!axis && keys.shape != input.shape) {
    throw ArgumentError(join(name, ": each element needs one label", shapes,
                             keys.shape.size() == 1 ? ". Give the axis that they lie along" : ""));
  }
  if (axis && over.kind == Kind::groups && keys.shape != Shape{input.shape[*axis]})
    throw ArgumentError(join(name, ": each row along axis ", *axis, " needs one label", shapes));
  if (over.kind == Kind::segments && (keys.shape.size() != 1 || keys.shape[0] == 0)) {
    throw ArgumentError(
        join(name, ": offsets are a vector, with one offset more than there are segments", shapes));
  }
  if (over.kind == Kind::segments) return keys.shape[0] - 1;
  const int64_t count = over.group_count.value_or(-1);
  if (count < 0 || count > kMostGroups)
    throw ArgumentError(join(name, ": there are ", count, " groups; there must be from 0 to 2^40"));
  return count;
}

void refuse_key(const char* name, const Over& over, int64_t place, int64_t length, Stream stream) {
  const int64_t key = read_key(over.keys, place, stream);
  const std::string text = integer_text(over.keys.type, key);
  if (over.kind == Kind::groups) {
    throw ArgumentError(join(name, ": the label of ", over.axes.empty() ? "element " : "row ", place, " is ",
                             text, ", outside [0, ", *over.group_count, ")"));
  }
  if (key < 0 || key > length) {
    throw ArgumentError(
        join(name, ": offset ", place, " is ", text, ", outside the input's ", length, " elements"));
  }
  throw ArgumentError(join(name, ": the offsets decrease, from ", read_key(over.keys, place - 1, stream),
                           " to ", key, " at offset ", place));
}

}  // namespace onefold::detail
