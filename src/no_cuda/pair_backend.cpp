#include "cuda/pair_backend.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

std::unique_ptr<detail::PairBackend> pair_backend(Stream) { refuse_gpu(); }
void copy_rows(const detail::Rows&, void*, Stream) { refuse_gpu(); }
detail::Totals total_of_pairs(const detail::PairPlan&, std::int64_t, const detail::Share&, Stream) {
  refuse_gpu();
}
void sum_rows(const detail::RowSums&, std::int64_t, const detail::Share&, Stream) { refuse_gpu(); }
std::optional<Pair> sum_terms(const detail::TermSums&, const WithRows&, const detail::Ranks&,
                              const detail::Share&, Stream) {
  refuse_gpu();
}
void bin_near_pairs(const detail::NearPairs&, const detail::HistogramSink&, const detail::Share&, Stream) {
  refuse_gpu();
}
void bin_partners(const detail::PairTasks&, const Partners&, const detail::HistogramSink&, Stream) {
  refuse_gpu();
}

}  // namespace onefold::cuda
