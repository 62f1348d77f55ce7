// Brings strided or masked elements into contiguous runs of bounded size, which the SIMD kernels take.
#pragma once

#include <functional>
#include <vector>

#include "reduce/plan_lines.hpp"

namespace onefold::cpu {

// The elements that a thread takes at a time.
inline constexpr std::int64_t kLineTask = 1 << 18;

// Copies `rows` elements, `stride` apart, of each of `columns` lines that start `apart` from each other.
// Line c goes to `to + c * pitch`. All counts are in elements of `size` bytes.
struct Transposition {
  int size;
  std::int64_t rows;
  std::int64_t stride;
  std::int64_t columns;
  std::int64_t apart;
  std::int64_t pitch;

  void copy(const void* from, void* to) const;
};

// A pitch for lines of `rows` elements that keeps them out of each other's cache sets.
inline std::int64_t pitch_for(std::int64_t rows, int size) {
  return (((rows * size / 64) + 1) | 1) * 64 / size;
}

// Elements of a line in order. Element k is step `first + k`, or with a mask step `first + steps[k]`.
struct Run {
  detail::Elements elements;
  std::int64_t first = 0;
  const std::int32_t* steps = nullptr;

  std::int64_t step(std::int64_t k) const { return first + (steps == nullptr ? k : steps[k]); }
};

// One thread's buffers.
class Gatherer {
 public:
  using Use = std::function<void(int column, const Run& run)>;

  explicit Gatherer(const detail::Lines& lines) : lines_(lines) {}

  // Hands over all of `line`, and of the `columns - 1` lines beside it in the fastest kept loop.
  void for_each_run(const detail::Line& line, int columns, const Use& use);

  // The second operand's elements, or the keys, that go with those of `run`. Valid until the next call for
  // that role.
  const void* beside(detail::Role role, const detail::Line& line, const Run& run);

 private:
  void copy_steps(detail::Role role, const detail::Line& line, int columns, std::int64_t pitch,
                  void* to) const;
  void* room_for(detail::Role role, std::int64_t bytes);

  const detail::Lines& lines_;
  std::vector<std::uint64_t> buffers_[4];  // for each Role
  std::vector<std::int32_t> steps_;
};

// Calls `use(worker, gatherer, run)` for all of one line, on up to `threads` threads.
void scan_line(const detail::Lines& lines, const detail::Line& line, int threads,
               const std::function<void(int, Gatherer&, const Run&)>& use);

// The most threads that scan_line() takes for it.
int workers_for(const detail::Line& line, int threads);

}  // namespace onefold::cpu
