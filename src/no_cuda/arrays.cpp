#include "cuda/arrays.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

using namespace detail;
using std::function, std::span;

void deliver(const char*, span<const Extent>, span<Output>, const Context&, const function<void()>&) {
  refuse_gpu();
}
std::shared_ptr<void> allocate_array(const char*, const Extent&, size_t, Stream) { refuse_gpu(); }
std::shared_ptr<void> allocate_scalar(Stream) { refuse_gpu(); }
void copy_into(const char*, const Extent&, void*, const void*, size_t, Stream) { refuse_gpu(); }
bool defers_faults(const Context&) { refuse_gpu(); }
void catch_faults(const char*, const Outputs&, int64_t, const Context&,
                  const function<void(const Outputs&)>&) {
  refuse_gpu();
}
void catch_early_faults(const char*, const Outputs&, int64_t, const Context&,
                        const function<void(const Outputs&, const function<void()>&)>&) {
  refuse_gpu();
}
void reduce_whole(const Elements&, const Outputs&, Stream) { refuse_gpu(); }
void reduce_lines(const Lines&, const Outputs&, Stream) { refuse_gpu(); }
void reduce_groups(const char*, const Lines&, Grouping, const Outputs&, const Context&, const FinishSums&) {
  refuse_gpu();
}
void histogram(const Lines&, span<const double>, int64_t*, Stream) { refuse_gpu(); }
void densities(const Lines&, span<const double>, double*, Stream) { refuse_gpu(); }
void densities(const GroupSums&, span<const double>, bool, double*, Stream) { refuse_gpu(); }
void quantiles(const Lines&, const QuantileOutputs&, Stream) { refuse_gpu(); }
void weighted_quantiles(const Lines&, const QuantileOutputs&, Fault*, Stream) { refuse_gpu(); }
void count_digits(const Lines&, Digit, span<const uint64_t>, int64_t*, Stream) { refuse_gpu(); }
void dot(const Lines&, const Outputs&, Stream) { refuse_gpu(); }
void sum_terms(int64_t, const Outputs&, Stream, const function<void(unsigned, Sums*)>&) { refuse_gpu(); }
void fold_terms(int64_t, size_t, Stream, const function<void(unsigned, void*)>&) { refuse_gpu(); }

}  // namespace onefold::cuda
