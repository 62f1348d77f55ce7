// The Summary of an array with any strides.
#pragma once

#include "onefold/summary.hpp"
#include "onefold/view.hpp"

namespace onefold::detail {

struct ViewSummaryJob {
  const char* operation;
  ArrayView input;
  std::optional<ArrayView> mask = std::nullopt;  // for a host input only; it is broadcast
  Device device = Device::cpu();                 // a GPU takes a host input in bounded memory
  bool in_c_order = true;                        // without it, the indices mean nothing
  int threads = 0;
  Stream stream = nullptr;
};

// Waits. Masked elements keep their places, and are not counted.
SummaryState summarize_view(const ViewSummaryJob& job);

// Whether the min or max of a whole array has no answer if all is masked: an integer has no NaN.
bool needs_an_unmasked_element(DType type, const Query& query);
[[noreturn]] void refuse_all_masked(const char* operation, DType type);

// Merges states of any two element types, into the type that NumPy would promote them to. Throws
// DTypeError, and changes nothing, if that might round an element.
void merge_promoted(SummaryState& state, const SummaryState& other);

}  // namespace onefold::detail
