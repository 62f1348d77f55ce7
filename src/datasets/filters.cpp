#include "datasets/filters.hpp"

#include <archive.h>
#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <utility>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {
namespace {

using detail::join, std::int64_t;

class Filter : public ByteStream {
 public:
  Filter(SourceReader input, std::string name) : input_(std::move(input)), name_(std::move(name)) {}
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;

  void release() final { input_.release(used()); }

 protected:
  // Lengthens `unused`. False at the input's end.
  bool refill() {
    const int64_t first = used();
    unused = std::span(block_).first(input_.read(first, block_));
    return std::exchange(loaded_, first + std::ssize(unused)) < first + std::ssize(unused);
  }

  int64_t used() const { return loaded_ - std::ssize(unused); }

  [[noreturn]] void fail(std::string_view cause) const { throw FileError(join(name_, ": ", cause)); }

  [[noreturn]] void fail_as_damaged(const char* cause) const {
    fail(join("the compressed data is damaged or cut short", cause != nullptr ? join(" (", cause, ")") : ""));
  }

  std::span<char> unused;

 private:
  SourceReader input_;
  std::string name_;
  std::vector<char> block_ = std::vector<char>(64 << 10);
  int64_t loaded_ = 0;
};

// libarchive reads gzip too, but does not check its CRC, so that a damaged file would give other numbers.
class Gunzip final : public Filter {
 public:
  Gunzip(SourceReader input, const std::string& name) : Filter(std::move(input), name) {
    if (inflateInit2(&state_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gunzip() override { inflateEnd(&state_); }

  int64_t next(std::span<char> bytes) override {
    state_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    state_.avail_out = bytes.size();
    while (state_.avail_out == bytes.size()) {
      if (unused.empty() && !refill() && state_.total_in == 0) break;
      state_.next_in = reinterpret_cast<Bytef*>(unused.data());
      state_.avail_in = unused.size();
      const int status = inflate(&state_, Z_NO_FLUSH);
      unused = unused.last(state_.avail_in);
      if (status != Z_OK && status != Z_STREAM_END) fail_as_damaged(state_.msg);
      if (status == Z_STREAM_END) inflateReset(&state_);  // another member may follow
    }
    return std::ssize(bytes) - state_.avail_out;
  }

 private:
  z_stream state_{};
};

class Unarchive final : public Filter {
 public:
  Unarchive(SourceReader input, const std::string& name) : Filter(std::move(input), name) {
    if (!archive_) throw std::bad_alloc();
    for (const auto support : {archive_read_support_filter_zstd, archive_read_support_filter_xz,
                               archive_read_support_filter_bzip2, archive_read_support_filter_lz4,
                               archive_read_support_format_raw, archive_read_support_format_empty}) {
      support(archive_.get());
    }
    check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
    if (archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE) fail_as_damaged(nullptr);
    archive_entry* entry = nullptr;
    is_empty_ = check(archive_read_next_header(archive_.get(), &entry)) == ARCHIVE_EOF;
  }

  int64_t next(std::span<char> bytes) override {
    return is_empty_ ? 0 : check(archive_read_data(archive_.get(), bytes.data(), bytes.size()));
  }

 private:
  // No exception may pass through the library.
  static la_ssize_t supply(archive* /*caller*/, void* self, const void** bytes) {
    Unarchive& filter = *static_cast<Unarchive*>(self);
    try {
      filter.refill();
    } catch (...) {
      filter.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    *bytes = filter.unused.data();
    return std::ssize(std::exchange(filter.unused, {}));
  }

  int64_t check(int64_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status < 0) fail_as_damaged(archive_error_string(archive_.get()));
    return status;
  }

  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  std::exception_ptr failure_;
  bool is_empty_ = false;
};

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter converter_from(const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  return {reinterpret_cast<std::intptr_t>(opened) == -1 ? nullptr : opened, iconv_close};
}

class Decode final : public Filter {
 public:
  Decode(SourceReader input, const std::string& name, const std::string& encoding)
      : Filter(std::move(input), name), encoding_(encoding), converter_(converter_from(encoding)) {
    if (!converter_) fail(join("this system cannot decode ", encoding));
  }

  int64_t next(std::span<char> bytes) override {
    if (ready_.empty()) convert();
    const std::size_t count = ready_.copy(bytes.data(), bytes.size());
    ready_.remove_prefix(count);
    return static_cast<int64_t>(count);
  }

 private:
  // Into a block of its own, since the caller's room may be too small for one character.
  void convert() {
    char* to = text_.data();
    for (std::size_t room = text_.size(); to == text_.data();) {
      const bool has_more = refill();
      if (unused.empty()) break;
      char* from = unused.data();
      std::size_t left = unused.size();
      const int error = iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX ? errno : 0;
      unused = unused.last(left);
      if (error == EILSEQ || (error == EINVAL && !has_more))
        fail(join("byte ", used(), " is not valid in ", encoding_, "; check --encoding"));
    }
    ready_ = {text_.data(), to};
  }

  std::string encoding_;
  Converter converter_;
  std::vector<char> text_ = std::vector<char>(256 << 10);
  std::string_view ready_;
};

}  // namespace

std::unique_ptr<ByteStream> decompressed(SourceReader input, const std::string& name,
                                         Compression compression) {
  if (compression == Compression::gzip) return std::make_unique<Gunzip>(std::move(input), name);
  return std::make_unique<Unarchive>(std::move(input), name);
}

std::unique_ptr<ByteStream> decoded(SourceReader input, const std::string& name,
                                    const std::string& encoding) {
  return std::make_unique<Decode>(std::move(input), name, encoding);
}

bool is_encoding(const std::string& encoding) { return !encoding.empty() && converter_from(encoding); }

}  // namespace onefold::io
