// The CPU's part of a WideTree. A family of eight fills the widest vector.
#pragma once

#include "cpu/isa.hpp"
#include "pairs/sinks.hpp"
#include "pairs/steps.hpp"
#include "pairs/wide_tree.hpp"

namespace onefold::cpu {

inline constexpr int kLogFan = 3;

void tree_order(const detail::ChosenRows& selection, detail::Preparation preparation, std::uint32_t* order,
                int threads);

// The sink is a HitSink, or a NearestSink with one heap for each row.
template <class Sink>
void walk_rows(const detail::Walks& walks, const Sink& sink, int threads, const detail::Share& report);

template <Isa kIsa, class Sink>
void walk_leaf(const detail::Walks& walks, std::int64_t leaf, const Sink& sink);

}  // namespace onefold::cpu
