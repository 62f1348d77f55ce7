#include "reduce/plan_lines.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

using Loops = std::vector<LoopNest::Loop>;

void put_in_memory_order(Loops& loops, Offsets& origin) {
  for (auto& [length, stride] : loops) {
    if (stride.input >= 0) continue;
    origin.input += (length - 1) * stride.input;
    origin.companion += (length - 1) * stride.companion;
    origin.result += (length - 1) * stride.result;
    stride = {-stride.input, -stride.companion, -stride.result};
  }
  // Less one and unsigned, a broadcast axis comes last.
  std::ranges::stable_sort(
      loops, {}, [](const LoopNest::Loop& loop) { return static_cast<uint64_t>(loop.stride.input) - 1; });
}

bool continues(const LoopNest::Loop& inner, const Offsets& stride) {
  return stride.input == inner.length * inner.stride.input &&
         stride.companion == inner.length * inner.stride.companion &&
         stride.result == inner.length * inner.stride.result;
}

LoopNest merged(const char* operation, const Loops& loops) {
  LoopNest walk;
  if (loops.empty()) return walk;
  walk.depth = 0;
  for (const LoopNest::Loop& loop : loops) {
    if (walk.depth > 0 && continues(walk.loops[walk.depth - 1], loop.stride)) {
      walk.loops[walk.depth - 1].length *= loop.length;
    } else if (walk.depth < LoopNest::kMostLoops) {
      walk.loops[walk.depth++] = loop;
    } else {
      throw ArgumentError(
          join(operation, ": more than ", LoopNest::kMostLoops, " axes do not join up in memory"));
    }
  }
  return walk;
}

}  // namespace

bool runs_across(const Lines& lines) {
  const int64_t apart = lines.kept.loops[0].stride.input;
  return lines.bounds == nullptr && apart != 0 && apart < std::abs(lines.stride());
}

Lines plan_lines(const LinesRequest& request) {
  const ArrayView& input = request.input;
  Lines lines;
  lines.data = input.data;
  lines.type = input.type;
  if (request.companion != nullptr) {
    lines.role = request.role;
    lines.companion_type = request.companion->type;
    lines.companion = request.companion->data;
  }
  const bool empty = std::ranges::count(input.shape, 0) > 0;
  Loops kept;
  Loops reduced;
  for (size_t axis = input.shape.size(); axis-- > 0;) {
    const bool is_reduced = request.is_reduced[axis];
    LoopNest::Loop loop{input.shape[axis], {0, 0, is_reduced ? 0 : lines.count}};
    if (!empty) loop.stride.input = input.strides[axis];
    if (!empty && request.companion != nullptr) loop.stride.companion = request.companion->strides[axis];
    (is_reduced ? lines.length : lines.count) *= loop.length;
    if (loop.length > 1) (is_reduced ? reduced : kept).push_back(loop);
  }
  put_in_memory_order(kept, lines.origin);
  if (!request.in_c_order) put_in_memory_order(reduced, lines.origin);
  lines.kept = merged(request.operation, kept);
  lines.reduced = merged(request.operation, reduced);
  return lines;
}

}  // namespace onefold::detail
