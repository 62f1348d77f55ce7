#include "bins/bin_table.hpp"

#include "base/text.hpp"
#include "bins/edges.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {

std::vector<double> edges_around(const char* operation, DType type, uint64_t least, uint64_t greatest,
                                 int64_t bins) {
  const DefaultFloatMode mode;
  // Rounded outward, so that the range holds every 64-bit integer too.
  const auto end = [&](uint64_t bits, double outward) {
    Halves value = value_of(type, bits);
    if (!std::isfinite(value.high)) {
      throw ArgumentError(join(operation, ": the data has ", std::isnan(value.high) ? "a NaN" : "an infinity",
                               ", so it has no range; give one",
                               std::isnan(value.high) ? ", or skip NaNs" : ""));
    }
    if (!is_wide_integer(type)) return value.high;
    const double error = add_with_error(value.high, value.low);
    return error * outward > 0 ? std::nextafter(value.high, outward * HUGE_VAL) : value.high;
  };
  const double low = end(least, -1);
  return even_edges(operation, low, end(greatest, 1), bins);
}

}  // namespace onefold::detail
