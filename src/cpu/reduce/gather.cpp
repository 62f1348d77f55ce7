#include "cpu/reduce/gather.hpp"

#include <algorithm>
#include <cstring>

#include "base/threads.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Long enough to hide the start of a SIMD kernel; 64 such columns stay in the second-level cache.
constexpr int64_t kLeastRun = 1024;
constexpr int64_t kBufferElements = 16384;

template <class Word>
void transpose(const Transposition shape, const char* from, char* to) {
  constexpr int64_t kSize = sizeof(Word);
  constexpr int kSide = 16 / kSize;
  using Row __attribute__((vector_size(16))) = Word;
  const auto source = [&](int64_t row, int64_t column) {
    return from + (((row * shape.stride) + (column * shape.apart)) * kSize);
  };
  const auto target = [&](int64_t row, int64_t column) {
    return to + (((column * shape.pitch) + row) * kSize);
  };
  const auto copy_each = [&](int64_t first_row, int64_t end_row, int64_t first_column) {
    for (int64_t column = first_column; column < shape.columns; ++column) {
      for (int64_t row = first_row; row < end_row; ++row)
        std::memcpy(target(row, column), source(row, column), kSize);
    }
  };
  const int64_t square_rows = shape.apart == 1 && shape.columns >= kSide ? shape.rows / kSide * kSide : 0;
  const int64_t square_columns = shape.columns / kSide * kSide;
  const int64_t rows_ahead = std::max<int64_t>(16, 2048 / (shape.columns * kSize));
  for (int64_t row = 0; row < square_rows; row += kSide) {
    for (int64_t column = 0; column < square_columns; column += kSide) {
      Row square[kSide];
      for (int k = 0; k < kSide; ++k) {
        std::memcpy(&square[k], source(row + k, column), sizeof(Row));
        if (column % (4 * kSide) == 0)
          __builtin_prefetch(source(std::min(row + k + rows_ahead, shape.rows - 1), column));
      }
      // Interleaving the two halves log2(kSide) times transposes a square.
      for (int round = 1; round < kSide; round *= 2) {
        Row mixed[kSide];
        [&]<size_t... kLane>(std::index_sequence<kLane...>) {
          for (int k = 0; k < kSide / 2; ++k) {
            const Row a = square[k];
            const Row b = square[k + (kSide / 2)];
            mixed[2 * k] = Row{(kLane % 2 == 0 ? a : b)[kLane / 2]...};
            mixed[(2 * k) + 1] = Row{(kLane % 2 == 0 ? a : b)[(kLane + kSide) / 2]...};
          }
        }(std::make_index_sequence<kSide>{});
        for (int k = 0; k < kSide; ++k) square[k] = mixed[k];
      }
      for (int k = 0; k < kSide; ++k) std::memcpy(target(row, column + k), &square[k], sizeof(Row));
    }
    copy_each(row, row + kSide, square_columns);
  }
  constexpr int64_t kBand = 64;
  for (int64_t row = square_rows; row < shape.rows; row += kBand)
    copy_each(row, std::min(row + kBand, shape.rows), 0);
}

}  // namespace

void Transposition::copy(const void* from, void* to) const {
  const auto* source = static_cast<const char*>(from);
  auto* target = static_cast<char*>(to);
  if (columns == 1 && stride == 1) {
    std::memcpy(target, source, rows * size);
    return;
  }
  switch (size) {
    case 1: return transpose<uint8_t>(*this, source, target);
    case 2: return transpose<uint16_t>(*this, source, target);
    case 4: return transpose<uint32_t>(*this, source, target);
    default: return transpose<uint64_t>(*this, source, target);
  }
}

void* Gatherer::room_for(Role role, int64_t bytes) {
  std::vector<uint64_t>& buffer = buffers_[static_cast<int>(role)];
  if (std::ssize(buffer) * 8 < bytes) buffer.resize(divide_up<int64_t>(bytes, 8));
  return buffer.data();
}

void Gatherer::copy_steps(Role role, const Line& line, int columns, int64_t pitch, void* to) const {
  const auto* data = static_cast<const char*>(lines_.data_of(role));
  const int size = size_of(lines_.type_of(role));
  const LoopNest::Loop& fastest = lines_.reduced.loops[0];
  for (int64_t step = line.first; step < line.end;) {
    const int64_t rows = std::min(line.end - step, fastest.length - (step % fastest.length));
    const Transposition part{
        size, rows, offset_of(role, fastest.stride), columns, offset_of(role, lines_.kept.loops[0].stride),
        pitch};
    part.copy(data + (offset_of(role, lines_.reduced.at(step, line.start)) * size),
              static_cast<char*>(to) + ((step - line.first) * size));
    step += rows;
  }
}

