// onefold._core: the exceptions, the machine's devices, and the other files' parts.
#include <nanobind/stl/string.h>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "call.hpp"
#include "onefold/condensed.hpp"
#include "onefold/error.hpp"
#include "onefold/metric.hpp"

namespace onefold::python {
namespace {

// The text may hold a file's name.
nb::object text_from(const std::string& text) { return nb::steal(PyUnicode_DecodeFSDefault(text.c_str())); }

void raise(PyObject* type, const std::exception& error) {
  PyErr_SetObject(type, text_from(error.what()).ptr());
}

std::string_view advice_for(FileError::Kind kind) {
  using enum FileError::Kind;
  switch (kind) {
    case exists: return "; force=True replaces it";
    case unfinished: return "; resume=True finishes it, force=True starts again";
    case not_resumable: return "; force=True without resume=True starts again";
    case write_failed: return "; when that is mended, resume=True finishes it";
    default: return "";
  }
}

// Given an errno, OSError makes the subclass for it.
void raise(PyObject* type, const FileError& error) {
  const nb::object text = text_from(detail::join(error.what(), advice_for(error.kind())));
  const nb::handle make(type);
  const nb::object made = error.error_number() != 0 ? make(error.error_number(), text) : make(text);
  PyErr_SetObject(made.type().ptr(), made.ptr());
}

template <class Exception>
void translate(nb::handle type) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* to) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Exception& error) {
          raise(static_cast<PyObject*>(to), error);
        }
      },
      type.ptr());
}

void bind_errors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, const nb::tuple& bases) {
    PyObject* type =
        PyErr_NewExceptionWithDoc(detail::join("onefold.", name).c_str(), doc, bases.ptr(), nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  translate<ArgumentError>(PyExc_ValueError);  // the last to be registered is tried first
  translate<DTypeError>(define("DTypeError", "An element type that the call cannot take.",
                               nb::make_tuple(nb::handle(PyExc_TypeError), nb::handle(PyExc_ValueError))));
  translate<DeviceError>(define("DeviceError", "There is no usable GPU, or a CUDA call failed.",
                                nb::make_tuple(nb::handle(PyExc_RuntimeError))));
  translate<OverflowError>(PyExc_OverflowError);
  translate<FileError>(PyExc_OSError);
  translate<OutOfMemory>(PyExc_MemoryError);
}

void bind_devices(nb::module_& module) {
  module.def("why_no_gpu", why_no_gpu);
  module.def("check_faults", check_faults, nb::call_guard<nb::gil_scoped_release>());
  module.def("cpu_info", [] {
    const CpuInfo cpu = cpu_info();
    return nb::make_tuple(cpu.threads, cpu.simd);
  });
  module.def("gpus", [] {
    nb::list found;
    for (const GpuInfo& gpu : gpus()) {
      found.append(nb::make_tuple(gpu.index, gpu.name, gpu.compute_major, gpu.compute_minor,
                                  gpu.multiprocessors, gpu.memory_bytes));
    }
    return found;
  });
}

std::int64_t integer_in(nb::handle number, const char* role, std::int64_t first, std::int64_t end) {
  const std::int64_t value = integer_from(number, role);
  if (value >= first && value < end) return value;
  throw ArgumentError(detail::join(role, " is ", value, ", outside [", first, ", ", end, ")"));
}

void bind_condensed_order(nb::module_& module) {
  static constexpr auto kItems = [](nb::handle n) {
    return integer_in(n, "n", 0, (std::int64_t{1} << 32) + 1);
  };
  module.def("pair_count", [](nb::handle n) { return pair_count(kItems(n)); });
  module.def("condensed_index", [](nb::handle i, nb::handle j, nb::handle n) {
    const std::int64_t row = integer_in(i, "i", 0, kItems(n));
    return condensed_index(row, integer_in(j, "j", row + 1, kItems(n)), kItems(n));
  });
  module.def("condensed_pair", [](nb::handle index, nb::handle n) {
    const Pair pair = condensed_pair(integer_in(index, "index", 0, pair_count(kItems(n))), kItems(n));
    return nb::make_tuple(pair.i, pair.j);
  });
}

}  // namespace
}  // namespace onefold::python

NB_MODULE(_core, module) {
  using namespace onefold::python;
  // A daemon thread may still hold our objects at exit.
  nb::set_leak_warnings(false);
  module.attr("version") = ONEFOLD_VERSION;
  module.attr("max_threads") = onefold::cpu::kMaxThreads;
  module.def("metric_name", [](std::string_view name) { return name_of(onefold::parse_metric(name)); });
  bind_errors(module);
  bind_devices(module);
  bind_condensed_order(module);
  bind_arrays(module);
  bind_arrow(module);
  bind_arrow_export(module);
  bind_calls(module);
  bind_gpu_results(module);
  bind_reductions(module);
  bind_distributions(module);
  bind_groups(module);
  bind_states(module);
  bind_scans(module);
  bind_summaries(module);
  bind_tables(module);
  bind_pairs(module);
  bind_matmul(module);
}
