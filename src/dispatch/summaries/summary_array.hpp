// States with a shape: one for each line of an array that comes in chunks, or for each of its groups or bins.
#pragma once

#include "onefold/core/reduce_plan.hpp"
#include "states/state_array.hpp"

namespace onefold::detail {

// The state that `describe` needs, which is the only kind that users store.
inline StateKind described(DType type) { return {type}; }

struct Chunk {
  const char* operation;
  Operands operands;  // the weights have the input's shape
  Shape axes;
  std::optional<ArrayView> mask = std::nullopt;
  std::optional<ArrayView> nulls = std::nullopt;  // on the host: true for each element that is `missing`

  // On the host, one for each step of a line: labels from -1 up to `groups`, or values to be put in bins.
  std::optional<Elements> keys = std::nullopt;
  int64_t groups = 0;
  std::span<const double> edges = {};
};

class SummaryArray {
 public:
  // It has no shape until something is merged into it.
  SummaryArray(const StateKind& kind, Shape axes);

  // Groups are the first axis of its shape. Groups and formulas are for chunks on the host, and are found
  // there.
  SummaryArray(const StateKind& kind, const Chunk& chunk, const Context& context);

  const StateKind& kind() const { return states_.kind(); }
  const Shape& axes() const { return axes_; }
  const std::optional<Shape>& shape() const { return shape_; }
  const StateArray& states() const { return states_; }
  int64_t length() const { return length_; }  // of each line, with what is masked
  bool is_positioned() const { return positioned_; }

  // These give the lines of one chunk the indices of the whole, so that chunks merge in any order. The second
  // is for a block whose reduced axes are `block`, and start at `origin` in those of the whole.
  void place_at(int64_t position);
  void place_block(const Shape& block, const Shape& origin, const Shape& whole);

  // As SummaryState::merge(). Two element types are promoted. If it throws, no result has changed.
  void merge(const SummaryArray& other);
  void merge(SummaryArray&& other);

  // Throws ArgumentError while there is none.
  const Shape& result_shape(const char* operation) const;

  void put(const char* operation, const Query& query, const Targets& targets, int threads) const;

  // For the sums of weights by bin.
  void put_densities(std::span<const double> edges, bool skip_nan, double* result, int threads) const;

  // Version 2 of a Summary. The bytes give the element type, and the reader the rest of the kind.
  std::vector<std::byte> to_bytes() const;
  static SummaryArray from_bytes(std::span<const std::byte> bytes, StateKind kind);

 private:
  void require_match(const SummaryArray& other) const;

  Shape axes_;  // sorted and not negative, once there is a shape
  std::optional<Shape> shape_;
  bool positioned_ = false;
  int64_t length_ = 0;
  int64_t end_ = 0;  // the position after the last element
  StateArray states_;
  std::vector<int64_t> nulls_;  // for each state; or empty
};

}  // namespace onefold::detail
