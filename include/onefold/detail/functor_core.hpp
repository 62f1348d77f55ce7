// The compiled half of the calls that take a functor: checks, threads, scratch memory and rounding.
#pragma once

#include <functional>

#include "onefold/core/context.hpp"
#include "onefold/description.hpp"
#include "onefold/input.hpp"
#include "onefold/options.hpp"

namespace onefold::detail {

struct Sums;

inline constexpr int kFunctorThreads = 256;

// `count` terms. They read `count` elements of `data`, unless `element_bytes` is 0.
struct FunctorCall {
  const char* name;
  int64_t count;
  const void* data = nullptr;
  size_t element_bytes = 0;
  Context context = {};
};

std::shared_ptr<void> allocate_scalar(const FunctorCall& call);

enum class Memory : uint8_t { host, managed, device };

// It does not start CUDA in a process that has not used it. Pinned memory counts as the host's.
Memory memory_of(const void* pointer);

// Room for the call's terms on the current GPU, which comes and goes in the order of the call's stream.
std::shared_ptr<void> allocate_terms(const FunctorCall& call, size_t term_bytes);

// `fill(first, count, block)` writes a few terms of type `type`.
void sum_on_cpu(const FunctorCall& call, DType type, const Query& query, const Options& options, void* result,
                const std::function<void(int64_t, int, void*)>& fill);

// Calls `use(worker, first, end)` for parts that are not empty, on functor_threads() threads.
int functor_threads(const FunctorCall& call, const Options& options);
void for_each_part(const FunctorCall& call, const Options& options,
                   const std::function<void(int, int64_t, int64_t)>& use);

// `launch(blocks, sums)` adds all terms to `sums`. No block gets more than 2^27 of them.
void sum_on_gpu(const FunctorCall& call, const Query& query, const Options& options, void* result,
                const std::function<void(unsigned, Sums*)>& launch);

// `launch(blocks, partials, result)` has room for a value from each block, and each block has a term.
void fold_on_gpu(const FunctorCall& call, size_t value_bytes, void* result,
                 const std::function<void(unsigned, void*, void*)>& launch);

}  // namespace onefold::detail
