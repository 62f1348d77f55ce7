#include "support/formula_oracle.hpp"

#include <algorithm>
#include <cmath>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

// Exact while it is finite, and as IEEE has it once it is not.
struct Number {
  mpq_class exact;
  double special = 0;

  double stand_in() const { return special != 0 ? special : sgn(exact); }
};

Number number_of(DType type, std::uint64_t bits) {
  if (!is_float(type)) return {mpq_class(exact_of(type, bits) >> kExactScale)};
  const double value = value_of(type, bits);
  return std::isfinite(value) ? Number{value} : Number{0, value};
}

Number operator+(const Number& a, const Number& b) { return {a.exact + b.exact, a.special + b.special}; }
Number operator-(const Number& a) { return {-a.exact, -a.special}; }

Number operator*(const Number& a, const Number& b) {
  return a.special != 0 || b.special != 0 ? Number{0, a.stand_in() * b.stand_in()}
                                          : Number{a.exact * b.exact};
}

Number operator/(const Number& a, const Number& b) {
  if (b.stand_in() == 0) return {0, NAN};
  return a.special != 0 || b.special != 0 ? Number{0, a.stand_in() / b.stand_in()}
                                          : Number{a.exact / b.exact};
}

bool operator<(const Number& a, const Number& b) {
  return a.special != 0 || b.special != 0 ? a.special < b.special : a.exact < b.exact;
}

Number magnitude(const Number& a) { return a.stand_in() < 0 ? -a : a; }

std::string text_of(const Number& value, DType type, bool root = false) {
  if (!is_float(type)) return value.exact.get_str();
  if (value.special != 0) return std::to_string(float_bits(value.special, size_of(type)));
  const std::uint64_t sign = value.exact < 0 ? layout_of(type).sign : 0;
  return std::to_string(sign | nearest(abs(value.exact), root, size_of(type)));
}

}  // namespace

std::string expected_formula(std::string_view name, const Line& line, Ask ask, DType result) {
  std::vector<std::pair<Number, Number>> kept;
  bool has_negative_weight = false;
  for (std::size_t k = 0; k < line.values.size(); ++k) {
    const Number x = number_of(line.type, line.values[k]);
    const Number w = line.second_type ? number_of(*line.second_type, line.seconds[k]) : Number{1};
    has_negative_weight |= w.stand_in() < 0 && !(ask.skip_nan && std::isnan(x.special));
    const bool is_missing = name == "sum" || name == "dot" ? std::isnan((x * w).special)
                                                           : std::isnan(x.special) || std::isnan(w.special);
    if (!ask.skip_nan || !is_missing) kept.emplace_back(x, w);
  }
  const auto total = [&](const std::function<Number(const Number&)>& term) {
    Number sum;
    for (const auto& [x, w] : kept) sum = sum + (w * term(x));
    return sum;
  };
  const Number weight = total([](const Number&) { return Number{1}; });
  const Number sum = total([](const Number& x) { return x; });
  if (name == "sum" || name == "dot") return text_of(sum, result);
  if (name == "mean") return text_of(sum / weight, result);
  if (name == "norm1") return text_of(total(magnitude), result);

  const Number nonzero = total([](const Number& x) { return Number{x.stand_in() != 0 ? 1 : 0}; });
  if (name == "count_nonzero") return text_of(nonzero, result);
  if (name == "any") return nonzero.exact > 0 ? "1" : "0";
  if (name == "all") return nonzero.exact == weight.exact ? "1" : "0";

  if (name == "ptp" || name == "norm_inf") {
    std::vector<Number> values;
    for (const auto& [x, w] : kept) {
      if (std::isnan(x.special)) return text_of(x, result);
      values.push_back(name == "ptp" ? x : magnitude(x));
    }
    if (values.empty()) return text_of({0, name == "ptp" && is_float(line.type) ? NAN : 0}, result);
    const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
    return text_of(name == "ptp" ? *greatest + -*least : *greatest, result);
  }

  if (has_negative_weight) return "negative weight";
  if (sum.special != 0 || weight.special != 0 || weight.exact == 0) return text_of({0, NAN}, result);
  // Of the deviations times the total weight, which keeps the denominators small.
  const auto moment = [&](int power) {
    Number scale{1};
    for (int k = 0; k < power; ++k) scale = scale * weight;
    return total([&](const Number& x) {
             const Number deviation = (x * weight) + -sum;
             Number product = deviation;
             for (int k = 1; k < power; ++k) product = product * deviation;
             return product;
           }) /
           scale;
  };
  const Number variance = moment(2) / weight;
  if (name == "skew") {
    const Number third = moment(3) / weight;
    return text_of(third * magnitude(third) / (variance * variance * variance), result, true);
  }
  if (name == "kurtosis") return text_of((moment(4) / weight / (variance * variance)) + Number{-3}, result);
  const Number freedom = weight + Number{-ask.ddof};
  return text_of(freedom.exact > 0 ? moment(2) / freedom : Number{0, NAN}, result, name == "std");
}

}  // namespace onefold::testing
