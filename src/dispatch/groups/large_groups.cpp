#include "dispatch/groups/large_groups.hpp"

#include <algorithm>
#include <cstring>

#include "base/host_memory.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/lines.hpp"
#include "cuda/arrays.hpp"
#include "groups/backend.hpp"
#include "onefold/device_array.hpp"

namespace onefold::detail {
namespace {

using Rows = std::vector<int64_t>;

// What repays a launch or a copy on a GPU, and a call on each of the CPU's threads.
constexpr int64_t kLeastGpuElements = 1 << 19;
constexpr int64_t kLeastThreadElements = 1 << 14;
constexpr int64_t kLeastColumns = 256;

// A group may be copied if it is no larger than this, or than an eighth of the input.
constexpr int64_t kMostCopiedBytes = 192 << 20;

bool is_evenly_spaced(const Rows& rows) {
  const auto differs = [&](int64_t row, int64_t next) { return next - row != rows[1] - rows[0]; };
  return std::ranges::adjacent_find(rows, differs) == rows.end();
}

class LargeGroups {
 public:
  LargeGroups(const KeyedRequest& request, const Context& context)
      : request_(request),
        context_(context),
        axis_(request.axis.value_or(0)),
        on_device_(request.input.on_device),
        threads_(cpu::thread_count(context.threads)),
        rows_(request.axis ? request.input.shape[axis_] : 0) {
    for (size_t axis = axis_ + 1; axis < request.input.shape.size(); ++axis)
      columns_ *= request.input.shape[axis];
  }

  bool plan() {
    const int64_t calls =
        rows_ * columns_ / (on_device_ ? kLeastGpuElements : threads_ * kLeastThreadElements);
    // With no axis before the groups', each one's results lie together.
    const auto before = std::span(request_.input.shape).first(axis_);
    if (calls == 0 || calls < request_.groups || columns_ < kLeastColumns || request_.keys.strides[0] != 1 ||
        std::ranges::any_of(
            before, [](int64_t length) { return length != 1; }) ||
        (on_device_ && cuda::defers_faults(context_)) || !find_members())
      return false;
    const int64_t most_copied =
        std::max(rows_ / 8, kMostCopiedBytes / (columns_ * size_of(request_.input.type)));
    int64_t runs = 0;
    for (const Rows& rows : members_) {
      if (is_evenly_spaced(rows)) continue;
      if (std::ssize(rows) > most_copied || !can_copy(&request_.input) || !can_copy(request_.weights) ||
          !can_copy(request_.mask))
        return false;
      runs += std::ssize(copies_of(request_.input, rows));
    }
    return !on_device_ || runs <= calls;
  }

  void reduce(Outputs outputs) const {
    std::vector<bool> is_reduced(request_.input.shape.size());
    is_reduced[axis_] = true;
    for (const Rows& rows : members_) {
      std::vector<std::shared_ptr<void>> memory;
      // An empty group is a row that is all masked.
      const auto part_of = [&](const ArrayView* array) {
        return array != nullptr ? std::optional(select(*array, rows.empty() ? Rows{0} : rows, memory))
                                : std::nullopt;
      };
      const ArrayView input = part_of(&request_.input).value();
      const auto weights = part_of(request_.weights);
      auto mask = part_of(request_.mask);
      if (rows.empty()) {
        memory.push_back(gather(1, {{"", 0, 1}}));
        mask = {memory.back().get(), DType::uint8, input.shape, Shape(input.shape.size()), on_device_};
      }
      const Lines lines = plan_lines({request_.operation, input, is_reduced, false,
                                      weights ? &*weights : nullptr, mask ? &*mask : nullptr});
      on_device_ ? cuda::reduce_lines(lines, outputs, context_.stream)
                 : cpu::reduce_lines(lines, outputs, threads_);
      for (int k = 0; k < kStatisticCount; ++k) {
        if (const auto statistic = static_cast<Statistic>(k); outputs.query.wants(statistic))
          outputs.targets.of[k] =
              static_cast<char*>(outputs.targets.of[k]) + (columns_ * outputs.size(statistic));
      }
    }
  }

