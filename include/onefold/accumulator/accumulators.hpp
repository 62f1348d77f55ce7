// Many exact sums that any thread may add to: what replaces an array under atomicAdd.
#pragma once

#include <functional>
#include <optional>

#include "onefold/accumulator/accumulator.hpp"
#include "onefold/device.hpp"
#include "onefold/exact/cell_table.hpp"

namespace onefold {

/// A promise that each term is 0, not finite, or from `least` to `greatest` in magnitude. Sums may be larger.
struct TermRange {
  double least;
  double greatest;
};

namespace detail {

// Accumulators whose type is known at run time.
class CellStore {
 public:
  CellStore(DType type, size_t cells, Device device, std::optional<TermRange> range);
  CellStore(CellStore&&) = default;
  CellStore& operator=(CellStore&&) = default;

  const CellTable& table() const { return table_; }
  size_t size() const { return memory_ ? table_.cells : 0; }
  Device device() const { return device_; }
  void set_threads(int count) { threads_ = count; }

  void clear(Stream stream);

  enum class Delivery : uint8_t { to_host, in_place, queued };
  void round(DType result, void* target, Delivery delivery, Stream stream) const;

  // Adds other processes' cells to these. Each of the two combines words with those of all others, in place.
  using Combine = std::function<void(int64_t* words, int count)>;
  void add_others(const Combine& sum, const Combine& bitwise_or, Stream stream);

 private:
  std::shared_ptr<void> memory_;
  CellTable table_;
  DType type_;
  Device device_;
  std::optional<TermRange> range_;
  int threads_ = 0;
};

template <class Access, class T, class Part>
ONEFOLD_INLINE void add_to_cell(const CellTable& table, int64_t cell, const Part& part) {
  // Such an index would land in another plane, and spoil a sum without a trace.
  if (__builtin_expect(static_cast<uint64_t>(cell) >= static_cast<uint64_t>(table.cells), 0))
    return set_note(&table.notes->bad_index);
  const CarryingSum<CellWords<SummedAs<T>>, Access> sum{{table, cell}};
  if constexpr (std::is_same_v<Part, Accumulator<T>>) {
    AccumulatorInside::add_to(part, sum);
  } else if constexpr (std::is_integral_v<T>) {
    add_term(sum, term_for<T>(part));
  } else {
    const T term = term_for<T>(part);
    const BitsOf<T> size = bit_cast<BitsOf<T>>(term) & (FloatLayout<T>::kSign - 1);
    if (__builtin_expect(size >= BitsOf<T>(table.least) && size <= BitsOf<T>(table.greatest), 1))
      return sum.add_finite(term);
    if (size != 0) sum.mark(is_finite(term) ? kMetOutlier : mark_of(term));
  }
}

}  // namespace detail

template <class T>
class AccumulatorsRef;

/// One of the cells: what `ref[index]` gives.
template <class T>
struct CellRef {
  detail::CellTable table;
  std::int64_t index;

  /// Not atomic: for a cell that no other thread adds to meanwhile.
  template <class Part>
  ONEFOLD_INLINE void operator+=(const Part& part) const {
    detail::add_to_cell<detail::OwnAccess, T>(table, index, part);
  }

  /// So that `&grid[i]` can stay as it was for atomicAdd.
  ONEFOLD_INLINE AccumulatorsRef<T> operator&() const { return AccumulatorsRef<T>(*this); }
};

/// Stands for a pointer to the cells, in a kernel's arguments or on the host. It owns nothing.
template <class T>
class AccumulatorsRef {
 public:
  AccumulatorsRef() = default;
  ONEFOLD_HD explicit AccumulatorsRef(const CellRef<T>& first) : first_(first) {}

  ONEFOLD_INLINE CellRef<T> operator[](std::int64_t index) const {
    return {first_.table, first_.index + index};
  }
  ONEFOLD_INLINE AccumulatorsRef operator+(std::int64_t cells) const { return &(*this)[cells]; }
  ONEFOLD_INLINE std::int64_t size() const { return first_.table.cells - first_.index; }

 private:
  CellRef<T> first_{};
};

/// Adds a number or an Accumulator to a cell. Any threads of the cells' device may add at once.
template <class T, class Part>
ONEFOLD_INLINE void atomic_add(const CellRef<T>& cell, const Part& part) {
  detail::add_to_cell<detail::AtomicAccess, T>(cell.table, cell.index, part);
}

template <class T, class Part>
ONEFOLD_INLINE void atomic_add(const AccumulatorsRef<T>& pointer, const Part& part) {
  atomic_add(pointer[0], part);
}

/// Owns an exact sum for each of some cells, on the host or on a GPU. They start at zero. On a GPU, the
/// destructor waits for the work that may still use them.
template <class T>
class Accumulators {
  static_assert(detail::kIsInteger<T> || detail::kIsOneOf<T, float, double>,
                "Accumulators are of float, double or an integer");
  using Delivery = detail::CellStore::Delivery;

 public:
  using Value = std::conditional_t<!std::is_integral_v<T>, T,
                                   std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

  explicit Accumulators(std::size_t cells, Device device = Device::cpu())
      : store_(dtype_of<T>, cells, device, std::nullopt) {}

  /// Takes only the memory that `range` needs. A term outside it is an error when the values are read.
  Accumulators(std::size_t cells, Device device, TermRange range)
      : store_(dtype_of<T>, cells, device, range) {
    static_assert(!std::is_integral_v<T>, "only floats take a range");
  }

  AccumulatorsRef<T> ref() { return AccumulatorsRef<T>({store_.table(), 0}); }

  std::size_t size() const { return store_.size(); }
  Device device() const { return store_.device(); }
  std::size_t bytes_per_cell() const { return 8 * (std::size_t{1} + store_.table().count); }

  /// Limits the threads that clear and round host cells, as `Options::threads` does.
  Accumulators& threads(int count) {
    store_.set_threads(count);
    return *this;
  }

  /// Makes each cell zero. On a GPU it is queued.
  void clear(Stream stream = nullptr) { store_.clear(stream); }
  void clear(On where) { clear(where.stream); }

  /// Each sum, rounded once. Waits for `stream`. Throws ArgumentError for a term outside the range or an
  /// index outside the cells, and OverflowError for an integer that does not fit. The sums stay as they are.
  template <class Rounded = Value>
  std::vector<Rounded> values(Stream stream = nullptr) const {
    std::vector<Rounded> result(size());
    round(result.data(), Delivery::to_host, stream);
    return result;
  }

  /// The same into memory where the cells are.
  template <class Rounded>
  void values(Into<Rounded> target) const {
    round(target.pointer, Delivery::in_place, nullptr);
  }

  /// Queued. With a range or integers it waits, so that it can throw, unless it is being captured. A call
  /// that does not wait leaves its faults for check_faults().
  template <class Rounded>
  void values(On where, Into<Rounded> target) const {
    round(target.pointer, Delivery::queued, where.stream);
  }

  detail::CellStore& untyped() { return store_; }

 private:
  template <class Rounded>
  void round(Rounded* target, Delivery delivery, Stream stream) const {
    static_assert(detail::kIsOneOf<Rounded, float, double> || (std::is_integral_v<T> && sizeof(Rounded) == 8),
                  "the values are float or double, or for integers also int64 or uint64");
    store_.round(dtype_of<Rounded>, target, delivery, stream);
  }

  detail::CellStore store_;
};

}  // namespace onefold
