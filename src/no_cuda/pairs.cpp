#include "cuda/pairs.hpp"

#include "no_cuda/refuse.hpp"

namespace onefold::cuda {

Device device_of_extent(detail::Extent, Stream, std::string_view) { refuse_gpu(); }
void before_waiting(Stream) { refuse_gpu(); }
std::shared_ptr<void> embed_points(const detail::Embedding&, Stream) { refuse_gpu(); }
void fill_pairs(const detail::PairPlan&, void*, Stream, bool, const Progress&) { refuse_gpu(); }
std::unique_ptr<detail::ChunkSource> chunk_source(const detail::PairPlan&, std::int64_t, Stream) {
  refuse_gpu();
}

}  // namespace onefold::cuda
