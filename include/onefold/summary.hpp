// The mergeable state of `describe`: the same bits however the data is split.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "onefold/description.hpp"
#include "onefold/exact/totals.hpp"
#include "onefold/input.hpp"
#include "onefold/options.hpp"

namespace onefold {
namespace detail {

// A Summary whose element type is known at run time.
struct SummaryState {
  DType type;
  bool positioned = false;  // its indices are those of the whole, so a merge does not move them
  int64_t end = 0;          // the position after the last element
  Totals totals = Totals::none();

  void add(const Elements& chunk, std::optional<int64_t> position, int threads, Stream stream);
  void merge(const SummaryState& other);
  void result(Query query, const Options& options, void* result) const;  // to the fields of a struct
  void put(const Query& query, const Targets& targets) const;

  std::vector<std::byte> to_bytes() const;
  static SummaryState from_bytes(std::span<const std::byte> bytes, DType expected);
};

}  // namespace detail

template <Element T>
class Summary {
 public:
  Summary() = default;
  explicit Summary(const detail::SummaryState& state) : state_(state) {}

  /// Places a chunk, from the host or from a GPU, after all that is already here. Waits.
  template <Input Array>
  Summary& add(const Array& chunk) {
    return add(chunk, std::nullopt, nullptr);
  }

  /// Places it at `position` in the whole. Summaries filled this way merge in any order.
  template <Input Array>
  Summary& add(const Array& chunk, std::int64_t position) {
    return add(chunk, position, nullptr);
  }

  /// For a chunk that work on a stream is still producing. Waits for that stream.
  template <OnDevice Array>
  Summary& add(On where, const Array& chunk, std::optional<std::int64_t> position = std::nullopt) {
    return add(chunk, position, where.stream);
  }

  /// Places `other` after this, unless it was filled with positions.
  Summary& merge(const Summary& other) {
    state_.merge(other.state_);
    return *this;
  }

  /// What `describe` gives for all the elements. The state serves any `skip_nan` and `ddof`.
  template <class Rounded = void>
  Description<T, Rounded> result(const Options& options = {}) const {
    Description<T, Rounded> description{};
    state_.result(detail::description_query<T, Rounded>(), options, &description);
    return description;
  }

  /// Limits the threads that `add` uses for host chunks, as `Options::threads` does.
  Summary& threads(int count) {
    threads_ = count;
    return *this;
  }

  /// A portable, versioned form of fixed size; see docs/formats.md.
  std::vector<std::byte> to_bytes() const { return state_.to_bytes(); }

  /// Throws FileError for bytes that are damaged or hold another element type.
  static Summary from_bytes(std::span<const std::byte> bytes) {
    return Summary(detail::SummaryState::from_bytes(bytes, dtype_of<T>));
  }

 private:
  template <class Array>
  Summary& add(const Array& chunk, std::optional<std::int64_t> position, Stream stream) {
    static_assert(dtype_of<ElementOf<Array>> == dtype_of<T>,
                  "a Summary takes chunks of its own element type");
    state_.add(detail::elements_of(chunk), position, threads_, stream);
    return *this;
  }

  detail::SummaryState state_{dtype_of<T>};
  int threads_ = 0;
};

}  // namespace onefold
