#include "io/file_lines.hpp"

#include <algorithm>

#include "api/views.hpp"
#include "base/text.hpp"
#include "cpu/gather.hpp"
#include "cpu/threads.hpp"
#include "cuda/backend.hpp"

namespace onefold::io {

using detail::divide_up, detail::join, detail::shape_text, std::int64_t;

namespace {

// A CPU thread's block and its transpose stay in the second-level cache, unless its runs would be too short.
constexpr int64_t kCpuBlockBytes = 128 << 10;
constexpr int64_t kLeastRun = 1024;
constexpr int64_t kMostCpuBlockBytes = 2 << 20;
constexpr int64_t kGpuBlockBytes = 16 << 20;

// A few threads read while another copies to a GPU; more would only queue for the bus.
constexpr int kMostGpuThreads = 4;

}  // namespace

// One thread's.
class FileLines::Buffers {
 public:
  void* read(int64_t bytes) { return grown(read_, bytes); }
  const void* read() const { return read_.data(); }
  void* transposed(int64_t bytes) { return grown(transposed_, bytes); }

  const void* placed(Device device, const void* data, int64_t bytes) {
    if (!device.is_gpu() || bytes == 0) return data;
    if (std::ssize(staging_) < bytes) staging_ = DeviceArray<std::byte>(bytes);
    detail::copy_to_device(staging_.data(), data, bytes, nullptr);
    return staging_.data();
  }

 private:
  static void* grown(std::vector<std::uint64_t>& buffer, int64_t bytes) {
    buffer.resize(std::max<std::size_t>(buffer.size(), divide_up<int64_t>(bytes, 8)));
    return buffer.data();
  }

  std::vector<std::uint64_t> read_;
  std::vector<std::uint64_t> transposed_;
  DeviceArray<std::byte> staging_;
};

FileLines::FileLines(const std::vector<std::string>& paths, std::optional<DType> raw,
                     std::optional<int64_t> axis, const Resources& resources)
    : raw_(raw), resources_(resources) {
  const int threads = cpu::thread_count(resources.threads);
  const int64_t affordable = resources.memory / (4 * kCpuBlockBytes);
  resources_.threads = static_cast<int>(std::clamp<int64_t>(
      affordable, 1, resources.device.is_gpu() ? std::min(threads, kMostGpuThreads) : threads));
  for (const std::string& path : paths) add_file(ArrayFile(path, raw), axis);
  if (resources.device.is_gpu()) cuda::with_device(resources.device, [] {});
}

void FileLines::add_file(const ArrayFile& file, std::optional<int64_t> axis) {
  const ArrayLayout& layout = file.layout();
  Part part{file.path(), file.count(), 1, length_};
  Shape others;
  if (axis) {
    const char* name = file.path().c_str();
    detail::count_of(name, layout.shape);
    const auto at =
        layout.shape.begin() + static_cast<int64_t>(detail::checked_axis(name, *axis, layout.shape.size()));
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
    throw FileError(join(parts_[0].path, " holds ", name_of(type_), " and ", file.path(), " holds ",
                         name_of(layout.type), "; files that count as one data set need one type"));
  } else if (others != shape_) {
    throw FileError(join("apart from axis ", *axis, ", ", parts_[0].path, " has shape ", shape_text(shape_),
                         " and ", file.path(), " has ", shape_text(others), "; they cannot be joined"));
  } else if (reversed != fortran_order_) {
    throw FileError(
        join(parts_[0].path, " and ", file.path(), " cannot be joined: only one is in Fortran order"));
  }
  if (const int64_t extra = file.trailing_bytes(); extra > 0) {
    notes_.push_back(join("note: ", file.path(), ": the ", extra, " bytes after the array are ignored"));
  }
  if (count_ > 0) length_ += part.length;
  parts_.push_back(std::move(part));
}

int64_t FileLines::line_at(const Shape& index) const {
  int64_t line = 0;
  for (std::size_t k = 0; k < shape_.size(); ++k) {
    const std::size_t axis = fortran_order_ ? shape_.size() - 1 - k : k;
    line = (line * shape_[axis]) + index[axis];
  }
  return line;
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
                            const std::function<void(int, const Block&, Buffers&)>& use) const {
  const ArrayFile file(part.path, raw_);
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
  std::vector<Buffers> buffers(workers());
  cpu::parallel_for(std::ssize(strips) * bands, workers(), [&](int worker, int64_t task) {
    Block block = strips[task / bands];
    block.first_row = task % bands * rows;
    block.rows = std::min(rows, part.length - block.first_row);
    const int64_t count = block.outers * block.rows * block.columns;
    auto* to = static_cast<char*>(buffers[worker].read(count * size));
    const int64_t start = (((block.first_line / part.inner * part.length) + block.first_row) * part.inner) +
                          (block.first_line % part.inner);
    const int64_t stretch = block.columns == part.inner ? count : block.columns;
    for (int64_t k = 0; k * stretch < count; ++k)
      file.read(start + (k * part.inner), stretch, to + (k * stretch * size));
    const auto work = [&] { use(worker, block, buffers[worker]); };
    resources_.device.is_gpu() ? cuda::with_device(resources_.device, work) : work();
  });
}

void FileLines::scan_blocks(const std::function<void(const ArrayView&, int64_t)>& use) const {
  if (count_ == 0) return;
  read_blocks(parts_[0], 0, count_, most_elements(),
              [&](int /*worker*/, const Block& block, Buffers& buffers) {
                const int64_t count = block.outers * block.rows * block.columns;
                const void* data = buffers.placed(resources_.device, buffers.read(), count * size_of(type_));
                use(detail::reshape({data, count, type_, resources_.device.is_gpu()},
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
    read_blocks(part, first, end, capacity, [&](int worker, const Block& block, Buffers& buffers) {
      for (int64_t outer = 0; outer < block.outers; ++outer) {
        const void* runs =
            static_cast<const char*>(buffers.read()) + (outer * block.rows * block.columns * size);
        const int64_t pitch = block.columns > 1 ? cpu::pitch_for(block.rows, size) : block.rows;
        if (block.columns > 1) {
          void* to = buffers.transposed(block.columns * pitch * size);
          cpu::Transposition{size, block.rows, block.columns, block.columns, 1, pitch}.copy(runs, to);
          runs = to;
        }
        runs = buffers.placed(resources_.device, runs, block.columns * pitch * size);
        for (int64_t column = 0; column < block.columns; ++column) {
          use(worker, block.first_line + (outer * block.columns) + column,
              {static_cast<const char*>(runs) + (column * pitch * size), block.rows, type_, on_gpu},
              part.position + block.first_row);
        }
      }
    });
  }
}

}  // namespace onefold::io
