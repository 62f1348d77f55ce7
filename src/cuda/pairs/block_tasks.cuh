// The tasks of one block of a histogram's kernel. Where frames have boxes or tables of their own, a block
// keeps to one frame, and sees a job of that frame alone.
#pragma once

#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {

// A block's copy of its BlockTasks takes this much of its shared memory.
inline constexpr int kBlockTasksBytes = 3072;

__host__ __device__ inline HistogramSink& histogram_of(HistogramSink& sink) { return sink; }
__host__ __device__ inline HistogramSink& histogram_of(BinFilter& filter) { return filter.exact; }

template <class Sink>
struct BlockTasks {
  PairTasks tasks;
  Sink sink;
  TaskQueue queue;  // with `blocks_in_frame`, the tasks are numbered frame by frame
  int log_copies;   // of the sink's table in shared memory; -1 for none
  int blocks_in_frame = 0;
  int64_t frame = 0;
  unsigned long long taken = 0;

  // The whole block calls it.
  __device__ BlockTasks& of_block() const {
    static_assert(sizeof(BlockTasks) <= kBlockTasksBytes);
    __shared__ uint64_t words[sizeof(BlockTasks) / 8];
    auto& own = *reinterpret_cast<BlockTasks*>(words);
    copy(own, *this);
    __syncthreads();
    if (blocks_in_frame == 0) return own;
    const int64_t each = tasks.count();
    const int64_t number = (queue.range.first / each) + (blockIdx.x / blocks_in_frame);
    HistogramSink& histogram = histogram_of(own.sink);
    if (histogram.each_frame.boxes != nullptr) {
      copy(own.tasks.metric.in_double, histogram.each_frame.boxes[number]);
      copy(own.tasks.space, histogram.each_frame.spaces[number]);
    }
    if (threadIdx.x == 0) {
      own.frame = number;
      own.queue = {{greater<int64_t>(queue.range.first - (number * each), 0) + (blockIdx.x % blocks_in_frame),
                    lesser(queue.range.end - (number * each), each)},
                   &own.taken};
      if (histogram.each_frame.has_table) histogram.tally.words += number * histogram.words();
    }
    __syncthreads();
    return own;
  }

  __device__ bool next(Task& task) const {
    if (!next_task(tasks, queue, task, greater(blocks_in_frame, 1))) return false;
    task.frame += frame;
    return true;
  }

 private:
  template <class T>
  __device__ static void copy(T& to, const T& from) {
    for (unsigned k = threadIdx.x; k < sizeof(T) / 8; k += blockDim.x)
      reinterpret_cast<uint64_t*>(&to)[k] = reinterpret_cast<const uint64_t*>(&from)[k];
  }
};

// With a copy for each lane, no two lanes of a warp meet in a word or in a bank. -1 if not even one fits.
inline int log_copies_within(int64_t words, int bytes) {
  int log_copies = 5;
  while (log_copies >= 0 && (4 * words << log_copies) > bytes) --log_copies;
  return log_copies;
}

// Rounded up, since the residency of each size is remembered.
inline int table_bytes(int64_t words, int log_copies) {
  return log_copies < 0 ? 0 : static_cast<int>(divide_up<int64_t>(4 * words << log_copies, 1024) * 1024);
}

// A block of a small frame has fewer warps, and should leave room for others.
inline int useful_warps(const PairTasks& tasks, const HistogramSink& sink, int most) {
  return sink.each_frame.is_any() ? static_cast<int>(lesser<int64_t>(tasks.count() / tasks.rows.frames, most))
                                  : most;
}

// For a block with `warps` of the `most`, which would have `room` bytes.
inline int log_copies_for(int64_t words, int room, int warps, int most) {
  return greater(log_copies_within(words, room / most * warps), lesser(log_copies_within(words, room), 0));
}

template <class Sink>
void launch_blocks(void (*kernel)(BlockTasks<Sink>), const BlockNeeds& needs, BlockTasks<Sink> work,
                   Stream stream) {
  const Residency full = residency_of(reinterpret_cast<const void*>(kernel), needs);
  const TaskRange range = work.queue.range;
  int64_t blocks = lesser<int64_t>(range.end - range.first, full.blocks);
  if (histogram_of(work.sink).each_frame.is_any()) {
    work.tasks.rows.frames = 1;
    const int64_t each = work.tasks.count();
    const int64_t frames = divide_up(range.end, each) - (range.first / each);
    // Several waves of blocks, so that the last is not most of the time.
    work.blocks_in_frame = static_cast<int>(
        lesser(divide_up<int64_t>(4 * int64_t{full.blocks}, frames), divide_up<int64_t>(each, full.warps)));
    blocks = frames * work.blocks_in_frame;
  }
  launch(reinterpret_cast<const void*>(kernel), blocks, full.warps, needs, &work, stream);
}

}  // namespace onefold::cuda
