// Runs a ProductPlan: cuts it into panels for the back end where its arrays are, and throws for what that
// found wrong.
#include <array>
#include <bit>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/matmul/multiply.hpp"
#include "cuda/matmul.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"
#include "onefold/core/product_plan.hpp"

namespace onefold::detail {
namespace {

// Of an array of the shape (batches..., lines, depth).
Side side_of(const ArrayView& array) {
  const size_t lines = array.shape.size() - 2;
  const bool is_empty = array.shape.back() == 0;
  return {array.data,
          array.type,
          true,
          array.shape[lines],
          is_empty ? 0 : array.strides[lines],
          is_empty ? 0 : array.strides.back()};
}

Side weights_of(const std::optional<ArrayView>& weights) {
  return weights ? Side{weights->data, weights->type, true, 1, 0, weights->strides[0]} : Side{};
}

Side part_of(Side side, int64_t first, int64_t most) {
  side.data = static_cast<const char*>(side.data) + (first * side.stride * size_of(side.type));
  side.count = lesser(side.count - first, most);
  side.lies_along_lines = side.count == 1 || std::abs(side.step) <= std::abs(side.stride);
  return side;
}

}  // namespace

class ProductRun {
 public:
  ProductRun(ProductPlan plan, const Context& context)
      : plan_(std::move(plan)),
        name_(plan_.name_),
        context_(context),
        count_(count_of(name_, plan_.shape_)) {}

  void run(void* result) {
    for (const Beside& read : arrays()) {
      if (overlaps(name_, read, result, count_ * size_of(plan_.type())))
        throw ArgumentError(join(name_, ": the target of into() overlaps ", read.role));
    }
    const GpuCopies copies = cross_bus(
        name_, plan_.first_,
        {if_any(plan_.second_), if_any(plan_.frequencies_), if_any(plan_.reliabilities_)}, context_);
    cuda::Output output{result, size_of(plan_.type()), count_};
    const auto all = arrays();
    deliver(name_, plan_.first_, {all[1], all[2], all[3]}, {&output, 1}, context_, [&] {
      if (count_ == 0) return;
      const Outputs outputs{plan_.query_, plan_.first_.type, Targets::only(output.data), &faults_,
                            watched_paths()};
      const auto work = [&](const Outputs& out) { is_matmul() ? multiply(out) : correlate(out); };
      if (!plan_.first_.on_device || !may_fault()) return work(outputs);
      cuda::catch_faults(name_, outputs, count_, context_, work);
    });
    throw_faults();
  }

 private:
  bool is_matmul() const { return plan_.kind_ == ProductPlan::Kind::matmul; }

  std::array<Beside, 4> arrays() const {
    return {{{&plan_.first_, "the input"},
             {if_any(plan_.second_), "the second input"},
             {if_any(plan_.frequencies_), "fweights"},
             {if_any(plan_.reliabilities_), "aweights"}}};
  }

  // Only then does a GPU's call have to look, and so to wait.
  bool may_fault() const {
    if (!is_matmul()) return plan_.frequencies_ || plan_.reliabilities_;
    const auto bits = [](DType type) { return type == DType::boolean ? 1 : 8 * size_of(type); };
    const auto carries = static_cast<int>(std::bit_width(static_cast<uint64_t>(plan_.first_.shape.back())));
    return plan_.query_.integer_sum && bits(plan_.first_.type) + bits(plan_.second_->type) + carries > 64;
  }

  void multiply(const Outputs& out) const {
    ProductJob job;
    job.rows = side_of(plan_.first_);
    job.columns = side_of(*plan_.second_);
    job.depth = plan_.first_.shape.back();
    job.row_stride = job.columns.count;
    job.out = out;
    add_batches(job);
    // The kernels for few lines take those as the rows.
    if (job.columns.count < lesser<int64_t>(job.rows.count, Panel::kStrip)) {
      std::swap(job.rows, job.columns);
      std::swap(job.row_stride, job.column_stride);
      for (LoopNest::Loop& loop : job.nest.loops) std::swap(loop.stride.input, loop.stride.second);
    }
    run_panels(job);
  }

