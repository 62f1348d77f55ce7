#include "array.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "dispatch/views.hpp"
#include "dlpack.hpp"
#include "onefold/error.hpp"
#include "onefold/exact/any_element.hpp"

namespace onefold::python {

using detail::join;

namespace {

// From the codes of Python's `struct`, in this machine's byte order.
std::optional<DType> type_of_format(std::string_view format, Py_ssize_t size) {
  const char own_order = std::endian::native == std::endian::little ? '<' : '>';
  if (format.size() == 2 && (format[0] == own_order || format[0] == '=')) format.remove_prefix(1);
  if (format.size() != 1) return std::nullopt;
  const auto of_size = [&](DType least) {
    return static_cast<DType>(static_cast<int>(least) + std::countr_zero(static_cast<size_t>(size)));
  };
  switch (format[0]) {
    case 'd': return DType::float64;
    case 'f': return DType::float32;
    case 'e': return DType::float16;
    case '?': return DType::boolean;
    default: break;
  }
  if (format.find_first_of("bhilq") == 0) return of_size(DType::int8);
  if (format.find_first_of("BHILQ") == 0) return of_size(DType::uint8);
  return std::nullopt;
}

// To elements. False if the array is not aligned for its type.
bool count_strides_in_elements(ArrayView& view) {
  const int size = size_of(view.type);
  auto addresses = reinterpret_cast<std::uintptr_t>(view.data);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1) addresses |= view.strides[axis];
    view.strides[axis] /= size;
  }
  return addresses % size == 0;
}

std::optional<Array> from_buffer(nb::handle object, bool is_bfloat16) {
  auto loan = std::make_shared<BufferLoan>(object);
  if (!loan->type) return std::nullopt;
  const Py_buffer& buffer = loan->buffer;
  ArrayView view{buffer.buf, is_bfloat16 ? DType::bfloat16 : *loan->type,
                 Shape(buffer.shape, buffer.shape + buffer.ndim),
                 Shape(buffer.strides, buffer.strides + buffer.ndim)};
  if (!count_strides_in_elements(view)) return std::nullopt;
  return Array{std::move(view), Device::cpu(), buffer.readonly == 0, std::move(loan)};
}

// Of a contiguous array of any type.
std::uintptr_t address_of(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
  const auto address = reinterpret_cast<std::uintptr_t>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

DType type_of(dlpack::dtype given) {
  for (int number = 0; number < kDTypeCount; ++number) {
    if (dlpack::dtype_for(static_cast<DType>(number)) == given) return static_cast<DType>(number);
  }
  const int bits = given.bits;
  throw DTypeError(join("the elements are ",
                        given.code == static_cast<int>(dlpack::dtype_code::Complex)
                            ? join("complex", bits)
                            : join("of DLPack's type ", int{given.code}, " with ", bits, " bits"),
                        "; onefold takes bool, integers and real floats of 16 to 64 bits"));
}

Device device_of(const dlpack::dltensor& tensor) {
  const int type = tensor.device.device_type;
  if (type == dlpack::kHost || type == dlpack::kPinned) return Device::cpu();
  if (type == dlpack::kCuda || type == dlpack::kManaged) return Device::cuda(tensor.device.device_id);
  throw ArgumentError(
      join("the array is on DLPack's device type ", type, ", neither the CPU nor a CUDA GPU"));
}

Array from_gpu_address(const nb::object& owner, std::uintptr_t address, std::string_view type, Shape shape,
                       Shape byte_strides, int gpu) {
  ArrayView view{std::bit_cast<void*>(address), parse_dtype(type), std::move(shape), std::move(byte_strides),
                 true};
  if (!count_strides_in_elements(view)) throw ArgumentError(join("the array is misaligned for ", type));
  return {std::move(view), Device::cuda(gpu), true, std::make_shared<nb::object>(owner)};
}

// The same memory in that shape. Axis k becomes axes[k], and it is broadcast along the others.
Array spread(const Array& array, const Shape& axes, const Shape& shape) {
  Array result = array;
  result.view.shape.assign(shape.size(), 1);
  result.view.strides.assign(shape.size(), 0);
  for (size_t k = 0; k < array.view.shape.size(); ++k) {
    result.view.shape.at(axes.at(k)) = array.view.shape[k];
    result.view.strides.at(axes.at(k)) = array.view.strides[k];
  }
  result.view = detail::broadcast("spread", result.view, shape, "the array");
  return result;
}

// What np.asarray reads. NumPy has no code for bfloat16, which goes as its bits.
nb::dict numpy_interface(const Array& array) {
  const ArrayView& view = array.view;
  if (view.on_device) throw ArgumentError("NumPy cannot read an array on a GPU");
  char kind = is_signed_integer(view.type) ? 'i' : 'u';
  if (is_float(view.type) && view.type != DType::bfloat16) kind = 'f';
  if (view.type == DType::boolean) kind = 'b';
  Shape byte_strides = view.strides;
  for (std::int64_t& stride : byte_strides) stride *= size_of(view.type);
  nb::dict interface;
  interface["version"] = 3;
  interface["typestr"] = join("=", std::string(1, kind), size_of(view.type)).c_str();
  interface["shape"] = tuple_of(view.shape);
  interface["strides"] = tuple_of(byte_strides);
  interface["data"] = nb::make_tuple(reinterpret_cast<std::uintptr_t>(view.data), true);
  return interface;
}

}  // namespace

