// The way to matrix products and covariances from the typed API and from Python.
#pragma once

#include "onefold/array.hpp"
#include "onefold/core/context.hpp"
#include "onefold/core/query.hpp"

namespace onefold {

/// Any array, or none.
struct OptionalArray {
  std::optional<ArrayView> view;

  OptionalArray() = default;

  template <Strided Values>
  OptionalArray(const Values& values) : view(detail::untyped(values)) {}
};

/// The arguments of NumPy's `cov`. Write only those that you need: `cov(x, {.rowvar = false})`.
struct CovOptions {
  OptionalArray y = {};         ///< more variables, after those of x
  bool rowvar = true;           ///< each row is a variable; otherwise each column
  std::int64_t ddof = 1;        ///< no correlation depends on it
  OptionalArray fweights = {};  ///< how often each observation was made: whole numbers, not negative
  OptionalArray aweights = {};  ///< how much each counts: not negative
  int threads = 0;              ///< as in Options
};

namespace detail {

// A checked call, whose result's shape and type are known. Making one reads no array. `type` is the caller's
// choice of the result's.
class ProductPlan {
 public:
  static ProductPlan matmul(ArrayView a, ArrayView b, std::optional<DType> type);
  static ProductPlan cov(ArrayView x, const CovOptions& options, std::optional<DType> type);
  static ProductPlan corrcoef(ArrayView x, const CovOptions& options, std::optional<DType> type);

  const Shape& shape() const { return shape_; }
  DType type() const { return query_.formula_type; }

  // `result` is in C order.
  void run(void* result, const Context& context) const;

  template <class T>
  Array<T> array(const Context& context) const {
    Array<T> result(allocate_array(name_, first_, type(), shape_, context.stream), context.stream);
    run(result.data(), context);
    return result;
  }

 private:
  friend class ProductRun;
  enum class Kind : uint8_t { matmul, cov, corrcoef };

  ProductPlan(const char* name, Kind kind) : name_(name), kind_(kind) {}
  static ProductPlan centred(const char* name, Kind kind, ArrayView x, const CovOptions& options,
                             std::optional<DType> type);

  const char* name_;
  Kind kind_;

  // Each has the shape (batches..., lines, depth).
  ArrayView first_;
  std::optional<ArrayView> second_;

  std::optional<ArrayView> frequencies_;
  std::optional<ArrayView> reliabilities_;
  Query query_;
  Shape shape_;
};

}  // namespace detail
}  // namespace onefold
