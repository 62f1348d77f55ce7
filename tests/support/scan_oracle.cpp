#include "support/scan_oracle.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::vector;

// Of some elements that come and go.
class Window {
 public:
  Window(DType type, const ScanAsk& ask, int bytes) : type_(type), ask_(ask), bytes_(bytes) {}

  void change(uint64_t bits, int sign) {
    const double real = is_float(type_) ? value_of(type_, bits) : 0;
    if (std::isnan(real)) {
      nans_ += ask_.options.skip_nan ? 0 : sign;
      return;
    }
    count_ += sign;
    const mpz_class value = std::isinf(real) ? mpz_class(0) : exact_of(type_, bits);
    if (std::isinf(real)) infinities_[real < 0 ? 1 : 0] += sign;
    sum_ += sign * value;
    if (wants("var", "std")) squares_ += sign * value * value;
    if (!wants("min", "max")) return;
    const double nearest_double =
        is_float(type_) ? real : std::bit_cast<double>(nearest(value, kExactScale, false, 8));
    const std::pair<double, bool> key{nearest_double, !std::signbit(nearest_double)};
    sign > 0 ? void(ordered_.insert(key)) : void(ordered_.erase(ordered_.find(key)));
  }

  mpz_class whole_sum() const { return sum_ >> kExactScale; }

  uint64_t result(int64_t least_count) const {
    const int64_t freedom = count_ - ask_.options.ddof;
    const bool is_sum = wants("cumsum", "sum");
    if (nans_ > 0 || count_ < least_count || (count_ == 0 && !is_sum)) return float_bits(NAN, bytes_);
    if (wants("min", "max"))
      return float_bits((ask_.statistic == "min" ? *ordered_.begin() : *ordered_.rbegin()).first, bytes_);
    const mpz_class n = count_;
    if (wants("var", "std")) {
      if (freedom <= 0 || infinities_[0] + infinities_[1] > 0) return float_bits(NAN, bytes_);
      const mpq_class variance((n * squares_) - (sum_ * sum_), mpz_class(n * freedom) << (2UL * kExactScale));
      return nearest(variance, ask_.statistic == "std", bytes_);
    }
    if (infinities_[0] > 0) return float_bits(infinities_[1] > 0 ? NAN : INFINITY, bytes_);
    if (infinities_[1] > 0) return float_bits(-INFINITY, bytes_);
    return nearest(mpq_class(sum_, (is_sum ? mpz_class(1) : n) << kExactScale), false, bytes_);
  }

 private:
  bool wants(const char* one, const char* other) const {
    return ask_.statistic == one || ask_.statistic == other;
  }

  DType type_;
  const ScanAsk& ask_;
  int bytes_;
  int64_t count_ = 0;
  int64_t nans_ = 0;
  int64_t infinities_[2] = {};
  mpz_class sum_;
  mpz_class squares_;
  std::multiset<std::pair<double, bool>> ordered_;
};

class Expected {
 public:
  Expected(const ArrayView& input, const vector<uint64_t>& elements, const vector<uint64_t>& mask,
           const ScanAsk& ask, DType result_type)
      : results(elements.size()),
        type_(input.type),
        result_type_(result_type),
        elements_(elements),
        mask_(mask),
        ask_(ask) {
    const auto rank = std::ssize(input.shape);
    length_ = std::ssize(elements);
    if (ask.statistic != "cumsum" || ask.over.kind != Over::Kind::all_axes) {
      const int64_t given = ask.over.axes.empty() ? 0 : ask.over.axes[0];
      const int64_t axis = ((ask.statistic == "cumsum" ? given : ask.window.axis) + rank) % rank;
      length_ = input.shape[axis];
      for (int64_t after = axis + 1; after < rank; ++after) stride_ *= input.shape[after];
    }
    for (int64_t block = 0; block < std::ssize(elements); block += length_ * stride_) {
      for (int64_t first = block; first < block + stride_; ++first)
        ask.statistic == "cumsum" ? add_up(first) : roll(first);
    }
  }

  vector<uint64_t> results;
  int64_t first_overflow = INT64_MAX;

 private:
  Window empty() const { return {type_, ask_, size_of(result_type_)}; }

  void change(Window& window, int64_t first, int64_t step, int sign) const {
    if (step < 0 || step >= length_) return;
    const int64_t at = first + (step * stride_);
    if (mask_.empty() || mask_[at] != 0) window.change(elements_[at], sign);
  }

