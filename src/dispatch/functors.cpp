// The compiled half of callers' functors.
#include <algorithm>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/lines.hpp"
#include "dispatch/views.hpp"
#include "onefold/detail/functor_core.hpp"
#include "reduce/total.hpp"

namespace onefold::detail {
namespace {

Query with_skipping(const char* operation, Query query, const Options& options) {
  if (options.initial) throw ArgumentError(join(operation, ": only min and max take an initial value"));
  query.want(kSum);
  query.skip_nan = options.skip_nan;
  return query;
}

cuda::Output output_for(const Query& query, void* result) {
  return {result, query.integer_sum ? static_cast<int>(sizeof(Int128)) : size_of(query.rounded_type), 1};
}

void check_count(const FunctorCall& call) {
  if (call.count < 0 || call.count > int64_t{1} << 56) {
    throw ArgumentError(join(call.name, ": there are ", call.count, " terms; there must be from 0 to 2^56"));
  }
  if (call.count > 0 && call.element_bytes > 0 && call.data == nullptr) {
    throw ArgumentError(join(call.name, ": the input has ", call.count, " elements and a null pointer"));
  }
}

void deliver_on_gpu(const FunctorCall& call, std::span<cuda::Output> outputs,
                    const std::function<void()>& work) {
  check_count(call);
  const cuda::Extent input{call.data, static_cast<size_t>(call.count) * call.element_bytes, "the input"};
  cuda::deliver(call.name, {&input, 1}, outputs, call.context, work);
}

// Terms may be costly, so even a few thousand are shared among threads.
int64_t part_size(const FunctorCall& call, int threads) {
  return std::clamp<int64_t>(call.count / (16 * int64_t{threads}), 4096, 1 << 20);
}

}  // namespace

std::shared_ptr<void> allocate_scalar(const FunctorCall& call) {
  std::shared_ptr<void> slot;
  deliver_on_gpu(call, {}, [&] { slot = cuda::allocate_scalar(call.context.stream); });
  return slot;
}

int functor_threads(const FunctorCall& call, const Options& options) {
  check_count(call);
  const int threads = cpu::thread_count(options.threads);
  return static_cast<int>(std::clamp<int64_t>(divide_up(call.count, part_size(call, threads)), 1, threads));
}

void for_each_part(const FunctorCall& call, const Options& options,
                   const std::function<void(int, int64_t, int64_t)>& use) {
  const int threads = functor_threads(call, options);
  const int64_t size = part_size(call, threads);
  cpu::parallel_for(divide_up(call.count, size), threads, [&](int worker, int64_t part) {
    use(worker, part * size, std::min((part + 1) * size, call.count));
  });
}

void sum_on_cpu(const FunctorCall& call, DType type, const Query& query, const Options& options, void* result,
                const std::function<void(int64_t, int, void*)>& fill) {
  const Query asked = with_skipping(call.name, query, options);
  std::vector<Totals> parts(functor_threads(call, options), Totals::none());
  for_each_part(call, options, [&](int worker, int64_t first, int64_t end) {
    constexpr int kBlock = 2048;
    alignas(64) std::byte block[8 * kBlock];
    for (; first < end; first += kBlock) {
      const auto count = static_cast<int>(std::min<int64_t>(kBlock, end - first));
      fill(first, count, block);
      cpu::add_run({{block, count, type}}, Pass::sum, parts[worker]);
    }
  });
  for (size_t worker = 1; worker < parts.size(); ++worker) parts[0].merge(parts[worker]);
  put_total(outputs_at(asked, type, result), parts[0].sums);
}

void sum_on_gpu(const FunctorCall& call, const Query& query, const Options& options, void* result,
                const std::function<void(unsigned, Sums*)>& launch) {
  const Query asked = with_skipping(call.name, query, options);
  cuda::Output output = output_for(query, result);
  deliver_on_gpu(call, {&output, 1}, [&] {
    cuda::sum_terms(call.count, outputs_at(asked, DType::int64, output.data), call.context.stream, launch);
  });
}

void fold_on_gpu(const FunctorCall& call, size_t value_bytes, void* result,
                 const std::function<void(unsigned, void*, void*)>& launch) {
  cuda::Output output{result, 1, static_cast<int64_t>(value_bytes)};
  deliver_on_gpu(call, {&output, 1}, [&] {
    cuda::fold_terms(call.count, value_bytes, call.context.stream,
                     [&](unsigned blocks, void* partials) { launch(blocks, partials, output.data); });
  });
}

}  // namespace onefold::detail
