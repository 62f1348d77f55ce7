// Operations on values, row by row, in loops that the compiler vectorises.
#include "cpu/pairs/stored.hpp"
#include "cpu/simd/vector.hpp"
#include "pairs/value_ops.hpp"

namespace onefold::cpu {
namespace {

template <Op kOp, class Out>
void fill_row(WorkOf<Out> a, const WorkOf<Out>* __restrict b, int64_t count, int64_t flip,
              Out* __restrict out) {
  for (int64_t j = 0; j < count; ++j) out[j] = narrow<Out>(apply<kOp>(a, b[j], flip));
}

template <class Out>
void fill_rows(Op op, int64_t flip, const Packed& a, const Packed& b, const PairBlock& block, void* out) {
  using Work = WorkOf<Out>;
  void (*fill)(Work, const Work*, int64_t, int64_t, Out*) = nullptr;
  visit(op, [&](auto constant) { fill = fill_row<decltype(constant)::value, Out>; });
  for (int64_t i = block.row_first; i < block.row_end; ++i) {
    const int64_t first = block.first_column(i);
    if (first >= block.column_end) break;
    fill(*a.at<Work>(i), b.at<Work>(first), block.column_end - first, flip,
         static_cast<Out*>(out) + (block.offset(i) + first));
  }
}

}  // namespace

template <>
void fill_values<kThisIsa>(Op op, int64_t flip, DType result, const Packed& a, const Packed& b,
                           const PairBlock& block, void* out) {
  visit(result, [&]<class T>() { fill_rows<StoredAs<T>>(op, flip, a, b, block, out); });
}

}  // namespace onefold::cpu
