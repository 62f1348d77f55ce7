// Another library's array, borrowed through the buffer protocol, DLPack or its address.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "onefold/error.hpp"
#include "onefold/view.hpp"

namespace onefold::python {

namespace nb = nanobind;

struct Array {
  // Whether there is memory behind every element, if the first is `offset` elements into a storage of
  // `bytes`.
  bool lies_in_storage(std::int64_t offset, std::int64_t bytes) const;

  ArrayView view;
  Device device;
  bool writable = false;
  std::shared_ptr<void> loan;  // released with the GIL held
};

// `type` is empty if there is no buffer, or its elements are not ours in this machine's byte order.
struct BufferLoan {
  explicit BufferLoan(nb::handle object);
  ~BufferLoan() { PyBuffer_Release(&buffer); }
  BufferLoan(const BufferLoan&) = delete;
  BufferLoan& operator=(const BufferLoan&) = delete;

  Py_buffer buffer{};
  std::optional<DType> type;
};

// Arguments that may be None.
using MaybeArray = std::optional<const Array*>;
using MaybeNumber = std::optional<nb::handle>;
using MaybeText = std::optional<std::string_view>;

Array from_dlpack(const nb::capsule& capsule);

nb::object tuple_of(const Shape& shape);
nb::str text_of(DType type);

// An element as `scalar_type`, such as np.float32.
nb::object scalar_of(nb::handle scalar_type, DType type, const void* bytes);

// Raises TypeError or OverflowError, naming `role`.
std::int64_t integer_from(nb::handle number, const char* role);

void bind_arrays(nb::module_& module);
void bind_arrow(nb::module_& module);

}  // namespace onefold::python
