#include "tables/weighted_columns.hpp"

#include <algorithm>
#include <mutex>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"
#include "reduce/term_digits.hpp"
#include "tables/held_chunks.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// The exact state of one column is words that merge by adding: its count, and then the sums of each formula.
class ColumnLayout {
 public:
  ColumnLayout(DType type, DType weight_type)
      : type_(type),
        weight_type_(weight_type),
        sum_(decltype(sum_)::widest(type, weight_type, false)),
        mean_(decltype(mean_)::widest(type, weight_type, false)),
        spread_(decltype(spread_)::widest(type, weight_type, false)) {}

  int words() const { return 1 + sum_.words() + mean_.words() + spread_.words(); }

  void add(int64_t* state, const HeldRun& values, const HeldRun& weights) const {
    const int64_t before = state[0];
    size_t at = 0;
    for (size_t k = 0; k < values.bits.size(); ++k) {
      while (at < weights.bits.size() && weights.row(at) < values.row(k)) ++at;
      if (at == weights.bits.size() || weights.row(at) != values.row(k)) continue;
      ++state[0];
      for_each_part(state, [&](const auto& layout, int64_t* part) {
        layout.add(part, type_, values.bits[k], weights.bits[at], UnsharedUpdate{});
      });
    }
    // A run has far fewer elements than this, so twice as many are never added without a carry.
    constexpr int64_t kBetweenCarries = decltype(sum_)::kCapacity / 2;
    if (before / kBetweenCarries != state[0] / kBetweenCarries) carry(state);
  }

  void carry(int64_t* state) const {
    for_each_part(state, [](const auto& layout, int64_t* part) { layout.carry(part); });
  }

  // Throws OverflowError, naming the column.
  WeightedColumn finish(const int64_t* state, int64_t ddof, const std::string& column) const {
    WeightedColumn found{state[0], !is_float(type_) && !is_float(weight_type_)};
    Faults faults;
    const auto put = [&]<class Layout>(const Layout& layout, const int64_t* part, const char* name,
                                       void* to) {
      Outputs out{query_for("stats", name, type_, weight_type_), type_, Targets::only(to), &faults};
      out.query.ddof = ddof;
      typename Layout::Room room;
      if (!layout.put(part, out, 0)) layout.put_exactly(part, out, 0, room);
    };
    const int64_t* part = state + 1;
    put(sum_, part, "sum", found.has_integer_sum ? static_cast<void*>(&found.integer_sum) : &found.sum);
    put(mean_, part += sum_.words(), "mean", &found.mean);
    put(spread_, part += mean_.words(), "var", &found.var);
    put(spread_, part, "std", &found.std);
    if (faults.overflow.found())
      throw OverflowError(
          join("the weighted sum of column ", text::excerpt(column), " does not fit in 128 bits"));
    return found;
  }

 private:
  template <class Use>
  void for_each_part(int64_t* state, Use use) const {
    use(sum_, state + 1);
    use(mean_, state + 1 + sum_.words());
    use(spread_, state + 1 + sum_.words() + mean_.words());
  }

  DType type_;
  DType weight_type_;
  TermLayout<WeightedSum::Terms> sum_;
  TermLayout<WeightedMean::Terms> mean_;
  TermLayout<WeightedVariance::Terms> spread_;
};

class Weigher {
 public:
  Weigher(const Tables& tables, const std::vector<int>& columns) : tables_(tables), columns_(columns) {
    for (const int column : columns) {
      layouts_.emplace_back(tables.type_of(column), tables.type_of(tables.weights_slot()));
      starts_.push_back(starts_.back() + layouts_.back().words());
    }
    const int64_t bytes = 8 * starts_.back();
    const int64_t copies = std::clamp<int64_t>(tables.resources().memory / 2 / bytes, 1, tables.workers());
    require_host_memory(static_cast<double>(copies * bytes),
                        join("the weighted sums of ", columns.size(), " columns"));
    copies_.resize(copies);
    for (std::vector<int64_t>& copy : copies_) copy.resize(starts_.back());
  }

  void scan() {
    scan_chunks(tables_, [&](int worker, const std::vector<HeldRun>& runs) { add_chunk(worker, runs); });
  }

  std::vector<WeightedColumn> finish(int64_t ddof) {
    std::vector<int64_t>& total = copies_[0];
    carry(total);
    for (std::vector<int64_t>& copy : std::span(copies_).subspan(1)) {
      carry(copy);
      std::ranges::transform(total, copy, total.begin(), std::plus{});
    }
    carry(total);
    tables_.ranks().combine(Ranks::Combine::add, total);
    carry(total);
    std::vector<WeightedColumn> found;
    found.reserve(columns_.size());
    for (size_t k = 0; k < columns_.size(); ++k)
      found.push_back(
          layouts_[k].finish(&total[starts_[k]], ddof, column_name(tables_.state(), columns_[k])));
    return found;
  }

 private:
  void add_chunk(int worker, const std::vector<HeldRun>& runs) {
    const size_t copy = worker % copies_.size();
    for (size_t k = 0; k < columns_.size(); ++k) {
      std::unique_lock lock(locks_[((copy * columns_.size()) + k) % locks_.size()], std::defer_lock);
      if (std::ssize(copies_) < tables_.workers()) lock.lock();
      layouts_[k].add(&copies_[copy][starts_[k]], runs[columns_[k]], runs[tables_.weights_slot()]);
    }
  }

  void carry(std::vector<int64_t>& copy) const {
    for (size_t k = 0; k < layouts_.size(); ++k) layouts_[k].carry(&copy[starts_[k]]);
  }

  const Tables& tables_;
  const std::vector<int>& columns_;
  std::vector<ColumnLayout> layouts_;
  std::vector<int64_t> starts_ = {0};  // of each column's state in a copy

  // Where the columns are too many for a copy of their states for each worker, workers share them.
  std::vector<std::vector<int64_t>> copies_;
  std::vector<std::mutex> locks_ = std::vector<std::mutex>(1021);
};

}  // namespace

std::vector<WeightedColumn> weigh_columns(const Tables& tables, const std::vector<int>& columns,
                                          int64_t ddof) {
  Weigher weigher(tables, columns);
  weigher.scan();
  return weigher.finish(ddof);
}

}  // namespace onefold::io
