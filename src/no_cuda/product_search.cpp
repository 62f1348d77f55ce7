#include "cuda/product_search.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

using namespace detail;

std::shared_ptr<const RoundedColumns> round_columns(const Rows&, const MetricPlan&, int64_t, bool, Stream) {
  refuse_gpu();
}
void nearest_by_product(const ProductSearch&, int, const NearestOutput&, const Share&) { refuse_gpu(); }
void hits_by_product(const ProductSearch&, const HitSink&, const Share&) { refuse_gpu(); }

}  // namespace onefold::cuda
