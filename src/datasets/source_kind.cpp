// Tells text from .npy files and from what is refused.
#include <algorithm>

#include "base/text.hpp"
#include "datasets/source.hpp"
#include "files/npy_header.hpp"
#include "text/number.hpp"

namespace onefold::io {
namespace {

using detail::join;
using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view what;
  std::string_view remedy;
};

constexpr std::string_view kExport = "export it as CSV or .npy";

constexpr Signature kSignatures[] = {
    {"7z\xbc\xaf", "a 7-Zip archive", "unpack it first"},
    {"\xd0\xcf\x11\xe0", "an Excel spreadsheet", "save it as CSV"},
    {"PAR1", "a Parquet file",
     "export it as CSV, or in Python call "
     "onefold.describe_table(pyarrow.parquet.ParquetFile(path, pre_buffer=False).iter_batches(), by=None)"},
    {"ARROW1", "an Arrow or Feather file", kExport},
    {"\x89HDF", "an HDF5 file", kExport},
    {"SQLite format 3", "an SQLite database", kExport},
    {"MATLAB 5.0 MAT-file", "a MATLAB file", kExport},
    {"%PDF-", "a PDF document", "only text tables and .npy files are read"},
    {"<?xml", "an XML document", kExport},
    {"<!DOCTYPE", "a web page", kExport},
    {"<html", "a web page", kExport},
    {"{\"", "JSON", kExport},
    {"{\n", "JSON", kExport},
    {"[\n", "JSON", kExport},
    {"[{", "JSON", kExport},
    {"[[", "JSON", kExport},
    {"1FOLDS", "a saved state", "onefold merge reads those"},
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_control(char letter) {
  return static_cast<unsigned char>(letter) < ' ' && !contains("\t\n\r\f\x1a\x1b\x1f\x01", {&letter, 1});
}

bool is_binary(std::string_view start) {
  return contains(start, "\0"sv) || 16 * std::ranges::count_if(start, is_control) > std::ssize(start) + 64;
}

Compression compression_of(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return Compression::gzip;
  // zstd, xz, lz4 and bzip2.
  const bool other = start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\xfd\x37zXZ") ||
                     start.starts_with("\x04\x22\x4d\x18") ||
                     (start.starts_with("BZh") &&
                      (contains(start.substr(0, 10), "1AY&SY") || contains(start.substr(0, 10), "\x17rE8P")));
  return other ? Compression::other : Compression::none;
}

// A byte-order mark outranks the option, which may be meant for another file. UTF-8 needs no decoding.
std::string encoding_of(std::string_view start, const std::string& given) {
  if (start.starts_with("\xff\xfe\0\0"sv) || start.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return "UTF-16";
  return start.starts_with("\xef\xbb\xbf") ? "" : given;
}

void refuse_other_formats(const Source& source, const std::string& start) {
  for (const Signature& known : kSignatures) {
    // A table may well have a column called PAR1.
    const bool is_word = known.start == "PAR1" || known.start == "ARROW1";
    if (start.starts_with(known.start) &&
        (!is_word || is_binary(start) || is_control(start[known.start.size()])))
      source.fail(join("it is ", known.what, "; ", known.remedy));
  }
  const std::string name = text::lower_case(source.name());
  if (start.starts_with("PK\3\4")) {
    if (contains(start, "[Content_Types]") || contains(start, "xl/") || contains(start, "opendocument") ||
        name.ends_with(".xlsx") || name.ends_with(".ods")) {
      source.fail("it is a spreadsheet; save it as CSV");
    }
    source.fail("it is a zip archive, such as .npz or a spreadsheet; unzip it, or save the sheet as CSV");
  }
  if (name.ends_with(".npy")) source.fail("it is not a .npy file; for raw binary, give --raw TYPE");
}

[[noreturn]] void refuse_binary(const Source& source, std::string_view start) {
  const auto is_wide = [&](std::size_t zero) {
    for (std::size_t k = 0; k < std::min<std::size_t>(start.size(), 16); ++k) {
      if (k % 2 == zero ? start[k] != 0 : start[k] == 0 || is_control(start[k])) return false;
    }
    return true;
  };
  if (is_wide(0) || is_wide(1))
    source.fail(join("it seems to be UTF-16 without a byte-order mark; give --encoding utf-16",
                     is_wide(0) ? "be" : "le"));
  const std::size_t zero = start.find('\0');
  source.fail(
      join("it is neither text nor a .npy file; for raw binary, give --raw TYPE",
           zero == std::string_view::npos ? "" : join(" (byte ", zero, " is NUL, which no text has)")));
}

}  // namespace

bool recognize_table(Source& source, const std::string& encoding) {
  const auto read_start = [&] {
    std::string start = source.open().read_text(0, 4096);
    if (start.empty()) source.fail("the file is empty");
    return start;
  };
  source.decompress(compression_of(read_start()));
  std::string start = read_start();
  if (kNpyMagic.starts_with(start.substr(0, kNpyMagic.size()))) return false;
  refuse_other_formats(source, start);
  source.decode(encoding_of(start, encoding));
  start = read_start();
  if (is_binary(start)) refuse_binary(source, start);
  return true;
}

}  // namespace onefold::io
