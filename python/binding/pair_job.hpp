// An all-pairs job, while Python makes its settings.
#pragma once

#include "call.hpp"
#include "onefold/core/pair_calls.hpp"

namespace onefold::python {

using Edges = std::vector<double>;
using TwoArrays = std::pair<MaybeArray, MaybeArray>;

// Its Python object keeps the call, the arrays and the callback alive.
struct Job {
  Call& call;
  detail::PairJob pairs;
  std::optional<detail::PlannedPairs> plan = std::nullopt;

  // The settings are all made before either is first called, and a job has one output.
  const detail::PlannedPairs& planned() { return plan ? *plan : plan.emplace(pairs); }
  const detail::PlannedPairs& planned_frames() {
    return plan ? *plan : plan.emplace(detail::PlannedPairs::of_frames(pairs));
  }

  void run(const std::function<void(const detail::Context&)>& work) const { call.without_gil(work); }

  detail::Elements result(const Shape& shape, DType type) const {
    void* memory = call.result(shape, type);
    std::int64_t count = 1;
    for (const std::int64_t length : shape) count *= length;
    return {memory, count, type, call.results_on_gpu()};
  }

  template <class T>
  void copy_result(const Shape& shape, const std::vector<T>& values) const {
    call.copy_result(shape, dtype_of<T>, values.data());
  }

  PerPoint per_point(const TwoArrays& arrays, const char* role) const {
    PerPoint values;
    if (arrays.first) values.first = call.read(**arrays.first, role);
    if (arrays.second) values.second = call.read(**arrays.second, role);
    return values;
  }
};

void bind_pair_searches(nb::module_& module, nb::class_<Job>& job);

}  // namespace onefold::python
