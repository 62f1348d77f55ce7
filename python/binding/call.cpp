#include "call.hpp"

#include <bit>
#include <chrono>
#include <cstring>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"

namespace onefold::python {

using detail::join, detail::shape_text;

namespace {

// Taking the GIL from a busy thread costs 5 ms, so a call that asked more often would slow down.
constexpr std::chrono::milliseconds kBetweenSignalChecks(50);

// Below this, the words of a refusal take longer to put together than the call.
constexpr double kLeastCheckedBytes = 1 << 20;

// Of a Library's members. Interned, so that looking one up needs no hashing.
struct Names {
  nb::handle has_gpu_arrays = PyUnicode_InternFromString("has_gpu_arrays");
  nb::handle needs_finish = PyUnicode_InternFromString("needs_finish");
  nb::handle scalar_types = PyUnicode_InternFromString("scalar_types");
  nb::handle stream = PyUnicode_InternFromString("stream");
  nb::handle empty = PyUnicode_InternFromString("empty");
  nb::handle finish = PyUnicode_InternFromString("finish");
};

const Names& names() {
  static const Names kNames;
  return kNames;
}

int threads_from(MaybeNumber threads) {
  if (!threads) return 0;
  const std::int64_t count = integer_from(*threads, "threads");
  if (count < 1 || count > cpu::kMaxThreads)
    throw ArgumentError(join("threads is ", count, "; it must be from 1 to ", cpu::kMaxThreads));
  return static_cast<int>(count);
}

double bytes_of(const Shape& shape, DType type) {
  double bytes = size_of(type);
  for (const std::int64_t length : shape) bytes *= static_cast<double>(length);
  return bytes;
}

}  // namespace

Call::Call(nb::str name, nb::object library, MaybeArray input, std::optional<int> device, MaybeNumber threads,
           MaybeArray out)
    : title_(std::move(name)),
      name_(title_.c_str()),
      library_(std::move(library)),
      input_device_(input ? (*input)->device : Device::cpu()),
      device_{device.value_or(input_device_.gpu)},
      threads_(threads_from(threads)) {
  if (input_device_.is_gpu()) {
    if (crosses_bus()) {
      throw ArgumentError(join(name_, ": the input is on ", input_device_.name(), " and device is ",
                               device_.name(), "; an array on a GPU is worked on there"));
    }
    results_on_gpu_ = out.has_value() || nb::cast<bool>(library_.attr(names().has_gpu_arrays));
    stream_ = std::bit_cast<Stream>(nb::cast<std::uintptr_t>(library_.attr(names().stream)));
  }
  if (!out) return;
  read(**out, "out");
  if (!(*out)->writable) throw ArgumentError(join(name_, ": out is read-only"));
  out_ = **out;
}

const ArrayView& Call::read(const Array& array, const char* role) const {
  if (array.device != input_device_) {
    throw ArgumentError(
        join(name_, ": the input is on ", input_device_.name(), " and ", role, " on ", array.device.name()));
  }
  if (out_) {
    const auto written = detail::extent_of(name_, out_->view, "out");
    if (detail::overlaps(name_, {&array.view, role}, written.first, written.bytes))
      throw ArgumentError(join(name_, ": out overlaps ", role));
  }
  return array.view;
}

void Call::without_gil(const std::function<void(const detail::Context&)>& work) const {
  using Clock = std::chrono::steady_clock;
  const std::function<void()> stop = [due = Clock::time_point()]() mutable {
    if (due == Clock::time_point()) due = Clock::now() + kBetweenSignalChecks;
    if (Clock::now() < due) return;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    due = Clock::now() + kBetweenSignalChecks;
  };
  const nb::gil_scoped_release released;
  work({.stream = stream_,
        .waits = !results_on_gpu_,
        .to_host = !results_on_gpu_,
        .threads = threads_,
        .device = device_,
        .stop = &stop});
}

void Call::run(const std::function<void()>& work) const {
  without_gil([&](const detail::Context& context) { detail::run_in(context, work); });
}

void* Call::checked_out(const Shape& shape, DType type) const {
  const ArrayView& out = out_->view;
  if (out.type != type) {
    throw DTypeError(join(name_, ": out is of ", name_of(out.type), ", and the result of ", name_of(type)));
  }
  if (out.shape != shape) {
    throw ArgumentError(
        join(name_, ": out has shape ", shape_text(out.shape), ", and the result ", shape_text(shape)));
  }
  if (bytes_of(shape, type) > 0 && !detail::is_c_contiguous(out))
    throw ArgumentError(join(name_, ": out is not C-contiguous"));
  return const_cast<void*>(out.data);
}

void* Call::result(const Shape& shape, DType type) {
  if (out_) return checked_out(shape, type);
  if (const double bytes = bytes_of(shape, type); !results_on_gpu_ && bytes > kLeastCheckedBytes)
    detail::require_host_memory(bytes, join(name_, ": the result"));
  const nb::gil_scoped_acquire gil;
  const nb::str type_name = text_of(type);
  if (shape.empty() && !results_on_gpu_) {
    const auto scalar_types = nb::cast<nb::dict>(library_.attr(names().scalar_types));
    if (PyObject* scalar_type = PyDict_GetItem(scalar_types.ptr(), type_name.ptr())) {
      results_.push_back({nb::borrow(scalar_type), Result::scalar, type});
      return &results_.back().bits;
    }
  }
  const auto made = nb::cast<nb::tuple>(library_.attr(names().empty)(tuple_of(shape), type_name));
  results_.push_back({made[0], Result::array});
  return std::bit_cast<void*>(nb::cast<std::uintptr_t>(made[1]));
}

void* Call::host_result(const Shape& shape, DType type) {
  void* memory = result(shape, type);
  if (!results_on_gpu_) return memory;
  const double bytes = bytes_of(shape, type);
  uploads_.push_back(
      {memory, detail::allocate_on_host(bytes, join(name_, ": the result")), static_cast<size_t>(bytes)});
  return uploads_.back().from.get();
}

void Call::copy_result(const Shape& shape, DType type, const void* values) {
  void* memory = host_result(shape, type);
  if (const auto bytes = static_cast<size_t>(bytes_of(shape, type)); bytes > 0)
    std::memcpy(memory, values, bytes);
}

nb::list Call::finish() {
  for (const Upload& each : uploads_) {
    without_gil([&](const detail::Context& context) {
      detail::queue_upload(name_, each.to, each.from.get(), each.bytes, context);
    });
  }
  nb::list finished;
  for (const auto& [object, kind, type, bits] : results_) {
    if (kind == Result::array && nb::cast<bool>(library_.attr(names().needs_finish))) {
      finished.append(library_.attr(names().finish)(object, title_));
    } else {
      finished.append(kind == Result::scalar ? scalar_of(object, type, &bits) : object);
    }
  }
  results_.clear();
  uploads_.clear();
  return finished;
}

void bind_calls(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def(nb::init<nb::str, nb::object, MaybeArray, std::optional<int>, MaybeNumber, MaybeArray>());
  module.def("upload", [](Call& call, const Array& values) {
    call.copy_result(values.view.shape, values.view.type, values.view.data);
    return call.finish();
  });
}

}  // namespace onefold::python
