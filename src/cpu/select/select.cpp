#include "cpu/select/select.hpp"

#include <algorithm>
#include <numeric>

#include "base/threads.hpp"
#include "cpu/reduce/gather.hpp"
#include "cpu/select/partition.hpp"
#include "cpu/select/radix.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// A line up to this long has its keys copied and partitioned, which beats clearing counters.
constexpr int64_t kCopiedLine = 2048;
constexpr int64_t kCounterBytes = 64 << 20;
constexpr int64_t kTaskElements = 1 << 16;

uint64_t rounded_bits(const Bracket& bracket, DType type, DType rounded) {
  if (uint64_t bits = 0; bracket.round(type, rounded, bits)) return bits;
  Sums sums{};
  return bracket.round_exactly(type, rounded, sums);
}

class LineSelector {
 public:
  LineSelector(const Lines& lines, const QuantileOutputs& outputs)
      : lines_(lines), out_(outputs), gatherer_(lines) {}

  void select_in_copy(const Line& line) {
    keys_.resize(3 * line.length());  // and room to select among them
    int64_t count = 0;
    int64_t elements = 0;
    gatherer_.for_each_run(line, 1, [&](int /*column*/, const Run& run) {
      elements += run.elements.count;
      visit(lines_.type, [&]<class T>() {
        for (int64_t k = 0; k < run.elements.count; ++k) {
          const uint64_t bits = load_bits(type_of<T>(), run.elements.data, k);
          if (!is_nan_bits(type_of<T>(), bits)) keys_[count++] = sort_key(type_of<T>(), bits);
        }
      });
    });
    for (int64_t k = 0; k < out_.q_count; ++k) {
      Bracket bracket;
      if (count > 0 && (out_.skip_nan || count == elements)) {
        bracket = bracket_in({keys_.data(), static_cast<size_t>(count)},
                             position_of(out_.method, out_.q[k], count), keys_.data() + count);
      }
      put(line, k, rounded_bits(bracket, lines_.type, out_.rounded_type));
    }
  }

  bool select_by_sample(const Line& line, int threads) const {
    const std::vector<Bracket> brackets = brackets_by_sample(lines_, line, out_, threads);
    for (int64_t k = 0; k < std::ssize(brackets); ++k)
      put(line, k, rounded_bits(brackets[k], lines_.type, out_.rounded_type));
    return !brackets.empty();
  }

  void select_by_digits(const Line& line, int threads, int64_t counter_bytes) const {
    const int workers = workers_for(line, threads);
    const int bits = Selection::digit_bits(std::min(counter_bytes, 4 * line.length()), out_.q_count, workers);
    Selection selection(lines_.type, {out_.q, static_cast<size_t>(out_.q_count)}, out_.skip_nan, bits,
                        workers, out_.method);
    while (!selection.is_done()) {
      scan_line(lines_, line, workers, [&](int worker, Gatherer& /*gatherer*/, const Run& run) {
        selection.add(worker, run.elements);
      });
      selection.end_pass();
    }
    for (int64_t k = 0; k < out_.q_count; ++k) put(line, k, selection.result(k, out_.rounded_type));
  }

 private:
  void put(const Line& line, int64_t k, uint64_t bits) const {
    store_bits(size_of(out_.rounded_type), out_.result, (k * lines_.count) + line.start.result, bits);
  }

  const Lines& lines_;
  const QuantileOutputs& out_;
  Gatherer gatherer_;
  std::vector<uint64_t> keys_;
};

}  // namespace

int Selection::digit_bits(int64_t bytes, int64_t quantiles, int workers) {
  // The widths that save a pass for some element type.
  for (const int bits : {kMostBits, 13, 11, 8}) {
    if ((2 * quantiles * workers * int64_t{sizeof(int64_t)}) << bits <= bytes) return bits;
  }
  return 6;
}

Selection::Selection(DType type, std::span<const double> q, bool skip_nan, int bits, int workers,
                     QuantileMethod method)
    : type_(type),
      q_(q),
      method_(method),
      skip_nan_(skip_nan),
      bits_(bits),
      digit_(Digit::before(type).next(bits)),
      workers_(workers) {}

