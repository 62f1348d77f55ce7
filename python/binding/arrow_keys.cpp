#include "arrow_keys.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "onefold/exact/any_element.hpp"

namespace onefold::python {

using namespace detail;

namespace {

constexpr int kMostBytes = 32;  // of a decimal

// Dates, times, timestamps and durations, by the start of the format; the first that fits.
constexpr std::pair<std::string_view, int> kTimeSizes[] = {{"tdD", 4}, {"tts", 4}, {"ttm", 4}, {"td", 8},
                                                           {"tt", 8},  {"ts", 8},  {"tD", 8}};

template <class T>
T stored_at(const char* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

void complement(std::span<char> bytes) {
  for (char& byte : bytes) byte = static_cast<char>(~byte);
}

}  // namespace

KeyColumn::KeyColumn(const arrow::Schema& field)
    : format_((field.dictionary ? *field.dictionary : field).format) {
  if (field.dictionary != nullptr) code_type_ = type_of_format(field.format);
  const auto* time =
      std::ranges::find_if(kTimeSizes, [&](const auto& each) { return format_.starts_with(each.first); });
  if (format_ == "n" || format_ == "b") {
    storage_ = format_ == "n" ? Storage::nulls : Storage::bits;
  } else if (const auto type = type_of_format(format_)) {
    if (!is_signed_integer(*type)) storage_ = is_float(*type) ? Storage::real : Storage::whole;
    size_ = size_of(*type);
  } else if (const auto decimals = DecimalFormat::of(format_)) {
    size_ = decimals->bytes;
  } else if (time != std::end(kTimeSizes)) {
    size_ = time->second;
  } else if (format_.starts_with("w:")) {
    storage_ = Storage::bytes;
    size_ = std::stoi(format_.substr(2));
  } else if (format_.ends_with('u') || format_.ends_with('z') || format_ == "U" || format_ == "Z") {
    storage_ = format_.size() == 2 ? Storage::views : Storage::offsets;
    size_ = format_ == "U" || format_ == "Z" ? 8 : 4;
    format_ = format_.ends_with('u') || format_ == "U" ? "U" : "Z";
  } else {
    throw DTypeError(join("the keys", whose(field), " are of Arrow's format ", format_,
                          "; they can be numbers, text, bytes, dates or times"));
  }
  // An extension's numbers may stand for anything, such as periods of time, and the result would not say
  // what.
  const std::string_view extension = extension_of(field.dictionary ? *field.dictionary : field);
  if (!extension.empty() && storage_ < Storage::bytes)
    throw DTypeError(
        join("the keys", whose(field), " are of the type ", extension, "; convert them to text or dates"));
}

bool KeyColumn::append_number(const char* value, KeyList& key) const {
  char bytes[kMostBytes];
  const std::span part(bytes, size_);
  std::reverse_copy(value, value + size_, bytes);
  if (storage_ == Storage::real) {
    const DType type = size_ == 8 ? DType::float64 : (size_ == 4 ? DType::float32 : DType::float16);
    uint64_t bits = 0;
    std::memcpy(&bits, value, size_);
    if (is_nan_bits(type, bits)) return false;
    if (bits == format_of(type).sign()) bytes[0] = 0;  // -0 is the key 0
    if ((bytes[0] & 0x80) != 0) {
      complement(part);
      bytes[0] ^= '\x80';
    }
  }
  if (storage_ != Storage::whole) bytes[0] ^= '\x80';
  key.add_part({bytes, part.size()});
  return true;
}

std::string KeyColumn::value_of(std::string_view part) const {
  std::string value(part);
  if (storage_ < Storage::whole || storage_ > Storage::real) return value;
  if (storage_ == Storage::real && (value[0] & 0x80) == 0) {
    complement(value);
  } else if (storage_ != Storage::whole) {
    value[0] ^= '\x80';
  }
  std::ranges::reverse(value);
  return value;
}

bool KeyColumn::append_value(const Rows& rows, int64_t row, KeyList& key) const {
  if (storage_ == Storage::nulls || rows.is_null(row)) return false;
  const auto buffer = [&](int64_t number) { return static_cast<const char*>(rows.chunk.buffers[number]); };
  std::string_view part;
  bool is_padded = false;
  switch (storage_) {
    case Storage::bits: part = {rows.bit(1, row) ? "\1" : "\0", 1}; break;
    case Storage::bytes: part = {rows.value(row, size_), static_cast<size_t>(size_)}; break;
    case Storage::offsets: {
      const auto offset = [&](int64_t k) {
        return size_ == 4 ? stored_at<int32_t>(rows.value(k, 4)) : stored_at<int64_t>(rows.value(k, 8));
      };
      part = {buffer(2) + offset(row), buffer(2) + offset(row + 1)};
      is_padded = offset(row) + int64_t{KeyList::kShort} <= offset(rows.count);
      if (part.size() > UINT32_MAX) throw ArgumentError("a key has 4 GiB or more");
      break;
    }
    case Storage::views: {
      // A length, and up to 12 bytes; or else four of them, the number of a buffer and an offset in it.
      const char* view = rows.value(row, 16);
      const auto length = stored_at<uint32_t>(view);
      part = {
          length <= 12 ? view + 4 : buffer(2 + stored_at<int32_t>(view + 8)) + stored_at<int32_t>(view + 12),
          length};
      break;
    }
    default: return append_number(rows.value(row, size_), key);
  }
  key.add_part(part, is_padded);
  return true;
}

bool KeyColumn::append(const Rows& rows, int64_t row, KeyList& key) const {
  if (!code_type_) return append_value(rows, row, key);
  if (rows.is_null(row)) return false;
  const arrow::Chunk& entries = *rows.chunk.dictionary;
  return append_value({entries, 0, entries.length}, rows.code(row, *code_type_), key);
}

}  // namespace onefold::python
