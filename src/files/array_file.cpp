#include "files/array_file.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {
namespace {

using detail::join;

// The header of 64 axes is under 2 KiB. Only records, which are refused anyway, make longer ones.
constexpr std::int64_t kMostHeaderBytes = 1 << 20;

template <class Word>
void swap_words(void* data, std::int64_t count) {
  for (Word& word : std::span(static_cast<Word*>(data), count)) {
    word = static_cast<Word>(__builtin_bswap64(word) >> (64 - (8 * sizeof(Word))));
  }
}

}  // namespace

ArrayFile::ArrayFile(File file, std::optional<DType> raw_type) : file_(std::move(file)) {
  const std::int64_t size = file_.size();
  if (size == 0) file_.fail("the file is empty");
  const std::string start = file_.read_text(0, std::min<std::size_t>(size, kNpyMagic.size()));
  if (raw_type) {
    if (start == kNpyMagic)
      file_.fail("it is a .npy file, whose header would be read as numbers", FileError::Kind::not_raw);
    if (size % size_of(*raw_type) != 0) {
      file_.fail(join("its ", size, " bytes are not a whole number of ", name_of(*raw_type), " values"));
    }
    layout_ = {*raw_type, {size / size_of(*raw_type)}};
  } else {
    if (!kNpyMagic.starts_with(start)) file_.fail("it is not a .npy file", FileError::Kind::not_npy);
    read_npy_header();
  }
  count_elements();
  refuse_further_data();
}

void ArrayFile::read_npy_header() {
  const auto take = [&](std::int64_t length) {
    if (length > file_.size() - data_offset_) file_.fail("it is truncated: it ends inside its header");
    data_offset_ += length;
    return file_.read_text(data_offset_ - length, length);
  };
  const int version = static_cast<unsigned char>(take(8)[6]);
  if (version < 1 || version > 3)
    file_.fail(join("it has .npy version ", version, "; versions 1 to 3 are known"));
  const std::string length_bytes = take(version == 1 ? 2 : 4) + std::string(2, '\0');
  const std::int64_t length =
      detail::ByteReader{std::as_bytes(std::span(length_bytes))}.take<std::uint32_t>();
  if (length > kMostHeaderBytes) {
    file_.fail(join("its header claims ", length, " bytes; the limit is ", kMostHeaderBytes));
  }
  const std::string dict = take(length);
  try {
    layout_ = parse_npy_dict(dict);
  } catch (const FileError& error) {
    file_.fail(error.what(), error.kind());
  }
}

void ArrayFile::count_elements() {
  const std::int64_t held = (file_.size() - data_offset_) / size_of(layout_.type);
  if (std::ranges::count(layout_.shape, 0) > 0) return;
  count_ = 1;
  bool overflows = false;
  for (const std::int64_t length : layout_.shape)
    overflows |= __builtin_mul_overflow(count_, length, &count_);
  if (overflows || count_ > held) {
    file_.fail(join("it is truncated: its header claims shape ", detail::shape_text(layout_.shape), " of ",
                    name_of(layout_.type), ", and it holds only ", held, " values"));
  }
}

// NumPy ignores what follows the array. But a writer that appends rows or arrays, and leaves the header as it
// was, would then lose them.
void ArrayFile::refuse_further_data() const {
  constexpr std::int64_t kSector = 512;
  constexpr std::int64_t kPage = 4096;
  const std::int64_t extra = trailing_bytes();
  if (extra == 0) return;
  const std::string start = file_.read_text(file_.size() - extra, std::min(extra, kPage));
  if (start.starts_with(kNpyMagic))
    file_.fail("it holds several arrays, one after another; save each in a file of its own");
  const std::int64_t row_bytes =
      count_ == 0 || layout_.shape.empty()
          ? size_of(layout_.type)
          : bytes() / (layout_.fortran_order ? layout_.shape.back() : layout_.shape.front());
  const bool is_padding = file_.size() % kSector == 0 && start.find_first_not_of('\0') == std::string::npos;
  if (extra < kPage && (extra < row_bytes || is_padding)) return;
  file_.fail(
      join("its header claims shape ", detail::shape_text(layout_.shape), " of ", name_of(layout_.type),
           ", and ", extra,
           " more bytes follow; correct the shape, or if they are not data, cut them off with truncate -s -",
           extra));
}

void ArrayFile::read(std::int64_t first, std::int64_t count, void* to) const {
  const int size = size_of(layout_.type);
  file_.read(data_offset_ + (first * size),
             {static_cast<std::byte*>(to), static_cast<std::size_t>(count * size)});
  if (!layout_.swap_bytes) return;
  if (size == 2) swap_words<std::uint16_t>(to, count);
  if (size == 4) swap_words<std::uint32_t>(to, count);
  if (size == 8) swap_words<std::uint64_t>(to, count);
}

}  // namespace onefold::io
