// What reductions of strided arrays ask of CUDA. A build without it gets no_cuda/ instead.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "bins/binning.hpp"
#include "onefold/core/context.hpp"
#include "reduce/group_sums.hpp"
#include "reduce/outputs.hpp"
#include "reduce/plan_lines.hpp"
#include "select/quantile.hpp"

namespace onefold::cuda {

// Memory that a call reads, and its name in messages.
struct Extent {
  const void* first;
  std::size_t bytes;
  const char* role;
};

struct Output {
  void* data;
  int element_bytes;
  std::int64_t count;
};

// Checks that one GPU has all the memory, and runs `work` with it as the current device, and with each
// output's `data` replaced by where kernels are to write. Then copies and waits as `context` says.
void deliver(const char* operation, std::span<const Extent> inputs, std::span<Output> outputs,
             const detail::Context& context, const std::function<void()>& work);

// Waits.
void copy_into(const char* operation, const Extent& beside, void* target, const void* value,
               std::size_t bytes, Stream stream);

std::shared_ptr<void> allocate_array(const char* operation, const Extent& beside, std::size_t bytes,
                                     Stream stream);

// All the rest are for the `work` of deliver(), and are like their namesakes in cpu/.
std::shared_ptr<void> allocate_scalar(Stream stream);

// Whether faults are left for check_faults().
bool defers_faults(const detail::Context& context);

// Runs `work` with outputs whose faults are on the GPU. Then waits and copies them to those of `outputs`; or,
// if they are deferred, queues their recording, and after bad data spoils the `count` results of each
// statistic.
void catch_faults(const char* operation, const detail::Outputs& outputs, std::int64_t count,
                  const detail::Context& context, const std::function<void(const detail::Outputs&)>& work);

// The same for work that may call its second argument once no more faults can arise. The wait is then there,
// and what it queues afterwards runs while the caller goes on.
void catch_early_faults(
    const char* operation, const detail::Outputs& outputs, std::int64_t count, const detail::Context& context,
    const std::function<void(const detail::Outputs&, const std::function<void()>&)>& work);

void reduce_whole(const detail::Elements& input, const detail::Outputs& outputs, Stream stream);
void reduce_lines(const detail::Lines& lines, const detail::Outputs& outputs, Stream stream);

// Waits for the data's range, unless faults are deferred. The grouping's table is on the host.
void reduce_groups(const char* operation, const detail::Lines& lines, detail::Grouping grouping,
                   const detail::Outputs& outputs, const detail::Context& context,
                   const detail::FinishSums& finish = {});

void histogram(const detail::Lines& lines, std::span<const double> edges, std::int64_t* counts,
               Stream stream);
void densities(const detail::Lines& lines, std::span<const double> edges, double* result, Stream stream);
void densities(const detail::GroupSums& bins, std::span<const double> edges, bool skip_nan, double* result,
               Stream stream);

void quantiles(const detail::Lines& lines, const detail::QuantileOutputs& outputs, Stream stream);
void weighted_quantiles(const detail::Lines& lines, const detail::QuantileOutputs& outputs,
                        detail::Fault* negative_weight, Stream stream);

// One pass of a cpu::Selection over one line. Waits, and adds to `counters`, which are on the host.
void count_digits(const detail::Lines& lines, detail::Digit digit, std::span<const std::uint64_t> prefixes,
                  std::int64_t* counters, Stream stream);

// One line, with a second operand of its type, to the outputs' kSum.
void dot(const detail::Lines& lines, const detail::Outputs& outputs, Stream stream);

// See functor_core.hpp.
void sum_terms(std::int64_t count, const detail::Outputs& outputs, Stream stream,
               const std::function<void(unsigned, detail::Sums*)>& launch);
void fold_terms(std::int64_t count, std::size_t value_bytes, Stream stream,
                const std::function<void(unsigned, void*)>& launch);

}  // namespace onefold::cuda
