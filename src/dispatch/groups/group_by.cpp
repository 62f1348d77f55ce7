// Checks the keys of group_by, and picks the back end that labels them.
#include <algorithm>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "dispatch/views.hpp"
#include "groups/found_keys.hpp"
#include "onefold/core/group_calls.hpp"

namespace onefold::detail {
namespace {

constexpr const char* kName = "group_by";

int64_t checked_count(const Shape& shape) {
  if (shape.size() != 1)
    throw ArgumentError(
        join(kName, ": the keys have shape ", shape_text(shape), "; they must have one dimension"));
  if (shape[0] > kMostKeys)
    throw ArgumentError(join(kName, ": there are ", shape[0], " keys; there must be fewer than 2^31"));
  return shape[0];
}

}  // namespace

void label_keys(const ArrayView& keys, const std::optional<ArrayView>& mask, int32_t* labels,
                const std::function<void*(int64_t)>& allocate, const Context& context) {
  const int64_t count = checked_count(keys.shape);
  NumberKeys given{keys.data, keys.type, count, keys.strides[0]};
  if (mask) {
    given.mask = static_cast<const uint8_t*>(mask->data);
    given.mask_stride = broadcast_mask(kName, *mask, keys.shape).strides[0];
  }
  Context waiting = context;
  waiting.waits = true;
  waiting.to_host = false;
  cuda::Output array{labels, sizeof(int32_t), count};
  run_in(context, [&] {
    deliver(kName, keys, {{if_any(mask), "the mask"}}, {&array, 1}, waiting, [&] {
      if (keys.on_device) return cuda::label_numbers(kName, given, labels, allocate, context.stream);
      const std::vector<int64_t> places =
          cpu::label_numbers(given, labels, cpu::thread_count(context.threads));
      void* distinct = allocate(std::ssize(places));
      for (int64_t k = 0; k < std::ssize(places); ++k)
        store_bits(size_of(keys.type), distinct, k, given.canonical(places[k]));
    });
  });
}

std::vector<int64_t> label_texts(int64_t count, const std::function<std::string_view(int64_t)>& text,
                                 int32_t* labels, const Context& context) {
  std::vector<int64_t> places;
  run_in(context, [&] {
    places = cpu::label_texts(checked_count({count}), text, labels, cpu::thread_count(context.threads));
  });
  return places;
}

std::vector<int64_t> label_together(const ArrayView& first, const ArrayView& second, int32_t* labels,
                                    const Context& context) {
  for (const ArrayView* each : {&first, &second}) {
    if (each->on_device)
      throw ArgumentError(join(kName, ": several keys must be on the host, and one is on a GPU"));
    if (each->type != DType::int32 || !is_c_contiguous(*each))
      throw ArgumentError(join(kName, ": labels must be contiguous int32"));
  }
  const int64_t count = checked_count(first.shape);
  if (second.shape != first.shape) {
    throw ArgumentError(
        join(kName, ": the keys differ in length; they have ", count, " and ", checked_count(second.shape)));
  }
  if (labels != first.data) std::copy_n(static_cast<const int32_t*>(first.data), count, labels);
  std::vector<int64_t> places;
  run_in(context, [&] {
    places = cpu::label_pairs(count, static_cast<const int32_t*>(second.data), labels,
                              cpu::thread_count(context.threads));
  });
  return places;
}

}  // namespace onefold::detail
