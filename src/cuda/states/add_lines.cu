// A survey finds the range of the exponents and each line's best scores. A second pass sums each line into
// just the digits of that range, and finds where those scores are. The host adds the words to its states.
#include "cuda/states/add_lines.hpp"

#include "base/stop.hpp"
#include "cuda/reduce/atomic_update.cuh"
#include "cuda/runtime/scratch.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

namespace {

using Layout = TotalsLayout;

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarp;
constexpr int kBestWords = 2 * kSearchCount;
constexpr int kCounters = 1 + Layout::kValues - Layout::kNans;

// Lines go in batches, whose words take at most 111 MiB.
constexpr int64_t kBatchLines = 1 << 16;

// Which of a state's words are summed: the counters, and a range of each sum's digits.
struct Slots {
  int first_value = 0;
  int values = 0;
  int first_square = 0;
  int squares = 0;

  static Slots for_exponents(ExponentSpan span, bool has_squares) {
    const int low = span.lowest - ValueSum::kLowestExponent;
    const int high = span.highest - ValueSum::kLowestExponent;
    return {Layout::kValues + (low / 32), (high / 32) - (low / 32) + 3, Layout::kSquares + (low / 16),
            has_squares ? (high / 16) - (low / 16) + 5 : 0};
  }

  ONEFOLD_INLINE int count() const { return kCounters + values + squares; }

  int word_of(int slot) const {
    if (slot < kCounters) return slot == 0 ? Layout::kCount : Layout::kNans + slot - 1;
    return slot - kCounters + (slot < kCounters + values ? first_value : first_square - values);
  }
};

// A thread's own words, as a state for TotalsLayout::add().
struct OwnWords {
  SpacedWords slots;
  Slots held;

  ONEFOLD_INLINE int64_t& operator[](int counter) const {
    return slots[counter == Layout::kCount ? 0 : counter + 1 - Layout::kNans];
  }
};

ONEFOLD_INLINE SpacedWords run_of(OwnWords state, int first, int /*count*/) {
  const Slots& held = state.held;
  return state.slots + (kCounters + first +
                        (first < Layout::kSquares ? -held.first_value : held.values - held.first_square));
}

// A thread takes every `parts`th step of a line. All that it raises starts at 0.
struct Job {
  Lines lines;
  int64_t first_line;
  int64_t count;
  int64_t first_step;
  int64_t end_step;
  int64_t parts;
  bool is_across;
  Layout layout;
  uint64_t* range;  // the largest magnitude, and the complement of the smallest
  uint64_t* bests;  // [word][line]: a score with its top bit flipped, and the complement of a place
  Slots slots;
  int64_t* sums;  // [slot][line]
  int64_t* own;   // [block][slot][thread], where shared memory is too small

  template <class Use>
  __device__ void for_each_part(Use use) const {
#pragma unroll 1
    for (int64_t item = thread_in_grid(); item < count * parts; item += threads_in_grid())
      is_across ? use(item % count, item / count) : use(item / parts, item % parts);
  }

  template <class Use>
  __device__ void for_each_element(DType type, int64_t line, int64_t part, Use use) const {
    const Offsets start = lines.kept.at(first_line + line, lines.origin);
#pragma unroll 1
    for (int64_t step = first_step + part; step < end_step; step += parts) {
      const Offsets at = lines.reduced.at(step, start);
      if (lines.admits(at)) use(load_bits(type, lines.data, at.input), step);
    }
  }

