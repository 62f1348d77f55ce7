// One call from Python: where it runs, where its results go, and the GIL and Ctrl-C meanwhile.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "array.hpp"
#include "onefold/core/context.hpp"

namespace onefold::python {

class Call {
 public:
  // `library` is an onefold._libraries.Library. `device` is the caller's choice: a GPU's number, or -1.
  Call(nb::str name, nb::object library, MaybeArray input, std::optional<int> device, MaybeNumber threads,
       MaybeArray out);

  const char* name() const { return name_; }
  int threads() const { return threads_; }
  Stream stream() const { return stream_; }
  Device device() const { return device_; }  // of the work
  bool has_out() const { return out_.has_value(); }
  bool has_out_of(DType type) const { return out_ && out_->view.type == type; }
  bool results_on_gpu() const { return results_on_gpu_; }
  bool crosses_bus() const { return device_ != input_device_; }

  // The type that the caller has named, or else that of a float64 `out`.
  std::optional<DType> chosen_type(MaybeText dtype) const {
    if (dtype) return parse_dtype(*dtype);
    return has_out_of(DType::float64) ? std::optional(DType::float64) : std::nullopt;
  }

  // Throws unless the array is where the input is, and apart from `out`.
  const ArrayView& read(const Array& array, const char* role) const;

  // Runs `work` without the GIL. In its context, Python's signal handlers run now and then, and may end it.
  void without_gil(const std::function<void(const detail::Context&)>& work) const;

  // The same for work that takes no context, and so is run in it.
  void run(const std::function<void()>& work) const;

  // Each adds a result, with or without the GIL. The first gives its memory, `out` if there is one. The
  // second gives host memory, which finish() copies if need be.
  void* result(const Shape& shape, DType type);
  void* host_result(const Shape& shape, DType type);
  void copy_result(const Shape& shape, DType type, const void* values);

  void add_result(const nb::object& number) { results_.push_back({number, Result::number}); }

  // The results, as the caller's library has them. There are none with `out`.
  nb::list finish();

  // The whole call, for a plan that has one result.
  nb::list run_plan(const auto& plan) {
    void* memory = result(plan.shape(), plan.type());
    without_gil([&](const detail::Context& context) { plan.run(memory, context); });
    return finish();
  }

 private:
  struct Result {
    enum Kind : std::uint8_t { number, scalar, array };

    nb::object object;  // of a scalar, its type
    Kind kind;
    DType type = {};
    std::uint64_t bits = 0;  // a scalar's memory
  };

  struct Upload {
    void* to;
    std::shared_ptr<void> from;
    std::size_t bytes;
  };

  void* checked_out(const Shape& shape, DType type) const;

  nb::str title_;
  const char* name_;  // of `title_`, for use without the GIL
  nb::object library_;
  Device input_device_;
  Device device_;
  int threads_;
  std::optional<Array> out_;
  bool results_on_gpu_ = false;
  Stream stream_ = nullptr;
  std::list<Result> results_;  // which stay where they are
  std::vector<Upload> uploads_;
};

void bind_arrow_export(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_distributions(nb::module_& module);
void bind_gpu_results(nb::module_& module);
void bind_groups(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_pairs(nb::module_& module);
void bind_reductions(nb::module_& module);
void bind_states(nb::module_& module);
void bind_scans(nb::module_& module);
void bind_summaries(nb::module_& module);
void bind_tables(nb::module_& module);

}  // namespace onefold::python