int64_t* Selection::counters(int worker, int64_t new_elements) {
  workers_[worker].elements += new_elements;
  workers_[worker].counters.resize(prefixes_.size() << digit_.bits);
  return workers_[worker].counters.data();
}

void Selection::add(int worker, const Elements& run) {
  int64_t* counts = counters(worker, run.count);
  dispatch([&]<Isa kIsa>() {
    if (wanted_.empty()) return count_first_digits<kIsa>(run, digit_, counts);
    count_later_digits<kIsa>(run, digit_, prefixes_.data(), std::ssize(prefixes_), counts);
  });
}

void Selection::choose_ranks(int64_t numbers, int64_t elements) {
  numbers_ = numbers;
  if (numbers == 0 || (numbers < elements && !skip_nan_)) return;
  for (const double q : q_) {
    const auto [rank, fraction] = position_of(method_, q, numbers);
    wanted_.push_back({0, rank});
    wanted_.push_back({0, fraction == 0 ? rank : rank + 1});
  }
}

void Selection::end_pass() {
  int64_t* counts = counters(0, 0);
  for (Worker& worker : std::span(workers_).subspan(1)) {
    for (size_t k = 0; k < worker.counters.size(); ++k) counts[k] += worker.counters[k];
    workers_[0].elements += worker.elements;
    worker.counters.clear();
  }
  const int values = digit_.values();
  for (size_t k = 0; k < prefixes_.size(); ++k) {
    std::partial_sum(counts + (k * values), counts + ((k + 1) * values), counts + (k * values));
  }
  if (wanted_.empty()) choose_ranks(counts[values - 1], workers_[0].elements);
  for (Wanted& wanted : wanted_) {
    const int64_t* up_to =
        counts + ((std::ranges::lower_bound(prefixes_, wanted.prefix) - prefixes_.begin()) * values);
    const int64_t value = std::upper_bound(up_to, up_to + values - 1, wanted.rank) - up_to;
    wanted = {(wanted.prefix << digit_.bits) | value, wanted.rank - (value > 0 ? up_to[value - 1] : 0)};
  }
  workers_[0].counters.clear();
  prefixes_.clear();
  for (const Wanted& wanted : wanted_) prefixes_.push_back(wanted.prefix);
  std::ranges::sort(prefixes_);
  prefixes_.erase(std::unique(prefixes_.begin(), prefixes_.end()), prefixes_.end());
  done_ = digit_.is_last() || wanted_.empty();
  digit_ = digit_.next(bits_);
}

uint64_t Selection::result(size_t k, DType rounded) const {
  if (wanted_.empty()) return format_of(rounded).nan();
  const double fraction = position_of(method_, q_[k], numbers_).fraction;
  return rounded_bits({wanted_[2 * k].prefix, wanted_[(2 * k) + 1].prefix, fraction, true}, type_, rounded);
}

void share_lines(const Lines& lines, int threads, const std::function<void(int64_t, int64_t, int)>& use) {
  const int64_t length = lines.bounds != nullptr ? lines.length / lines.count : lines.length;
  const bool nested = lines.count < 4 * threads && length >= 16 * kTaskElements;
  const int64_t batch = std::max<int64_t>(kTaskElements / (length + 16), 1);
  parallel_for(divide_up(lines.count, batch), nested ? 1 : threads, [&](int /*worker*/, int64_t task) {
    use(task * batch, std::min((task + 1) * batch, lines.count), nested ? threads : 1);
  });
}

void quantiles(const Lines& lines, const QuantileOutputs& outputs, int threads) {
  share_lines(lines, threads, [&](int64_t first, int64_t end, int line_threads) {
    LineSelector selector(lines, outputs);
    for (int64_t k = first; k < end; ++k) {
      if (const Line line = lines.line(k); line.length() <= kCopiedLine) {
        selector.select_in_copy(line);
      } else if (!selector.select_by_sample(line, line_threads)) {
        selector.select_by_digits(line, line_threads, kCounterBytes / (threads / line_threads));
      }
    }
  });
}

}  // namespace onefold::cpu
