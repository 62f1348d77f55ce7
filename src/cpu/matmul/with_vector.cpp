// A vector times a matrix is `vecdot`, whose kernels read the matrix once, where it lies.
#include "cpu/matmul/multiply.hpp"
#include "cpu/reduce/lines.hpp"

namespace onefold::cpu {

using namespace detail;

bool multiply_with_vector(const ProductJob& job, int threads) {
  constexpr int64_t kLeastDepth = 16;          // below this the direct look is sooner
  constexpr int64_t kLeastProducts = 1 << 12;  // that repay a reduction's plan
  const Side& vector = job.rows;
  const Side& matrix = job.columns;
  const LoopNest::Loop& fastest = job.nest.loops[0];
  const bool is_contiguous = matrix.step == 1 ? vector.step == 1 : matrix.stride == 1 && matrix.count > 1;
  if (vector.count != 1 || !has_one_float_type(job) || !is_contiguous || job.depth < kLeastDepth ||
      lesser(fastest.length, job.batches) * matrix.count < kLeastProducts / job.depth)
    return false;

  Lines lines;
  lines.data = matrix.data;
  lines.second = vector.data;
  lines.type = lines.second_type = matrix.type;
  lines.length = job.depth;
  lines.reduced.loops[0] = {job.depth, {matrix.step, vector.step}};
  lines.kept.loops[0] = {matrix.count, {.input = matrix.stride, .result = job.column_stride}};
  lines.kept.depth = matrix.count > 1 && job.batches > 1 ? 2 : 1;
  for (int64_t batch = 0; batch < job.batches;) {
    const int64_t together =
        lesser(job.batches - batch, fastest.length - ((job.first_batch + batch) % fastest.length));
    lines.kept.loops[matrix.count > 1 ? 1 : 0] = {
        together, {fastest.stride.second, fastest.stride.input, 0, fastest.stride.result}};
    lines.count = matrix.count * together;
    const Offsets first = job.place({batch, 0, 0});
    lines.origin = {first.second, first.input};
    Outputs outputs = job.out;
    outputs.targets = Targets::only(static_cast<char*>(job.out.targets.of[kFormula]) +
                                    (first.result * size_of(matrix.type)));
    reduce_lines(lines, outputs, threads);
    batch += together;
  }
  return true;
}

}  // namespace onefold::cpu
