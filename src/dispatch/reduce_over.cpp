// Reductions and quantiles with many results: checks the call, plans it and picks the back end.
#include "onefold/reduce_over.hpp"

#include "base/text.hpp"
#include "cpu/reduce/groups.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/select/select.hpp"
#include "cpu/threads.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/view_summary.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {
namespace {

using Kind = Over::Kind;

constexpr int64_t kMostGroups = int64_t{1} << 40;

const char* keys_role(const Over& over) { return over.kind == Kind::segments ? "the offsets" : "the labels"; }

Beside companion_of(const Over& over) {
  if (over.mask) return {&*over.mask, "the mask"};
  if (over.kind == Kind::segments || over.kind == Kind::groups) return {&over.keys, keys_role(over)};
  return {};
}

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

int64_t count_groups(const char* name, const ArrayView& labels, const Options& options, Stream stream) {
  if (count_of(name, labels.shape) == 0) return 0;
  Query query;
  query.want(kMax);
  uint64_t bits = 0;
  reduce_view(name, labels, query, size_of(labels.type), {.threads = options.threads}, &bits,
              {stream, true, true});
  const int64_t largest = integer_of(labels.type, load_bits(labels.type, &bits, 0));
  if (largest >= kMostGroups || (largest < 0 && labels.type == DType::uint64)) {
    throw ArgumentError(join(name, ": the largest label is ", integer_text(labels.type, largest),
                             "; labels must be below 2^40"));
  }
  return greater<int64_t>(largest + 1, 0);
}

void check_keys(const char* name, const ArrayView& input, const Over& over) {
  const ArrayView& keys = over.keys;
  extent_of(name, keys, keys_role(over));
  if (over.mask || over.keeps_dims) throw ArgumentError(join(name, ": where and keepdims go only with axes"));
  if (is_float(keys.type)) {
    throw ArgumentError(
        join(name, ": ", keys_role(over), " are ", name_of(keys.type), "; they must be integers"));
  }
  const std::string shapes = join("; the input has shape ", shape_text(input.shape), " and ", keys_role(over),
                                  " ", shape_text(keys.shape));
  if (over.kind == Kind::groups && keys.shape != input.shape) {
    throw ArgumentError(join(name, ": each element needs one label", shapes));
  }
  if (over.kind == Kind::segments &&
      (input.shape.size() != 1 || keys.shape.size() != 1 || keys.shape[0] == 0)) {
    throw ArgumentError(
        join(name, ": segments need one dimension, and one offset more than there are segments", shapes));
  }
}

[[noreturn]] void refuse_key(const char* name, const Over& over, int64_t place, int64_t length,
                             Stream stream) {
  const int64_t key = read_key(over.keys, place, stream);
  const std::string text = integer_text(over.keys.type, key);
  if (over.kind == Kind::groups) {
    throw ArgumentError(
        join(name, ": the label of element ", place, " is ", text, ", outside [0, ", *over.group_count, ")"));
  }
  if (key < 0 || key > length) {
    throw ArgumentError(
        join(name, ": offset ", place, " is ", text, ", outside the input's ", length, " elements"));
  }
  throw ArgumentError(join(name, ": the offsets decrease, from ", read_key(over.keys, place - 1, stream),
                           " to ", key, " at offset ", place));
}

// Waits for the stream.
bool admits_any(const char* name, ArrayView mask, int threads, Stream stream) {
  mask.type = DType::uint8;
  for (size_t axis = 0; axis < mask.shape.size(); ++axis) {
    if (mask.strides[axis] == 0) mask.shape[axis] = 1;  // what is broadcast is read once
  }
  Query query;
  query.want(kMax);
  uint8_t largest = 0;
  reduce_view(name, mask, query, sizeof largest, {.threads = threads}, &largest, {stream, true, true});
  return largest != 0;
}

bool may_overflow(const Outputs& outputs, int64_t length) {
  if (!outputs.query.wants(kSum) || !outputs.query.integer_sum || outputs.wide_sum) return false;
  return length > 1 && (int128{length} << (8 * size_of(outputs.type))) > (int128{1} << 64);
}

Lines plan(const char* name, const ArrayView& input, const Over& over, const std::vector<bool>& is_reduced,
           bool in_c_order) {
  LinesRequest request{name, input, is_reduced,
                       in_c_order || over.kind == Kind::segments || over.kind == Kind::groups};
  if (over.mask || over.kind == Kind::groups) {
    request.role = over.mask ? Companion::mask : Companion::operand;
    request.companion = companion_of(over).array;
  }
  Lines lines = plan_lines(request);
  if (over.kind == Kind::segments) {
    lines.count = over.keys.shape[0] - 1;
    lines.bounds = over.keys.data;
    lines.bound_type = over.keys.type;
    lines.bound_stride = over.keys.strides[0];
  }
  return lines;
}

}  // namespace

