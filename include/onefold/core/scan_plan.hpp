// Plan, then run, for prefix sums and rolling statistics.
#pragma once

#include "onefold/core/context.hpp"
#include "onefold/core/query.hpp"
#include "onefold/options.hpp"
#include "onefold/over.hpp"

namespace onefold {

/// The `length` elements along `axis` that end at each place.
struct Rolling {
  std::int64_t length = 1;
  std::int64_t axis = -1;
  std::optional<std::int64_t> min_count =
      std::nullopt;     ///< with fewer present it gives NaN; by default `length`
  bool center = false;  ///< it ends (length - 1) / 2 places later
  std::optional<ArrayView> mask = std::nullopt;

  /// Only elements whose byte in `admitted` is not 0 are present. It is broadcast to the input's shape.
  template <Strided Mask>
  [[nodiscard]] Rolling where(const Mask& admitted) const {
    return {length, axis, min_count, center, detail::untyped(admitted)};
  }
};

namespace detail {

// A checked call, whose result's shape and type are known. `type` is the caller's choice of that.
class ScanPlan {
 public:
  static ScanPlan cumsum(ArrayView input, Over over, bool exclusive, std::optional<DType> type,
                         const Options& options);

  // `name` is sum, mean, var, std, min or max.
  static ScanPlan rolling(std::string_view name, ArrayView input, const Rolling& window,
                          std::optional<DType> type, const Options& options);

  const Shape& shape() const { return shape_; }
  DType type() const { return type_; }

  // `result` is in C order.
  void run(void* result, const Context& context) const;

  template <class T>
  Array<T> array(const Context& context) const {
    Array<T> result(allocate_array(name_, input_, type_, shape_, context.stream), context.stream);
    run(result.data(), context);
    return result;
  }

 private:
  friend class ScanRun;

  ScanPlan(const char* name, ArrayView input, Over over, DType type, const Options& options);

  const char* name_;
  ArrayView input_;
  Over over_;
  std::vector<bool> is_scanned_;
  Shape shape_;
  DType type_;
  Statistic statistic_ = kSum;
  Options options_;
  bool exclusive_ = false;
  std::optional<Rolling> window_;
};

}  // namespace detail
}  // namespace onefold