  // A batch axis that only goes on with the rows, beside the same columns, makes them longer instead.
  void add_batches(ProductJob& job) const {
    const ArrayView& a = plan_.first_;
    const ArrayView& b = *plan_.second_;
    int loops = 0;
    for (size_t axis = a.shape.size() - 2; axis-- > 0;) {
      const int64_t length = a.shape[axis];
      const Offsets stride{job.depth == 0 ? 0 : a.strides[axis], job.depth == 0 ? 0 : b.strides[axis], 0,
                           job.entries()};
      if (length == 1) continue;
      if (loops == 0 && stride.second == 0 &&
          (job.rows.count == 1 || stride.input == job.rows.count * job.rows.stride)) {
        if (job.rows.count == 1) job.rows.stride = stride.input;
        job.rows.count *= length;
        continue;
      }
      if (loops == LoopNest::kMostLoops)
        throw ArgumentError(join(name_, ": there are more than ", LoopNest::kMostLoops, " axes of batches"));
      job.nest.loops[loops++] = {length, stride};
      job.batches *= length;
    }
    job.nest.depth = greater(loops, 1);
  }

  // The variables of x and then those of y, with no copy that joins them.
  void correlate(const Outputs& out) const {
    const Side x = side_of(plan_.first_);
    const Side y = plan_.second_ ? side_of(*plan_.second_) : Side{};
    ProductJob job;
    job.depth = plan_.first_.shape.back();
    job.row_stride = x.count + y.count;
    job.out = out;
    job.finish = plan_.kind_ == ProductPlan::Kind::cov ? Finish::covariance : Finish::correlation;
    job.ddof = plan_.query_.ddof;
    job.frequencies = weights_of(plan_.frequencies_);
    job.reliabilities = weights_of(plan_.reliabilities_);
    const auto run_part = [&](const Side& rows, int64_t row, const Side& columns, int64_t column) {
      job.rows = rows;
      job.columns = columns;
      job.is_triangle = &rows == &columns;
      job.first_result = (row * job.row_stride) + column;
      job.first_mirrored = (column * job.row_stride) + row;
      if (job.entries() > 0) run_panels(job);
    };
    run_part(x, 0, x, 0);
    run_part(x, 0, y, x.count);
    run_part(y, x.count, y, x.count);
  }

  void run_panels(const ProductJob& whole) const {
    constexpr int64_t kSquare = 1 << 14;
    static_assert(kSquare * kSquare == Panel::kMostWords * Panel::kStrip);
    const auto most_beside = [&](int64_t others) {
      const int64_t padded = divide_up<int64_t>(lesser(others, kSquare), Panel::kStrip) * Panel::kStrip;
      return whole.is_centred() ? kSquare : lesser(kSquare * kSquare / padded, Panel::kMostLines) / 128 * 128;
    };
    const int64_t height = most_beside(whole.columns.count);
    const int64_t width = most_beside(whole.rows.count);
    const int threads = cpu::thread_count(context_.threads);
    Panel panel{whole};
    for (int64_t row = 0; row < whole.rows.count; row += height) {
      for (int64_t column = whole.is_triangle ? row : 0; column < whole.columns.count; column += width) {
        panel.rows = part_of(whole.rows, row, height);
        panel.columns = part_of(whole.columns, column, width);
        panel.is_triangle = whole.is_triangle && row == column;
        panel.first_result = whole.first_result + (row * whole.row_stride) + (column * whole.column_stride);
        panel.first_mirrored =
            whole.first_mirrored + (column * whole.row_stride) + (row * whole.column_stride);
        panel.batches = 1;
        const int64_t batches = greater<int64_t>(
            lesser(Panel::kMostWords / panel.words(), Panel::kMostLines / panel.lines_in_batch()), 1);
        for (panel.first_batch = 0; panel.first_batch < whole.batches; panel.first_batch += batches) {
          panel.batches = lesser(whole.batches - panel.first_batch, batches);
          plan_.first_.on_device ? cuda::multiply(panel, context_.stream) : cpu::multiply(panel, threads);
        }
      }
    }
  }

  void throw_faults() const {
    if (faults_.weight.found()) {
      throw ArgumentError(join(name_, ": a weight is negative",
                               plan_.frequencies_ ? ", or one of fweights is not a whole number" : ""));
    }
    if (!faults_.overflow.found()) return;
    const Shape index = index_at(plan_.shape_, faults_.overflow.place());
    throw OverflowError(join(name_, index.empty() ? ": the product" : ": the entry at " + shape_text(index),
                             " does not fit in ", name_of(plan_.type()),
                             "; ask for a float64 result instead"));
  }

  ProductPlan plan_;
  const char* name_;
  const Context& context_;
  int64_t count_;  // of results
  Faults faults_;
};

void ProductPlan::run(void* result, const Context& context) const {
  run_in(context, [&] { ProductRun(*this, context).run(result); });
}

}  // namespace onefold::detail
