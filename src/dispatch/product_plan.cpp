// Checks the arguments of a matrix product or a covariance, and finds its result's shape and type.
#include "onefold/core/product_plan.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "dispatch/views.hpp"
#include "matmul/job.hpp"

namespace onefold::detail {
namespace {

// A vector is one line. Otherwise the lines are the rows of each matrix, or its columns.
ArrayView as_lines(ArrayView array, bool are_columns) {
  const size_t rank = array.shape.size();
  if (rank >= 2 && are_columns) {
    std::swap(array.shape[rank - 2], array.shape[rank - 1]);
    std::swap(array.strides[rank - 2], array.strides[rank - 1]);
  }
  while (array.shape.size() < 2) {
    array.shape.insert(array.shape.begin(), 1);
    array.strides.insert(array.strides.begin(), 0);
  }
  return array;
}

int64_t lines_of(const ArrayView& array) { return array.shape[array.shape.size() - 2]; }

void check_depth(const char* name, int64_t depth) {
  if (depth > ProductJob::kMostDepth)
    throw ArgumentError(join(name, ": an entry would sum ", depth, " products, and the limit is 2^40"));
}

std::optional<ArrayView> checked_weights(const char* name, const OptionalArray& weights, const char* role,
                                         int64_t observations) {
  if (weights.view && weights.view->shape != Shape{observations}) {
    throw ArgumentError(join(name, ": ", role, " has shape ", shape_text(weights.view->shape),
                             "; it needs one weight for each of the ", observations, " observations"));
  }
  return weights.view;
}

}  // namespace

ProductPlan ProductPlan::matmul(ArrayView a, ArrayView b, std::optional<DType> type) {
  ProductPlan plan("matmul", Kind::matmul);
  const auto refuse = [&](const std::string& cause) {
    return ArgumentError(
        join("matmul: the shapes are ", shape_text(a.shape), " and ", shape_text(b.shape), "; ", cause));
  };
  if (a.shape.empty() || b.shape.empty()) throw refuse("it takes vectors and matrices, not scalars");
  const ArrayView rows = as_lines(a, false);
  const ArrayView columns = as_lines(b, true);
  const int64_t depth = rows.shape.back();
  if (depth != columns.shape.back())
    throw refuse(join("a row has ", depth, " elements and a column ", columns.shape.back()));
  check_depth("matmul", depth);

  Shape batches(std::max(rows.shape.size(), columns.shape.size()) - 2, 1);
  for (const ArrayView* factor : {&rows, &columns}) {
    auto batch = batches.rbegin();
    for (auto length = factor->shape.rbegin() + 2; length != factor->shape.rend(); ++length, ++batch) {
      if (*batch != 1 && *length != 1 && *batch != *length) throw refuse("their batches do not broadcast");
      if (*length != 1) *batch = *length;
    }
  }
  const auto in_every_batch = [&](const ArrayView& factor) {
    Shape shape = batches;
    shape.insert(shape.end(), {lines_of(factor), depth});
    return broadcast("matmul", factor, shape, "a factor");
  };
  plan.first_ = in_every_batch(rows);
  plan.second_ = in_every_batch(columns);
  plan.shape_ = batches;
  if (a.shape.size() > 1) plan.shape_.push_back(lines_of(rows));
  if (b.shape.size() > 1) plan.shape_.push_back(lines_of(columns));
  count_of("matmul", plan.shape_);
  plan.query_ = query_for("matmul", "dot", a.type, b.type, type);
  plan.query_.wide_sum = false;
  return plan;
}

ProductPlan ProductPlan::centred(const char* name, Kind kind, ArrayView x, const CovOptions& options,
                                 std::optional<DType> type) {
  const auto variables_of = [&](ArrayView array, const char* role) {
    if (array.shape.size() > 2) {
      throw ArgumentError(join(name, ": ", role, " has shape ", shape_text(array.shape),
                               "; it must be a vector or a matrix"));
    }
    return as_lines(std::move(array), !options.rowvar);
  };
  ProductPlan plan(name, kind);
  plan.first_ = variables_of(std::move(x), "x");
  const int64_t observations = plan.first_.shape[1];
  int64_t variables = count_of(name, {plan.first_.shape[0]});
  check_depth(name, observations);
  if (options.y.view) {
    plan.second_ = variables_of(*options.y.view, "y");
    variables += count_of(name, {plan.second_->shape[0]});
    if (plan.second_->shape[1] != observations) {
      throw ArgumentError(join(name, ": x has ", observations, " observations of each variable and y ",
                               plan.second_->shape[1]));
    }
  }
  plan.frequencies_ = checked_weights(name, options.fweights, "fweights", observations);
  plan.reliabilities_ = checked_weights(name, options.aweights, "aweights", observations);
  if (variables != 1) plan.shape_ = {variables, variables};
  count_of(name, plan.shape_);

  const DType usual =
      result_type(Yields::rounded, false, plan.first_.type, plan.second_.value_or(plan.first_).type);
  const DType rounded = query_for(name, "mean", usual, std::nullopt, type).rounded_type;
  plan.query_.rounded_type = plan.query_.formula_type = rounded;
  plan.query_.ddof = options.ddof;
  plan.query_.want(kFormula);
  return plan;
}

ProductPlan ProductPlan::cov(ArrayView x, const CovOptions& options, std::optional<DType> type) {
  return centred("cov", Kind::cov, std::move(x), options, type);
}

ProductPlan ProductPlan::corrcoef(ArrayView x, const CovOptions& options, std::optional<DType> type) {
  return centred("corrcoef", Kind::corrcoef, std::move(x), options, type);
}

}  // namespace onefold::detail
