#include "datasets/file_lines.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/gather.hpp"
#include "cpu/reduce/whole.hpp"
#include "cuda/backend.hpp"
#include "datasets/fortran_order.hpp"
#include "dispatch/views.hpp"

namespace onefold::io {

using detail::divide_up, detail::join, detail::shape_text, std::int64_t;

namespace {

// A CPU thread's block and its transpose stay in the second-level cache, unless its runs would be too short.
// Half this size took a fifth longer down 8 columns.
constexpr int64_t kCpuBlockBytes = 256 << 10;
constexpr int64_t kLeastRun = 1024;
constexpr int64_t kMostCpuBlockBytes = 2 << 20;
constexpr int64_t kGpuBlockBytes = 4 << 20;

// A few threads read while another copies to a GPU; more would only queue for the bus.
constexpr int kMostGpuThreads = 8;

}  // namespace

FileLines::FileLines(const Sources& sources, std::optional<DType> raw, std::optional<int64_t> axis,
                     const Resources& resources)
    : raw_(raw), resources_(resources) {
  for (const Source& source : sources) add_file(source, axis);
  resources_ = resources.settled(2 * kCpuBlockBytes);
  if (resources.device.is_gpu()) resources_.threads = std::min(resources_.threads, kMostGpuThreads);
  buffers_.resize(workers());
}

void FileLines::add_file(const Source& source, std::optional<int64_t> axis) {
  const ArrayFile file(source.file(), raw_);
  const ArrayLayout& layout = file.layout();
  Part part{source, file.count(), 1, length_, layout.fortran_order ? layout.shape : Shape{}};
  Shape others;
  if (axis) {
    const char* name = file.path().c_str();
    detail::count_of(name, layout.shape);
    axis_ = detail::checked_axis(name, *axis, layout.shape.size());
    const auto at = layout.shape.begin() + *axis_;
    part.length = *at;
    part.inner = detail::count_of(
        name, layout.fortran_order ? Shape(layout.shape.begin(), at) : Shape(at + 1, layout.shape.end()));
    others.assign(layout.shape.begin(), at);
    others.insert(others.end(), at + 1, layout.shape.end());
  }
  const bool reversed =
      layout.fortran_order && std::ranges::count_if(others, [](int64_t n) { return n > 1; }) > 1;
  if (parts_.empty()) {
    type_ = layout.type;
    shape_ = others;
    fortran_order_ = reversed;
    count_ = detail::count_of(file.path().c_str(), others);
  } else if (layout.type != type_) {
    throw FileError(join(parts_[0].source.name(), " holds ", name_of(type_), " and ", file.path(), " holds ",
                         name_of(layout.type), "; files that count as one data set need one type"));
  } else if (others != shape_) {
    throw FileError(join("apart from axis ", *axis, ", ", parts_[0].source.name(), " has shape ",
                         shape_text(shape_), " and ", file.path(), " has ", shape_text(others),
                         "; they cannot be joined"));
  } else if (reversed != fortran_order_) {
    throw FileError(join(parts_[0].source.name(), " and ", file.path(),
                         " cannot be joined: only one is in Fortran order"));
  }
  if (const int64_t extra = file.trailing_bytes(); extra > 0) {
    notes_.push_back(join(file.path(), ": the ", extra, " bytes after the array are ignored"));
  }
  if (count_ > 0) length_ += part.length;
  parts_.push_back(std::move(part));
}

int64_t FileLines::line_at(int64_t place) const {
  if (!fortran_order_) return place;
  int64_t line = 0;
  for (std::size_t axis = shape_.size(); axis-- > 0; place /= shape_[axis])
    line = (line * shape_[axis]) + (place % shape_[axis]);
  return line;
}

std::vector<std::string> FileLines::names() const {
  std::vector<std::string> names;
  names.reserve(parts_.size());
  for (const Part& part : parts_) names.push_back(part.source.name());
  return names;
}

// Half of the memory is for each thread's two buffers, and half for the states of the lines.
int64_t FileLines::most_elements() const {
  const int64_t most = resources_.device.is_gpu() ? kGpuBlockBytes : kMostCpuBlockBytes;
  return std::max<int64_t>(std::min(resources_.memory / (4 * workers()), most) / size_of(type_), 1);
}

bool FileLines::fits_whole_lines() const {
  return parts_.size() == 1 &&
         length_ <= most_elements() / std::clamp<int64_t>(parts_[0].inner, 1, kTileLines);
}

void FileLines::read_blocks(const Part& part, int64_t first, int64_t end, int64_t capacity,
                            const std::function<void(int, const Block&, const void*)>& use) const {
  const int size = size_of(type_);
  const int64_t length = std::max<int64_t>(part.length, 1);
  // Cut the lines into strips, which are blocks with all their rows.
  const int64_t most_lines = std::max(capacity / length, std::min({part.inner, kTileLines, capacity}));
  std::vector<Block> strips;
  for (int64_t line = first; line < end; line += strips.back().outers * strips.back().columns) {
    const int64_t lines = std::min(most_lines, end - line);
    const int64_t columns = std::min(lines, part.inner - (line % part.inner));
    strips.push_back({line, columns == part.inner ? lines / columns : 1, columns, 0, part.length});
  }
  const int64_t rows = std::max<int64_t>(capacity / std::min(most_lines, end - first), 1);
  const int64_t bands = divide_up(length, rows);
  const detail::Stretch tasks = ranks().share(std::ssize(strips) * bands, &part - parts_.data());
  if (tasks.size() == 0) return;
  const ArrayFile file(part.source.file(), raw_);
  cpu::parallel_for(tasks.size(), workers(), [&](int worker, int64_t own_task) {
    const int64_t task = tasks.first + own_task;
    Block block = strips[task / bands];
    block.first_row = task % bands * rows;
    block.rows = std::min(rows, part.length - block.first_row);
    const int64_t count = block.outers * block.rows * block.columns;
    char* to = nullptr;
    resources_.run(
        [&] { to = static_cast<char*>(buffers_[worker].read.room(resources_.device, count * size)); });
    const int64_t start = (((block.first_line / part.inner * part.length) + block.first_row) * part.inner) +
                          (block.first_line % part.inner);
    const int64_t stretch = block.columns == part.inner ? count : block.columns;
    for (int64_t k = 0; k * stretch < count; ++k)
      file.read(start + (k * part.inner), stretch, to + (k * stretch * size));
    resources_.run([&] { use(worker, block, to); });
  });
}

void FileLines::scan_blocks(const std::function<void(const ArrayView&, int64_t)>& use) const {
  if (count_ == 0) return;
  read_blocks(parts_[0], 0, count_, most_elements(), [&](int worker, const Block& block, const void* data) {
    const int64_t count = block.outers * block.rows * block.columns;
    use(detail::reshape(buffers_[worker].read.placed(resources_.device, {data, count, type_}),
                        {block.outers, block.rows, block.columns}),
        block.first_line);
  });
}

void FileLines::scan_runs(int64_t first, int64_t end, const UseRun& use) const {
  const int size = size_of(type_);
  const bool on_gpu = resources_.device.is_gpu();
  for (const Part& part : parts_) {
    if (part.length == 0) continue;
    const int64_t enough = std::max(kCpuBlockBytes / size, kLeastRun * std::min(part.inner, end - first));
    const int64_t capacity = on_gpu ? most_elements() : std::min(enough, most_elements());
    read_blocks(part, first, end, capacity, [&](int worker, const Block& block, const void* data) {
      Buffers& buffers = buffers_[worker];
      for (int64_t outer = 0; outer < block.outers; ++outer) {
        const void* runs = static_cast<const char*>(data) + (outer * block.rows * block.columns * size);
        const int64_t pitch = block.columns > 1 ? cpu::pitch_for(block.rows, size) : block.rows;
        if (block.columns > 1) {
          void* to = buffers.transposed.room(resources_.device, block.columns * pitch * size);
          cpu::Transposition{size, block.rows, block.columns, block.columns, 1, pitch}.copy(runs, to);
          runs = to;
        }
        runs = buffers.read.placed(resources_.device, {runs, block.columns * pitch, type_}).data;
        for (int64_t column = 0; column < block.columns; ++column) {
          use(worker, block.first_line + (outer * block.columns) + column,
              {static_cast<const char*>(runs) + (column * pitch * size), block.rows, type_, on_gpu},
              part.position + block.first_row);
        }
      }
    });
  }
}

detail::Totals FileLines::whole_totals() const {
  using detail::Extremes, detail::Totals;
  const bool on_gpu = resources_.device.is_gpu();
  const int64_t capacity =
      on_gpu ? most_elements() : std::min(kCpuBlockBytes / size_of(type_), most_elements());
  std::vector<Totals> totals(workers(), Totals::none());
  for (const Part& part : parts_) {
    if (part.length == 0) continue;
    const FortranOrder order(part.fortran_shape);
    std::vector<Totals> in_c_order(order.differs_from_c() ? workers() : 0, Totals::none());
    read_blocks(part, 0, 1, capacity, [&](int worker, const Block& block, const void* data) {
      const detail::Elements run{data, block.rows, type_};
      Totals found =
          on_gpu ? cuda::totals_of("stats", buffers_[worker].read.placed(resources_.device, run), nullptr)
                 : cpu::reduce(run, detail::Pass::everything, 1);
      if (order.differs_from_c()) {
        order.offer(run, block.first_row, found.extremes, in_c_order[worker].extremes);
        found.extremes = Extremes::none();
      }
      totals[worker].merge(found, part.position + block.first_row);
    });
    for (const Totals& extremes : in_c_order) totals[0].merge(extremes, part.position);
  }
  for (int worker = 1; worker < workers(); ++worker) totals[0].merge(totals[worker]);
  return totals[0];
}

}  // namespace onefold::io
