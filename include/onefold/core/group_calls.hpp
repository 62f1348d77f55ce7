// The calls into the compiled core that add by index, and that find the labels of keys.
#pragma once

#include <string_view>

#include "onefold/core/reduce_plan.hpp"

namespace onefold::detail {

// `result` is in C order, with the target's shape and type. It is the target itself, or apart from every
// input.
void index_add(const ArrayView& target, const ArrayView& index, const ArrayView& source, int64_t axis,
               void* result, const Context& context);

// The largest label + 1, or `least` if that is more. Waits; but a call that defers its faults cannot, and
// gets `least`.
int64_t bin_count(const ArrayView& labels, int64_t least, const Context& context);

// `result` has `count` counts as int64, or with weights their sums as float64.
void bincount(const ArrayView& labels, const std::optional<ArrayView>& weights, int64_t count, void* result,
              const Context& context);

// The distinct keys are numbered in sorted order, and each key's label is that number. A NaN, and a key that
// `mask` leaves out, get -1. `allocate(count)` gives the memory for the distinct keys, where `keys` is.
// Waits.
void label_keys(const ArrayView& keys, const std::optional<ArrayView>& mask, int32_t* labels,
                const std::function<void*(int64_t)>& allocate, const Context& context);

// These two are for the host, and return the first place of each distinct key. Texts sort by their bytes.
std::vector<int64_t> label_texts(int64_t count, const std::function<std::string_view(int64_t)>& text,
                                 int32_t* labels, const Context& context);

// For several keys: from the labels of two, those of both together. The first sorts first.
std::vector<int64_t> label_together(const ArrayView& first, const ArrayView& second, int32_t* labels,
                                    const Context& context);

}  // namespace onefold::detail
