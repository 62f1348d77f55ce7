#include "cpu/pairs/embedding.hpp"

#include "base/host_memory.hpp"
#include "cpu/pairs/batches.hpp"

namespace onefold::cpu {

std::shared_ptr<void> embed_points(const detail::Embedding& job, int threads) {
  auto memory = detail::allocate_on_host(8.0 * static_cast<double>(job.points()) * job.dimensions(),
                                         "pairs: a copy of the input");
  in_batches(job.points(), job.input.rows.dimensions, threads,
             [&](std::int64_t point) { job.put(point, memory.get()); });
  return memory;
}

}  // namespace onefold::cpu