  __device__ uint64_t& best(int word, int64_t line) const { return bests[(word * count) + line]; }
};

ONEFOLD_INLINE uint64_t ordered(int64_t score) { return static_cast<uint64_t>(score ^ INT64_MIN); }

template <class T>
__global__ void __launch_bounds__(kThreads) survey_kernel(const __grid_constant__ Job job) {
  const DType type = type_of<T>(job.lines.type);
  MagnitudeRange range;
  job.for_each_part([&](int64_t line, int64_t part) {
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    job.for_each_element(type, line, part, [&](uint64_t bits, int64_t /*step*/) {
      include_finite(range, type, bits);
      if (is_nan_bits(type, bits)) return;
      least = lesser(least, rank_of_bits(type, bits));
      greatest = greater(greatest, rank_of_bits(type, bits));
    });
    raise_to(job.best(2 * kLeast, line), ordered(~least));
    raise_to(job.best(2 * kGreatest, line), ordered(greatest));
  });
  raise_to(job.range[0], range.largest);
  raise_to(job.range[1], ~range.smallest);
}

template <class T>
__global__ void __launch_bounds__(kThreads) digits_kernel(const __grid_constant__ Job job) {
  const DType type = type_of<T>(job.lines.type);
  const int slots = job.slots.count();
  int64_t* table =
      job.own == nullptr ? dynamic_shared<int64_t>() : job.own + (int64_t{blockIdx.x} * slots * kThreads);
  const OwnWords state{{table + threadIdx.x, kThreads}, job.slots};
  job.for_each_part([&](int64_t line, int64_t part) {
    for (int slot = 0; slot < slots; ++slot) state.slots[slot] = 0;
    const uint64_t least = job.best(2 * kLeast, line);
    const uint64_t greatest = job.best(2 * kGreatest, line);
    uint64_t places[kSearchCount] = {};
    job.for_each_element(type, line, part, [&](uint64_t bits, int64_t step) {
      job.layout.add(state, type, bits, 0, UnsharedUpdate{});
      const bool is_nan = is_nan_bits(type, bits);
      const int64_t rank = rank_of_bits(type, bits);
      const bool found[] = {!is_nan && ordered(~rank) == least, !is_nan && ordered(rank) == greatest, is_nan};
#pragma unroll
      for (int k = 0; k < kSearchCount; ++k) places[k] = found[k] && places[k] == 0 ? ~step : places[k];
    });
#pragma unroll
    for (int k = 0; k < kSearchCount; ++k) raise_to(job.best((2 * k) + 1, line), places[k]);
    for (int slot = 0; slot < slots; ++slot) {
      if (state.slots[slot] != 0) add_to_global(job.sums[(slot * job.count) + line], state.slots[slot]);
    }
  });
}

// The planes of the states' own words, in order.
std::vector<StateArray::Plane> planes_of(const Job& job, bool has_extremes, std::vector<uint64_t>& bests,
                                         const std::vector<int64_t>& sums) {
  std::vector<StateArray::Plane> planes = {{Layout::kCount, sums.data()}};
  for (int word = 0; word < kBestWords && has_extremes; ++word) {
    const std::span plane(bests.data() + (word * job.count), job.count);
    for (uint64_t& value : plane)
      value = word % 2 != 0 ? -value : (word == 2 * kFirstNan ? 0 : ordered(static_cast<int64_t>(value)));
    planes.push_back({Layout::kBests + word, reinterpret_cast<const int64_t*>(plane.data())});
  }
  for (int slot = 1; slot < job.slots.count(); ++slot)
    planes.push_back({job.slots.word_of(slot), sums.data() + (slot * job.count)});
  return planes;
}

void add_batch(const char* operation, Job job, StateArray& states, Stream stream) {
  const Lines& lines = job.lines;
  const bool is_float32 = lines.type == DType::float32;
  const int64_t blocks = divide_up<int64_t>(job.count * job.parts, kThreads);
  const auto range = Scratch<uint64_t>::zeroed(2, stream);
  const auto bests = Scratch<uint64_t>::zeroed(kBestWords * job.count, stream);
  job.range = range.data();
  job.bests = bests.data();
  Kernel<Job>(is_float32 ? survey_kernel<float> : survey_kernel<void>, kWarps).launch(blocks, job, stream);
  uint64_t found[2];
  range.copy_to(found, operation);

  const MagnitudeRange magnitudes{static_cast<uint32_t>(found[0]), ~static_cast<uint32_t>(found[1])};
  job.slots = Slots::for_exponents(exponents_of(lines.type, magnitudes), job.layout.has_squares);
  const int block_words = job.slots.count() * kThreads;
  const bool fits = 8 * block_words <= 48 << 10;
  const Kernel<Job> kernel(is_float32 ? digits_kernel<float> : digits_kernel<void>, kWarps,
                           fits ? 8 * block_words : 0);
  const int64_t launched = fits ? blocks : lesser<int64_t>(blocks, 512);
  const auto sums = Scratch<int64_t>::zeroed(job.slots.count() * job.count, stream);
  const Scratch<int64_t> own(fits ? 1 : launched * block_words, stream);
  job.sums = sums.data();
  job.own = fits ? nullptr : own.data();
  kernel.launch(launched, job, stream);

  std::vector<uint64_t> host_bests(kBestWords * job.count);
  std::vector<int64_t> host_sums(job.slots.count() * job.count);
  bests.copy_to(host_bests.data(), operation);
  sums.copy_to(host_sums.data(), operation);
  const auto planes = planes_of(job, states.kind().has_extremes(), host_bests, host_sums);
  const LoopNest::Loop& fastest = lines.kept.loops[0];
  StateArray::Locks locks;
  for (int64_t done = 0; done < job.count;) {
    const int64_t line = job.first_line + done;
    const int64_t run = lesser(job.count - done, fastest.length - (line % fastest.length));
    states.add(planes, done, run, lines.line(line).start.result, fastest.stride.result, locks);
    done += run;
  }
}

}  // namespace

void add_lines(const char* operation, const Lines& lines, StateArray& states, Stream stream) {
  constexpr int64_t kEnoughThreads = 1 << 18;
  constexpr int64_t kLeastSteps = 32;  // of a thread, to pay for its atomics
  Job job{};
  job.lines = lines;
  job.is_across = runs_across(lines);
  job.layout = {states.kind().has_squares()};
  for (; job.end_step < lines.length; job.first_step = job.end_step) {
    const int64_t steps = lesser(lines.length - job.first_step, StateArray::kMostAdditions);
    job.end_step = job.first_step + steps;
    states.expect(steps);
    for (job.first_line = 0; job.first_line < lines.count; job.first_line += kBatchLines) {
      cpu::poll_stop();
      job.count = lesser(lines.count - job.first_line, kBatchLines);
      job.parts = lesser(greater<int64_t>(kEnoughThreads / job.count, job.is_across ? 1 : kWarp),
                         divide_up(steps, kLeastSteps));
      add_batch(operation, job, states, stream);
    }
  }
}

}  // namespace onefold::cuda
