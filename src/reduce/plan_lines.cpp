#include "reduce/plan_lines.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

using Loops = std::vector<LoopNest::Loop>;

void put_in_memory_order(Loops& loops, Offsets& origin) {
  for (auto& [length, stride] : loops) {
    if (stride.input >= 0) continue;
    origin = origin.moved(length - 1, stride);
    stride = Offsets{}.moved(-1, stride);
  }
  // Less one and unsigned, a broadcast axis comes last.
  const auto key = [](const LoopNest::Loop& loop) { return static_cast<uint64_t>(loop.stride.input) - 1; };
  if (!std::ranges::is_sorted(loops, {}, key)) std::ranges::stable_sort(loops, {}, key);  // which allocates
}

}  // namespace

LoopNest nest_of(const char* operation, std::span<const LoopNest::Loop> loops) {
  LoopNest nest;
  for (const LoopNest::Loop& loop : loops) {
    LoopNest::Loop& last = nest.loops[nest.depth - 1];
    if (last.length == 1) {
      last = loop;
    } else if (loop.stride == Offsets{}.moved(last.length, last.stride)) {
      last.length *= loop.length;
    } else if (nest.depth < LoopNest::kMostLoops) {
      nest.loops[nest.depth++] = loop;
    } else {
      throw ArgumentError(
          join(operation, ": more than ", LoopNest::kMostLoops, " axes do not join up in memory"));
    }
  }
  return nest;
}

bool runs_across(const Lines& lines) {
  const int64_t apart = lines.kept.loops[0].stride.input;
  return lines.bounds == nullptr && apart != 0 && apart < std::abs(lines.stride());
}

Lines plan_lines(const LinesRequest& request) {
  const ArrayView& input = request.input;
  Lines lines;
  lines.data = input.data;
  lines.type = input.type;
  if (request.second != nullptr)
    std::tie(lines.second, lines.second_type) = std::tie(request.second->data, request.second->type);
  if (request.keys != nullptr)
    std::tie(lines.keys, lines.key_type) = std::tie(request.keys->data, request.keys->type);
  if (request.mask != nullptr) lines.mask = static_cast<const uint8_t*>(request.mask->data);
  const bool empty = std::ranges::count(input.shape, 0) > 0;
  Loops kept;
  Loops reduced;
  for (size_t axis = input.shape.size(); axis-- > 0;) {
    const bool is_reduced = request.is_reduced[axis];
    const auto stride = [&](const ArrayView* array) {
      return array == nullptr || empty ? 0 : array->strides[axis];
    };
    const LoopNest::Loop loop{input.shape[axis],
                              {stride(&input), stride(request.second), stride(request.mask),
                               is_reduced ? stride(request.keys) : lines.count}};
    (is_reduced ? lines.length : lines.count) *= loop.length;
    if (loop.length > 1) (is_reduced ? reduced : kept).push_back(loop);
  }
  put_in_memory_order(kept, lines.origin);
  if (!request.in_c_order) put_in_memory_order(reduced, lines.origin);
  lines.kept = nest_of(request.operation, kept);
  lines.reduced = nest_of(request.operation, reduced);
  return lines;
}

}  // namespace onefold::detail