ArrayReduction::ArrayReduction(const char* name, ArrayView input, Over over, const Options& options,
                               Delivery delivery)
    : name_(name),
      input_(std::move(input)),
      over_(std::move(over)),
      options_(options),
      delivery_(delivery),
      is_reduced_(input_.shape.size(), over_.kind != Kind::axes) {
  extent_of(name, input_, "the input");
  options_.threads = cpu::thread_count(options.threads);
  if (over_.kind == Kind::segments || over_.kind == Kind::groups) {
    check_keys(name, input_, over_);
    if (over_.kind == Kind::groups && !over_.group_count) {
      over_.group_count = count_groups(name, over_.keys, options_, delivery.stream);
    }
    shape_ = {over_.kind == Kind::groups ? *over_.group_count : over_.keys.shape[0] - 1};
    if (shape_[0] < 0 || (over_.kind == Kind::groups && shape_[0] > kMostGroups)) {
      throw ArgumentError(join(name, ": there are ", shape_[0], " groups; there must be from 0 to 2^40"));
    }
    return;
  }
  for (const int64_t given : over_.axes) {
    const size_t axis = checked_axis(name, given, is_reduced_.size());
    if (is_reduced_[axis])
      throw ArgumentError(join(name, ": axis ", axis, " is repeated in ", shape_text(over_.axes)));
    is_reduced_[axis] = true;
  }
  for (size_t axis = 0; axis < is_reduced_.size(); ++axis) {
    if (!is_reduced_[axis] || over_.keeps_dims) shape_.push_back(is_reduced_[axis] ? 1 : input_.shape[axis]);
  }
  if (over_.mask) {
    if (size_of(over_.mask->type) != 1) {
      throw ArgumentError(
          join(name, ": the mask is ", name_of(over_.mask->type), "; it must be bool or bytes"));
    }
    over_.mask = broadcast(name, *over_.mask, input_.shape, "the mask");
  }
}

void ArrayReduction::run(const Query& query, const Targets& targets, bool wide_sum) const {
  Faults faults;
  Outputs outputs{with_options(name_, query, input_.type, options_), input_.type, targets, &faults, wide_sum};
  const Lines lines = plan(name_, input_, over_, is_reduced_, query.wants(kArgmin) || query.wants(kArgmax));
  const bool by_axes = over_.kind == Kind::axes || over_.kind == Kind::all_axes;
  const Pass pass = pass_for(query);
  if (by_axes && lines.length == 0 && (pass == Pass::extremes || pass == Pass::positions) &&
      !options_.initial) {
    throw ArgumentError(join(name_, ": the input is empty along the reduced axes"));
  }
  const int64_t count = count_of(name_, shape_);
  std::vector<cuda::Output> arrays;
  for (int k = 0; k < kStatisticCount; ++k) {
    const auto statistic = static_cast<Statistic>(k);
    arrays.push_back({targets.of[k], outputs.size(statistic), query.wants(statistic) ? count : 0});
  }
  deliver(name_, input_, companion_of(over_), arrays, delivery_, [&] {
    for (int k = 0; k < kStatisticCount; ++k) outputs.targets.of[k] = arrays[k].data;
    if (by_axes && count == 0) return;
    if (over_.kind == Kind::all_axes && over_.mask && needs_an_element(input_.type, query, options_) &&
        !admits_any(name_, *over_.mask, options_.threads, delivery_.stream)) {
      refuse_all_masked(name_, input_.type);
    }
    if (over_.kind == Kind::groups) {
      const Grouping grouping{count, {}};
      if (!input_.on_device) return cpu::reduce_groups(lines, grouping, outputs, options_.threads);
      return cuda::reduce_groups(name_, lines, grouping, outputs, delivery_.stream);
    }
    if (!input_.on_device) return cpu::reduce_lines(lines, outputs, options_.threads);
    if (by_axes && !may_overflow(outputs, lines.length)) outputs.faults = nullptr;
    cuda::reduce_lines(name_, lines, outputs, delivery_.stream);
  });
  if (faults.key.found()) refuse_key(name_, over_, faults.key.place(), lines.length, delivery_.stream);
  if (faults.overflow.found()) {
    const bool is_unsigned = !is_signed_integer(input_.type) && input_.type != DType::boolean;
    throw OverflowError(join(name_, ": the sum at index ", faults.overflow.place(), " does not fit in ",
                             is_unsigned ? "uint64" : "int64", "; ask for a float64 result instead"));
  }
}

void ArrayReduction::select(const std::vector<double>& q, DType rounded_type, void* result) const {
  if (over_.kind == Kind::segments || over_.kind == Kind::groups) {
    throw ArgumentError(join(name_, ": quantiles go along axes, not by segment or by group"));
  }
  if (options_.initial) throw ArgumentError(join(name_, ": only min and max take an initial value"));
  check_quantiles(name_, q);
  const Lines lines = plan(name_, input_, over_, is_reduced_, false);
  cuda::Output array{result, size_of(rounded_type), count_of(name_, {std::ssize(q), lines.count})};
  deliver(name_, input_, companion_of(over_), {&array, 1}, delivery_, [&] {
    if (array.count == 0) return;
    const QuantileOutputs outputs{q.data(), std::ssize(q), options_.skip_nan, rounded_type, array.data};
    if (input_.on_device) return cuda::quantiles(lines, outputs, delivery_.stream);
    cpu::quantiles(lines, outputs, options_.threads);
  });
}

void reduce_view(const char* name, const ArrayView& input, const Query& query, size_t result_bytes,
                 const Options& options, void* result, Delivery delivery) {
  const ArrayReduction call(name, input, all_axes(), options, delivery);
  if (is_c_contiguous(input) && delivery.to_host) {
    const Elements elements{input.data, count_of(name, input.shape), input.type, input.on_device};
    return reduce_to_host({name, elements, query, result_bytes}, options, result, delivery.stream);
  }
  Targets targets{};
  for (int k = 0; k < kStatisticCount; ++k) targets.of[k] = static_cast<char*>(result) + query.offsets[k];
  call.run(query, targets, true);
}

}  // namespace onefold::detail
