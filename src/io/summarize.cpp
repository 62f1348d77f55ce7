#include "io/summarize.hpp"

#include <algorithm>

#include "cpu/reduce.hpp"
#include "cpu/threads.hpp"
#include "cuda/backend.hpp"
#include "io/fortran_order.hpp"

namespace onefold::io {
namespace {

using detail::Elements, detail::Totals, std::int64_t;

// A CPU thread's chunk is still in its second-level cache when it is reduced.
constexpr int64_t kCpuChunkBytes = 256 << 10;
constexpr int64_t kGpuChunkBytes = 16 << 20;

// Reads chunks on several threads. `reduce(chunk)` gives a chunk's Totals; each thread makes its own.
template <class MakeReducer>
Totals stream_chunks(const ArrayFile& file, const Resources& resources, int64_t chunk_bytes, int most_threads,
                     MakeReducer make_reducer) {
  const DType type = file.layout().type;
  chunk_bytes = std::max<int64_t>(std::min({chunk_bytes, resources.memory, file.bytes() + 7}) / 8 * 8, 8);
  const int64_t step = chunk_bytes / size_of(type);
  const int64_t chunks = detail::divide_up(file.count(), step);
  const auto threads = static_cast<int>(
      std::max<int64_t>(std::min({int64_t{most_threads}, resources.memory / chunk_bytes, chunks}), 1));
  const FortranOrder order(file.layout().fortran_order ? file.layout().shape : std::vector<int64_t>{});

  struct Worker {
    std::vector<std::uint64_t> buffer;
    decltype(make_reducer(0)) reduce;
    Totals totals = Totals::none();
  };
  std::vector<Worker> workers;
  workers.reserve(threads);
  while (std::ssize(workers) < threads) {
    workers.push_back({std::vector<std::uint64_t>(chunk_bytes / 8), make_reducer(chunk_bytes)});
  }
  cpu::parallel_for(chunks, threads, [&](int index, int64_t number) {
    Worker& worker = workers[index];
    const int64_t first = number * step;
    const Elements chunk{worker.buffer.data(), std::min(step, file.count() - first), type};
    file.read(first, chunk.count, worker.buffer.data());
    Totals part = worker.reduce(chunk);
    if (order.differs_from_c()) {
      order.offer(chunk, first, part.extremes, worker.totals.extremes);
      part.extremes = detail::Extremes::none();
    }
    worker.totals.merge(part, first);
  });
  Totals totals = Totals::none();
  for (const Worker& worker : workers) totals.merge(worker.totals);
  return totals;
}

auto cpu_reducer(int64_t /*chunk_bytes*/) {
  return [](const Elements& chunk) { return cpu::reduce(chunk, detail::Pass::everything, 1); };
}

auto gpu_reducer(int64_t chunk_bytes) {
  return [staging = DeviceArray<std::byte>(chunk_bytes)](const Elements& chunk) mutable {
    detail::copy_to_device(staging.data(), chunk.data, chunk.count * size_of(chunk.type), nullptr);
    return cuda::totals_of("stats", {staging.data(), chunk.count, chunk.type, true}, nullptr);
  };
}

}  // namespace

detail::SummaryState summarize(const ArrayFile& file, const Resources& resources) {
  detail::SummaryState state{.type = file.layout().type, .end = file.count()};
  const int threads = cpu::thread_count(resources.threads);
  if (resources.device.is_gpu()) {
    // A few threads read while another copies; more would only queue for the bus.
    cuda::with_device(resources.device, [&] {
      state.totals = stream_chunks(file, resources, kGpuChunkBytes, std::min(threads, 4), gpu_reducer);
    });
  } else {
    state.totals = stream_chunks(file, resources, kCpuChunkBytes, threads, cpu_reducer);
  }
  return state;
}

}  // namespace onefold::io