 private:
  // False after a bad key, which the other ways report.
  bool find_members() {
    const ArrayView& keys = request_.keys;
    std::vector<char> copy(on_device_ ? keys.shape[0] * size_of(keys.type) : 0);
    if (on_device_) copy_to_host(copy.data(), keys.data, copy.size(), context_.stream);
    const auto key = [&](int64_t k) {
      return integer_of(keys.type, load_bits(keys.type, on_device_ ? copy.data() : keys.data, k));
    };
    members_.resize(request_.groups);
    for (int64_t row = 0; request_.are_labels && row < rows_; ++row) {
      if (is_no_group(keys.type, key(row))) continue;
      if (key(row) < 0 || key(row) >= request_.groups) return false;
      members_[key(row)].push_back(row);
    }
    for (int64_t group = 0; !request_.are_labels && group < request_.groups; ++group) {
      if (key(group) < 0 || key(group) > key(group + 1) || key(group + 1) > rows_) return false;
      for (int64_t row = key(group); row < key(group + 1); ++row) members_[group].push_back(row);
    }
    return request_.groups > 0;
  }

  // From a row's first element to the end of its last.
  int64_t span_of(const ArrayView& array) const {
    int64_t span = 1;
    for (size_t axis = axis_ + 1; axis < array.shape.size(); ++axis)
      span += (array.shape[axis] - 1) * array.strides[axis];
    return span;
  }

  // Rows that follow each other in memory are copied as bytes, and keep their strides.
  bool can_copy(const ArrayView* array) const {
    if (array == nullptr || array->strides[axis_] == 0) return true;
    return std::ranges::min(array->strides) >= 0 && array->strides[axis_] >= span_of(*array) &&
           array->strides[axis_] <= 2 * span_of(*array);
  }

  // One for each run of neighbouring rows.
  std::vector<ByteCopy> copies_of(const ArrayView& array, const Rows& rows) const {
    const int64_t pitch = array.strides[axis_] * size_of(array.type);
    std::vector<ByteCopy> copies;
    for (int64_t k = 0; k < std::ssize(rows); ++k) {
      if (k > 0 && rows[k] == rows[k - 1] + 1) {
        copies.back().bytes += pitch;
      } else {
        copies.push_back({static_cast<const char*>(array.data) + (rows[k] * pitch), k * pitch,
                          span_of(array) * size_of(array.type)});
      }
    }
    return copies;
  }

  std::shared_ptr<void> gather(int64_t bytes, const std::vector<ByteCopy>& copies) const {
    if (on_device_) return cuda::gather_bytes(bytes, copies, context_.stream);
    std::shared_ptr<void> memory = allocate_on_host(static_cast<double>(bytes), "a copy of a group");
    cpu::parallel_for(std::ssize(copies), threads_, [&](int /*worker*/, int64_t k) {
      std::memcpy(static_cast<char*>(memory.get()) + copies[k].to, copies[k].from, copies[k].bytes);
    });
    return memory;
  }

  // A view of those rows, or of a copy of them.
  ArrayView select(ArrayView array, const Rows& rows, std::vector<std::shared_ptr<void>>& memory) const {
    int64_t& stride = array.strides[axis_];
    array.shape[axis_] = std::ssize(rows);
    if (stride == 0 || is_evenly_spaced(rows)) {
      array.data = static_cast<const char*>(array.data) + (rows[0] * stride * size_of(array.type));
      stride *= rows.size() > 1 ? rows[1] - rows[0] : 1;
    } else {
      array.data =
          memory.emplace_back(gather(std::ssize(rows) * stride * size_of(array.type), copies_of(array, rows)))
              .get();
    }
    return array;
  }

  const KeyedRequest& request_;
  const Context& context_;
  size_t axis_;
  bool on_device_;
  int threads_;
  int64_t rows_;
  int64_t columns_ = 1;
  std::vector<Rows> members_;  // of each group
};

}  // namespace

bool reduce_large_groups(const KeyedRequest& request, const Outputs& outputs, const Context& context) {
  LargeGroups groups(request, context);
  if (!groups.plan()) return false;
  note(outputs.paths, Path::large_groups);
  groups.reduce(outputs);
  return true;
}

}  // namespace onefold::detail
