// Plan, then run: the way to every reduction from the typed API, Python and the command line.
#pragma once

#include "onefold/core/context.hpp"
#include "onefold/options.hpp"
#include "onefold/over.hpp"
#include "onefold/quantile_method.hpp"

namespace onefold::detail {

struct Operands {
  ArrayView input;
  std::optional<ArrayView> second = std::nullopt;  // the weights, or the other factor
};

// `over`, with its number of groups if it lacks one. Counting them reads the labels, and waits.
Over with_group_count(const char* name, Over over, const Context& context);

// The two broadcast against each other, with `axis` of each moved to the end.
Operands along_last_axis(const char* name, ArrayView x, ArrayView y, int64_t axis);

// A checked call, whose results' shape and types are known. Making one reads no array, so they need have no
// memory.
class ReducePlan {
 public:
  ReducePlan(const char* name, Operands operands, Over over, const Query& query, const Options& options);

  const Shape& shape() const { return shape_; }
  const Query& query() const { return query_; }
  DType type_of(Statistic statistic) const { return query_.type_of(statistic, operands_.input.type); }

  void run(const Targets& targets, const Context& context) const;

  // The quantiles q[k] start at element k * (the size of shape()) of `result`, which has the query's rounded
  // type. A second operand is their weights.
  void select(const std::vector<double>& q, void* result, const Context& context,
              QuantileMethod method = QuantileMethod::linear) const;

  // Where the input is. With room for `layers` results, along a new first axis, if that is given.
  template <class T>
  Array<T> allocate(Stream stream, std::optional<int64_t> layers = std::nullopt) const {
    Shape shape = shape_;
    if (layers) shape.insert(shape.begin(), *layers);
    return {allocate_array(name_, operands_.input, dtype_of<T>, std::move(shape), stream), stream};
  }

 private:
  friend class ReduceRun;

  const char* name_;
  Operands operands_;
  Over over_;
  Query query_;
  std::vector<bool> is_reduced_;
  Shape shape_;
};

// All of a contiguous array, for statistics that the tuned kernels serve, to the fields of one struct. It
// needs no plan, and so allocates nothing: a small call's time is the host's.
struct WholeReduction {
  const char* name;
  Elements input;
  Query query;
  size_t result_bytes;
};

void reduce_whole(const WholeReduction& reduction, const Options& options, void* result,
                  const Context& context);
std::shared_ptr<void> reduce_to_scalar(const WholeReduction& reduction, const Options& options,
                                       Stream stream);

}  // namespace onefold::detail
