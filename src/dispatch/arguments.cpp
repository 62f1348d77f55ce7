#include "dispatch/arguments.hpp"

#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "onefold/exact/round.hpp"
#include "onefold/int128.hpp"

namespace onefold::detail {
namespace {

uint64_t float_bits(DType type, int128 whole) {
  return round_to(format_of(type),
                  unrounded(static_cast<uint64_t>(whole < 0 ? -whole : whole), 0, whole < 0));
}

uint64_t float_bits(DType type, double value) {
  const FloatFormat format = format_of(type);
  if (!is_finite(value)) return format.infinity() | (has_sign(value) ? format.sign() : 0);
  const Decoded<double> decoded(value);
  return round_to(format, unrounded(decoded.magnitude, decoded.exponent, decoded.negative));
}

// Floats take the nearest value; integers only an equal one.
uint64_t initial_bits(const char* operation, DType type, const Number& initial) {
  const auto refuse = [&](const std::string& text) {
    return ArgumentError(join(operation, ": initial is ", text, ", which is no ", name_of(type), " value"));
  };
  if (const auto* real = std::get_if<double>(&initial.value)) {
    if (is_nan(*real)) throw ArgumentError(join(operation, ": initial is NaN; it must be a number"));
    if (is_float(type)) return float_bits(type, *real);
    if (std::trunc(*real) != *real || std::abs(*real) > 0x1p64) throw refuse(number_text(*real));
  }
  const int128 whole = std::visit([](auto value) { return static_cast<int128>(value); }, initial.value);
  if (is_float(type)) return float_bits(type, whole);
  const int bits = type == DType::boolean ? 1 : (8 * size_of(type)) - (is_signed_integer(type) ? 1 : 0);
  const int128 limit = int128{1} << bits;
  if (whole >= limit || whole < (is_signed_integer(type) ? -limit : 0)) {
    throw refuse(Int128::from_native(whole).to_string());
  }
  return static_cast<uint64_t>(whole) & (UINT64_MAX >> (64 - (8 * size_of(type))));
}

}  // namespace

void check_elements(const char* operation, const Elements& input) {
  const int size = size_of(input.type);
  if (input.count < 0 || input.count > PTRDIFF_MAX / size) {
    throw ArgumentError(join(operation, ": the input cannot have ", input.count, " elements"));
  }
  if (input.count == 0) return;
  if (input.data == nullptr) {
    throw ArgumentError(join(operation, ": the input has ", input.count, " elements and a null pointer"));
  }
  if (reinterpret_cast<std::uintptr_t>(input.data) % size != 0) {
    throw ArgumentError(
        join(operation, ": the input (", input.data, ") is misaligned for ", name_of(input.type)));
  }
}

void check_quantiles(const char* operation, std::span<const double> q) {
  for (const double each : q) {
    if (!(each >= 0 && each <= 1)) {
      throw ArgumentError(join(operation, ": the quantile ", number_text(each), " is outside [0, 1]"));
    }
  }
}

Query with_options(const char* operation, Query query, DType type, const Options& options) {
  query.skip_nan = options.skip_nan;
  query.ddof = options.ddof;
  if (options.initial) {
    if (query.wants(kMin) == query.wants(kMax)) {
      throw ArgumentError(join(operation, ": only min and max take an initial value"));
    }
    query.has_initial = true;
    query.initial = initial_bits(operation, type, *options.initial);
  }
  return query;
}

}  // namespace onefold::detail