  void add_up(int64_t first) {
    std::optional<Window> window(empty());
    for (int64_t step = 0; step < length_; ++step) {
      if (std::ranges::binary_search(ask_.offsets, step)) window.emplace(empty());
      if (!ask_.exclusive) change(*window, first, step, 1);
      const int64_t at = first + (step * stride_);
      if (is_float(result_type_)) {
        results[at] = window->result(0);
      } else if (const mpz_class sum = window->whole_sum();
                 result_type_ == DType::int64 ? sum.fits_slong_p() : sum.fits_ulong_p()) {
        results[at] = sum < 0 ? sum.get_si() : sum.get_ui();
      } else {
        first_overflow = std::min(first_overflow, at);
      }
      if (ask_.exclusive) change(*window, first, step, 1);
    }
  }

  void roll(int64_t first) {
    const Rolling& asked = ask_.window;
    const int64_t after = asked.center ? (asked.length - 1) / 2 : 0;
    Window window = empty();
    for (int64_t step = 0; step < std::min(after, length_); ++step) change(window, first, step, 1);
    for (int64_t step = 0; step < length_; ++step) {
      change(window, first, step + after, 1);
      change(window, first, step + after - asked.length, -1);
      results[first + (step * stride_)] = window.result(asked.min_count.value_or(asked.length));
    }
  }

  DType type_;
  DType result_type_;
  const vector<uint64_t>& elements_;
  const vector<uint64_t>& mask_;
  const ScanAsk& ask_;
  int64_t length_ = 0;
  int64_t stride_ = 1;
};

std::string index_text(int64_t place, const Shape& shape) {
  if (shape.size() == 1) return std::to_string(place);
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis])
    text.insert(0, (axis == 0 ? "(" : ", ") + std::to_string(place % shape[axis]));
  return text + ")";
}

}  // namespace

detail::ScanPlan plan_of(const ArrayView& input, const ScanAsk& ask) {
  const auto type = ask.as_float64 ? std::optional(DType::float64) : std::nullopt;
  if (ask.statistic == "cumsum")
    return detail::ScanPlan::cumsum(input, ask.over, ask.exclusive, type, ask.options);
  Rolling window = ask.window;
  window.mask = ask.over.mask;
  return detail::ScanPlan::rolling(ask.statistic, input, window, type, ask.options);
}

vector<uint64_t> scanned(const ArrayView& input, const ScanAsk& ask) {
  const detail::ScanPlan plan = plan_of(input, ask);
  size_t count = 1;
  for (const int64_t length : plan.shape()) count *= length;
  Sample result{plan.type(), vector<char>(count * size_of(plan.type()))};
  plan.run(result.bytes.data(), detail::Context::on_host(ask.options.threads));
  vector<uint64_t> bits(count);
  for (size_t k = 0; k < count; ++k) bits[k] = result.bits(k);
  return bits;
}

::testing::AssertionResult scan_agrees(const Located& data, const ArrayView& input, const ScanAsk& ask,
                                       const vector<uint64_t>& mask) {
  const detail::ScanPlan plan = plan_of(input, ask);
  const vector<uint64_t> elements = data.read(input);
  const Expected expected(input, elements, mask, ask, plan.type());
  auto failure = ::testing::AssertionFailure()
                 << ask.statistic << " of " << name_of(input.type) << ::testing::PrintToString(input.shape)
                 << " to " << name_of(plan.type()) << ", window " << ask.window.length << ", center "
                 << ask.window.center << ", exclusive " << ask.exclusive << ", " << ask.offsets.size()
                 << " offsets: ";
  if (expected.first_overflow != INT64_MAX) {
    const std::string message = message_of<OverflowError>([&] { scanned(input, ask); });
    const std::string index = "index " + index_text(expected.first_overflow, plan.shape()) + " ";
    return contains(message, index) ? ::testing::AssertionSuccess()
                                    : failure << message << ", not at " << index;
  }
  const vector<uint64_t> found = scanned(input, ask);
  const auto [ours, right] = std::ranges::mismatch(found, expected.results);
  if (ours == found.end()) return ::testing::AssertionSuccess();
  return failure << "result " << ours - found.begin() << " has the bits " << *ours << ", not " << *right;
}

}  // namespace onefold::testing
