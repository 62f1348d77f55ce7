// A missing value counts as 0, so a pair's products are one dot product. A column's own sums over a pair's
// rows are those over all its rows, less those over the other column's gaps.
#include "tables/column_covariances.hpp"

#include <algorithm>
#include <mutex>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/products.hpp"
#include "matmul/exact_entry.hpp"
#include "tables/held_chunks.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// A column in some rows. A number is the sum of its parts; only a long integer has two.
struct DenseColumn {
  enum Cell : uint8_t { missing, finite, infinite };

  std::vector<Cell> cells;
  std::vector<std::vector<double>> parts;  // 0 where the cell is not finite

  DenseColumn(const HeldRun& run, DType type, int64_t rows)
      : cells(rows), parts(1, std::vector<double>(rows)) {
    for (size_t k = 0; k < run.bits.size(); ++k) {
      const int64_t row = run.row(k);
      const double value = as_double(type, run.bits[k]);
      cells[row] = is_finite(value) || !is_float(type) ? finite : infinite;
      if (is_finite(value)) {
        parts[0][row] = value;
      } else if (!is_float(type)) {
        if (parts.size() == 1) parts.emplace_back(rows);
        const Halves halves = value_of(type, run.bits[k]);
        parts[0][row] = halves.high;
        parts[1][row] = halves.low;
      }
    }
  }

  DenseColumn(const DenseColumn& all, const std::vector<int32_t>& rows) : parts(all.parts.size()) {
    for (const int32_t row : rows) {
      cells.push_back(all.cells[row]);
      for (size_t k = 0; k < parts.size(); ++k) parts[k].push_back(all.parts[k][row]);
    }
  }
};

using Parts = std::span<const std::vector<double>>;

void add_dot(SquareSum& total, Parts first, Parts second) {
  Totals found = Totals::none();
  for (const std::vector<double>& a : first) {
    for (const std::vector<double>& b : second) {
      const Elements elements{a.data(), std::ssize(a), DType::float64};
      cpu::dispatch([&]<cpu::Isa kIsa>() { cpu::add_products<kIsa>(elements, b.data(), found); });
    }
  }
  constexpr int kApart = (ValueSum::kLowestExponent - SquareSum::kLowestExponent) / 32;
  for (int k = 0; k < ValueSum::kDigitCount; ++k) total.digits[kApart + k] += found.sums.values.digits[k];
  total.merge(found.sums.squares);
}

struct OwnSums {
  int64_t count;
  int64_t infinities;
  SquareSum values;
  SquareSum squares;

  // There are at least as many ones as rows.
  void add(const DenseColumn& column, Parts ones) {
    count += std::ssize(column.cells) - std::ranges::count(column.cells, DenseColumn::missing);
    infinities += std::ranges::count(column.cells, DenseColumn::infinite);
    add_dot(values, column.parts, ones);
    add_dot(squares, column.parts, column.parts);
  }

  OwnSums less(const OwnSums& part) const {
    OwnSums rest{count - part.count, infinities - part.infinities, values, squares};
    for (int k = 0; k < SquareSum::kDigitCount; ++k) {
      rest.values.digits[k] -= part.values.digits[k];
      rest.squares.digits[k] -= part.squares.digits[k];
    }
    return rest;
  }
};

class Correlator {
 public:
  Correlator(const Tables& tables, const std::vector<int>& columns)
      : tables_(tables), columns_(columns), count_(std::ssize(columns)), gaps_of_(count_) {
    for (int64_t k = 0; k < count_; ++k) {
      if (tables.state().columns[columns[k]].totals().count < tables.length()) gaps_of_[k] = sets_++;
    }
    const auto count = static_cast<double>(count_);
    require_host_memory(count * (((count + 1) / 2 * sizeof(SquareSum)) + (count * sizeof(ColumnPair)) +
                                 (static_cast<double>(sets_) * sizeof(OwnSums))),
                        join("the sums of all pairs of ", count_, " columns"));
    products_.resize(count_ * (count_ + 1) / 2);
    sums_.resize(count_ * sets_);
    locks_ = std::vector<std::mutex>(count_);
  }