bool Array::lies_in_storage(std::int64_t offset, std::int64_t bytes) const {
  std::int64_t last = offset;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 0) return true;
    last += (view.shape[axis] - 1) * view.strides[axis];  // PyTorch has no negative strides
  }
  const int size = size_of(view.type);
  const bool storage_is_null = reinterpret_cast<std::intptr_t>(view.data) == offset * size;
  return view.data != nullptr && !storage_is_null && last < bytes / size;
}

// The capsule stays unconsumed, and so calls the deleter itself when the loan ends.
Array from_dlpack(const nb::capsule& capsule) {
  const dlpack::dltensor* tensor = nullptr;
  bool writable = true;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    tensor = &static_cast<dlpack::Managed*>(capsule.data("dltensor"))->tensor;
  } else {
    const auto* versioned = static_cast<dlpack::Versioned*>(capsule.data("dltensor_versioned"));
    if (versioned->major != 1) throw ArgumentError(join("the array has DLPack version ", versioned->major));
    tensor = &versioned->tensor;
    writable = (versioned->flags & dlpack::kReadOnlyOrCopied) == 0;
  }
  const Device device = device_of(*tensor);
  ArrayView view{static_cast<char*>(tensor->data) + tensor->byte_offset, type_of(tensor->dtype),
                 Shape(tensor->shape, tensor->shape + tensor->ndim), Shape(tensor->ndim, 1), device.is_gpu()};
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->strides != nullptr) {
      view.strides[axis] = tensor->strides[axis];
    } else if (axis > 0) {
      view.strides[axis - 1] = view.strides[axis] * view.shape[axis];
    }
  }
  return {std::move(view), device, writable, std::make_shared<nb::object>(capsule)};
}

BufferLoan::BufferLoan(nb::handle object) {
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) == 0) {
    type = type_of_format(buffer.format, buffer.itemsize);
  } else {
    PyErr_Clear();  // NumPy has no buffer for dates and other libraries' types
  }
}

nb::object tuple_of(const Shape& shape) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(shape)));
  for (int k = 0; k < std::ssize(shape); ++k)
    PyTuple_SET_ITEM(tuple.ptr(), k, nb::int_(shape[k]).release().ptr());
  return tuple;
}

nb::object scalar_of(nb::handle scalar_type, DType type, const void* bytes) {
  const detail::DefaultFloatMode keeps_subnormals;
  return scalar_type(detail::visit(type, [&]<class T>() {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    if constexpr (detail::Floating<T>) {
      return nb::cast(static_cast<double>(static_cast<detail::Widened<T>>(value)));
    } else {
      return nb::cast(+value);
    }
  }));
}

nb::str text_of(DType type) {
  // Interned, so that looking one up needs no hashing.
  static const auto kTexts = [] {
    std::array<nb::handle, kDTypeCount> texts;
    for (int number = 0; number < kDTypeCount; ++number)
      texts[number] = PyUnicode_InternFromString(std::string(name_of(static_cast<DType>(number))).c_str());
    return texts;
  }();
  return nb::borrow<nb::str>(kTexts[static_cast<int>(type)]);
}

std::int64_t integer_from(nb::handle number, const char* role) {
  const long long value = PyLong_AsLongLong(number.ptr());
  if (value != -1 || PyErr_Occurred() == nullptr) return value;
  const bool too_large = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
  PyErr_Clear();
  const std::string given = join(role, " is ", nb::repr(number).c_str());
  if (too_large) throw OverflowError(given + ", which does not fit in int64");
  throw nb::type_error((given + "; it must be an integer").c_str());
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def_prop_ro("dtype", [](const Array& array) { return text_of(array.view.type); })
      .def_prop_ro("shape", [](const Array& array) { return tuple_of(array.view.shape); })
      .def_prop_ro("ndim", [](const Array& array) { return array.view.shape.size(); })
      .def_prop_ro("gpu", [](const Array& array) { return array.device.gpu; })
      .def("lies_in_storage", &Array::lies_in_storage)
      .def("spread", spread)
      .def_prop_ro("__array_interface__", numpy_interface);
  module.def("from_buffer", from_buffer);
  module.def("address_of", address_of);
  module.def("from_dlpack", from_dlpack);
  module.def("from_gpu_address", from_gpu_address);
}

}  // namespace onefold::python
