#pragma once

#include "pairs/embedding.hpp"

namespace onefold::cpu {

// Returns the points that it makes.
std::shared_ptr<void> embed_points(const detail::Embedding& job, int threads);

}  // namespace onefold::cpu
