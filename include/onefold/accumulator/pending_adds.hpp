// Scattered additions on the host, to more cells than the cache holds.
#pragma once

#include "onefold/accumulator/accumulators.hpp"

namespace onefold {

/// How many threads may add to one cell at once.
enum class Writers : std::uint8_t { one, many };

/// One thread's additions to host cells. Each waits here while its words are fetched, so that the loop does
/// not wait for memory. All have been made once this is destroyed.
template <class T>
class PendingAdds {
 public:
  explicit PendingAdds(AccumulatorsRef<T> cells, Writers writers = Writers::many)
      : first_(cells[0]), writers_(writers) {}

  PendingAdds(const PendingAdds&) = delete;
  PendingAdds& operator=(const PendingAdds&) = delete;

  ~PendingAdds() {
    for (std::uint64_t k = 0; k < detail::lesser(count_, kLength); ++k) make(pending_[k]);
  }

  /// The term is converted to T; for integers, to 64 bits with T's sign.
  ONEFOLD_HOST_INLINE void add(std::int64_t index, typename Accumulators<T>::Value term) {
    Add& slot = pending_[count_ % kLength];
    if (count_++ >= kLength) make(slot);
    slot = {first_.index + index, term};
    detail::CellWords<detail::SummedAs<T>>{first_.table, slot.cell}.prefetch(term);
  }

 private:
  static constexpr std::uint64_t kLength = 32;

  struct Add {
    std::int64_t cell;
    typename Accumulators<T>::Value term;
  };

  ONEFOLD_HOST_INLINE void make(Add add) const {
    if (writers_ == Writers::one) {
      detail::add_to_cell<detail::OwnAccess, T>(first_.table, add.cell, add.term);
    } else {
      detail::add_to_cell<detail::AtomicAccess, T>(first_.table, add.cell, add.term);
    }
  }

  const CellRef<T> first_;
  const Writers writers_;
  std::uint64_t count_ = 0;
  Add pending_[kLength] = {};
};

}  // namespace onefold