  void add_chunk(int worker, const std::vector<HeldRun>& runs) {
    int64_t rows = 0;
    for (const int column : columns_) {
      if (!runs[column].bits.empty())
        rows = greater(rows, runs[column].row(runs[column].bits.size() - 1) + 1);
    }
    std::vector<DenseColumn> dense;
    std::vector<std::vector<int32_t>> gaps(count_);
    for (int64_t k = 0; k < count_; ++k) {
      dense.emplace_back(runs[columns_[k]], tables_.type_of(columns_[k]), rows);
      for (int32_t row = 0; gaps_of_[k] != 0 && row < rows; ++row) {
        if (dense[k].cells[row] == DenseColumn::missing) gaps[k].push_back(row);
      }
    }
    const std::vector<double> ones[] = {std::vector<double>(rows, 1)};
    // Each worker starts at another column, so that few wait for a lock.
    for (int64_t turn = 0; turn < count_; ++turn) {
      const int64_t i = (turn + (worker * count_ / tables_.workers())) % count_;
      const std::scoped_lock lock(locks_[i]);
      sums_[i * sets_].add(dense[i], ones);
      for (int64_t j = 0; j < count_; ++j) {
        if (j <= i) add_dot(products_[pair_of(i, j)], dense[i].parts, dense[j].parts);
        if (!gaps[j].empty()) sums_[(i * sets_) + gaps_of_[j]].add({dense[i], gaps[j]}, ones);
      }
    }
  }

  std::vector<ColumnPair> finish(std::optional<int64_t> ddof) {
    combine_ranks(products_);
    combine_ranks(sums_);
    std::vector<ColumnPair> pairs(count_ * count_);
    cpu::parallel_for(count_, tables_.workers(), [&](int /*worker*/, int64_t i) {
      for (int64_t j = 0; j <= i; ++j) pairs[(i * count_) + j] = pairs[(j * count_) + i] = finish(i, j, ddof);
    });
    return pairs;
  }

 private:
  static int64_t pair_of(int64_t i, int64_t j) { return (i * (i + 1) / 2) + j; }

  template <class Words>
  void combine_ranks(std::vector<Words>& all) const {
    tables_.ranks().combine(Ranks::Combine::add,
                            {reinterpret_cast<int64_t*>(all.data()), all.size() * sizeof(Words) / 8});
  }

  OwnSums sums_beside(int64_t i, int64_t j) const {
    return gaps_of_[j] == 0 ? sums_[i * sets_] : sums_[i * sets_].less(sums_[(i * sets_) + gaps_of_[j]]);
  }

  ColumnPair finish(int64_t i, int64_t j, std::optional<int64_t> ddof) {
    OwnSums x = sums_beside(i, j);
    OwnSums y = sums_beside(j, i);
    if (x.infinities + y.infinities > 0) return {x.count, quiet_nan<double>()};
    const Finish kind = ddof ? Finish::covariance : Finish::correlation;
    int digits = 4;  // of the count and of ddof
    ExactBound widest[kEntrySums];
    std::ranges::fill(widest,
                      ExactBound{SquareSum::kLowestExponent / 32,
                                 (SquareSum::kLowestExponent / 32) + SquareSum::kDigitCount, &digits});
    finish_sums(kind, +widest, widest[0]);
    std::vector<int64_t> room(digits);
    DigitArena arena{room.data()};
    const auto exact = [&](SquareSum& sum) { return Exact::of(sum, sum.used(), &arena); };
    const Exact count = Exact::of(x.count, &arena);
    const Exact sums[kEntrySums] = {exact(products_[pair_of(i, j)]),
                                    count,
                                    count,
                                    exact(x.values),
                                    exact(y.values),
                                    exact(x.squares),
                                    exact(y.squares)};
    const Unrounded value = finish_sums(kind, +sums, Exact::of(ddof.value_or(0), &arena));
    return {x.count, bit_cast<double>(round_to(format_of(DType::float64), value))};
  }

  const Tables& tables_;
  const std::vector<int>& columns_;
  int64_t count_;

  // The sets of rows that a column is summed over: all, and then the gaps of each column that has any.
  int64_t sets_ = 1;
  std::vector<int64_t> gaps_of_;  // a column's set, or 0

  std::vector<SquareSum> products_;
  std::vector<OwnSums> sums_;      // [column][set]
  std::vector<std::mutex> locks_;  // for a column's sums, and its products with those before it
};

}  // namespace

std::vector<ColumnPair> correlate_columns(const Tables& tables, const std::vector<int>& columns,
                                          std::optional<int64_t> ddof) {
  Correlator correlator(tables, columns);
  scan_chunks(tables,
              [&](int worker, const std::vector<HeldRun>& runs) { correlator.add_chunk(worker, runs); });
  return correlator.finish(ddof);
}

}  // namespace onefold::io
