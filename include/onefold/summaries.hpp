// A Summary for each line along some axes of an array that comes in chunks.
#pragma once

#include <cstddef>
#include <span>

#include "onefold/describe.hpp"

namespace onefold {
namespace detail {

class SummaryArray;

// Summaries whose element type is known at run time.
class SummariesState {
 public:
  SummariesState(DType type, const Over& over);
  SummariesState(std::span<const std::byte> bytes, DType expected);
  SummariesState(const SummariesState& other);
  SummariesState(SummariesState&& other) noexcept;
  SummariesState& operator=(SummariesState other) noexcept;
  ~SummariesState();

  void add(const ArrayView& chunk, std::optional<int64_t> position, const Context& context);
  void merge(const SummariesState& other);
  const Shape& shape() const;
  void put(const Query& query, const Options& options, const Targets& targets) const;
  std::vector<std::byte> to_bytes() const;

 private:
  std::unique_ptr<SummaryArray> array_;
};

}  // namespace detail

template <Element T>
class Summaries {
 public:
  /// `over` is from `axes`. The first chunk sets the lengths of the other axes.
  explicit Summaries(const Over& over) : state_(dtype_of<T>, over) {}

  /// Places a chunk, from the host or from a GPU, after all that is already here. Waits. With a `position`,
  /// its lines start there in those of the whole; summaries filled that way merge in any order.
  template <Strided Values>
  Summaries& add(const Values& chunk, std::optional<std::int64_t> position = std::nullopt) {
    return add(On{nullptr}, chunk, position);
  }

  /// For a chunk that work on a stream is still producing. Waits for that stream.
  template <Strided Values>
  Summaries& add(On where, const Values& chunk, std::optional<std::int64_t> position = std::nullopt) {
    static_assert(dtype_of<ValueOf<Values>> == dtype_of<T>,
                  "Summaries take chunks of their own element type");
    state_.add(detail::untyped(chunk), position, detail::Context::on_host(threads_, where.stream));
    return *this;
  }

  /// Places `other` after this, unless it was filled with positions. Throws ArgumentError if the axes or the
  /// shapes differ.
  Summaries& merge(const Summaries& other) {
    state_.merge(other.state_);
    return *this;
  }

  /// What `describe` gives along the axes, on the host. Throws ArgumentError before the first chunk.
  template <class Rounded = void>
  Descriptions<T, Rounded> result(const Options& options = {}) const {
    using namespace detail;
    Query query = description_query<T, Rounded>();
    query.wide_sum = false;
    Targets targets{};
    const auto field = [&]<class Field>(Statistic statistic, Field) {
      Array<Field> array(allocate_array("Summaries::result", {}, dtype_of<Field>, state_.shape(), nullptr),
                         nullptr);
      targets.of[statistic] = array.data();
      return array;
    };
    const RoundedOf<T, Rounded> real{};
    Descriptions<T, Rounded> found{
        field(kCount, int64_t{}), field(kMissing, int64_t{}), field(kSum, SumsOf<T, Rounded>{}),
        field(kMean, real),       field(kVar, real),          field(kStd, real),
        field(kMin, T{}),         field(kMax, T{}),           field(kArgmin, int64_t{}),
        field(kArgmax, int64_t{})};
    state_.put(query, options, targets);
    return found;
  }

  /// Limits the threads that `add` uses for host chunks, as `Options::threads` does.
  Summaries& threads(int count) {
    threads_ = count;
    return *this;
  }

  /// A portable, versioned form; see docs/formats.md.
  std::vector<std::byte> to_bytes() const { return state_.to_bytes(); }

  /// Throws FileError for bytes that are damaged or hold another element type.
  static Summaries from_bytes(std::span<const std::byte> bytes) { return Summaries(bytes); }

 private:
  explicit Summaries(std::span<const std::byte> bytes) : state_(bytes, dtype_of<T>) {}

  detail::SummariesState state_;
  int threads_ = 0;
};

}  // namespace onefold