void Gatherer::for_each_run(const Line& line, int columns, const Use& use) {
  const int size = size_of(lines_.type);
  const LoopNest::Loop& fastest = lines_.reduced.loops[0];
  const bool masked = lines_.mask != nullptr;
  if (columns == 1 && !masked && fastest.stride.input == 1 &&
      (lines_.is_regular() || fastest.length >= kLeastRun)) {
    const int64_t most = lines_.second == nullptr && lines_.keys == nullptr ? kLineTask : kBufferElements;
    for (int64_t step = line.first; step < line.end;) {
      const int64_t count = std::min({line.end - step, fastest.length - (step % fastest.length), most});
      const char* first =
          static_cast<const char*>(lines_.data) + (lines_.reduced.at(step, line.start).input * size);
      use(0, {{first, count, lines_.type}, step});
      step += count;
    }
    return;
  }
  const int64_t rows = std::min(line.length(), std::max(kLeastRun, kBufferElements / columns));
  const int64_t pitch = pitch_for(rows, 1);
  auto* buffer = static_cast<char*>(room_for(Role::input, columns * pitch_for(rows, size) * size));
  auto* mask = static_cast<uint8_t*>(masked ? room_for(Role::mask, columns * pitch) : nullptr);
  if (masked) steps_.resize(rows);
  for (int64_t number = 0; number * rows < line.length(); ++number) {
    const Line piece = line.piece(number, rows);
    copy_steps(Role::input, piece, columns, pitch_for(rows, size), buffer);
    if (masked) copy_steps(Role::mask, piece, columns, pitch, mask);
    for (int column = 0; column < columns; ++column) {
      char* values = buffer + (column * pitch_for(rows, size) * size);
      Run run{{values, piece.length(), lines_.type}, piece.first};
      if (masked) {
        int64_t kept = 0;
        visit(lines_.type, [&]<class T>() {
          for (int32_t k = 0; k < piece.length(); ++k) {
            std::memmove(values + (kept * sizeof(T)), values + (k * sizeof(T)), sizeof(T));
            steps_[kept] = k;
            kept += mask[(column * pitch) + k] != 0 ? 1 : 0;
          }
        });
        run.elements.count = kept;
        run.steps = steps_.data();
      }
      use(column, run);
    }
  }
}

const void* Gatherer::beside(Role role, const Line& line, const Run& run) {
  const int size = size_of(lines_.type_of(role));
  const int64_t count = run.elements.count;
  if (lines_.is_regular() && offset_of(role, lines_.reduced.loops[0].stride) == 1)
    return static_cast<const char*>(lines_.data_of(role)) +
           ((offset_of(role, line.start) + run.first) * size);
  const Line steps{line.start, run.first, count == 0 ? run.first : run.step(count - 1) + 1};
  auto* buffer = static_cast<char*>(room_for(role, steps.length() * size));
  copy_steps(role, steps, 1, 0, buffer);
  if (run.steps == nullptr) return buffer;
  visit(lines_.type_of(role), [&]<class T>() {
    for (int64_t k = 0; k < count; ++k)
      std::memmove(buffer + (k * sizeof(T)), buffer + (run.steps[k] * sizeof(T)), sizeof(T));
  });
  return buffer;
}

int workers_for(const Line& line, int threads) {
  return static_cast<int>(std::clamp<int64_t>(divide_up(line.length(), kLineTask), 1, threads));
}

void scan_line(const Lines& lines, const Line& line, int threads,
               const std::function<void(int, Gatherer&, const Run&)>& use) {
  std::vector<Gatherer> gatherers(workers_for(line, threads), Gatherer(lines));
  parallel_for(divide_up(line.length(), kLineTask), threads, [&](int worker, int64_t task) {
    Gatherer& gatherer = gatherers[worker];
    gatherer.for_each_run(line.piece(task, kLineTask), 1,
                          [&](int /*column*/, const Run& run) { use(worker, gatherer, run); });
  });
}

}  // namespace onefold::cpu
