#include "files/npy_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {
namespace {

using detail::join;

constexpr std::size_t kMostAxes = 64;  // NumPy's own limit

// In DType's order. The format has no bfloat16.
constexpr std::array<std::string_view, kDTypeCount> kTypeCodes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                                  "u4", "u8", "f2", "",   "f4", "f8"};

// NumPy's letters for C's types, and its names. Sizes are those of 64-bit Linux, as NumPy would take them
// here.
constexpr std::pair<std::string_view, std::string_view> kOtherSpellings[] = {
    {"b1", " ? bool bool_ "},
    {"i1", " b int8 byte "},
    {"i2", " h int16 short "},
    {"i4", " i int32 intc "},
    {"i8", " l q n p int64 int int_ intp long longlong "},
    {"u1", " B uint8 ubyte "},
    {"u2", " H uint16 ushort "},
    {"u4", " I uint32 uintc "},
    {"u8", " L Q N P uint64 uint uintp ulong ulonglong "},
    {"f2", " e float16 half "},
    {"f4", " f float32 single "},
    {"f8", " d float64 double float "}};

std::string_view code_of(std::string_view spelling) {
  for (const auto& [code, others] : kOtherSpellings) {
    if (spelling.find(' ') == std::string_view::npos &&
        others.find(join(' ', spelling, ' ')) != std::string_view::npos)
      return code;
  }
  return spelling;
}

std::string_view kind_of(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'F':
    case 'D':
    case 'c': return "complex numbers";
    case 'g':
    case 'f': return "long doubles";
    case 'U':
    case 'S': return "text";
    case 'O': return "Python objects";
    case 'M':
    case 'm': return "dates or durations; save them as int64";
    case 'V': return code == "V2" ? "opaque bytes, as NumPy saves bfloat16" : "opaque bytes";
    default: return "an unknown type";
  }
}

void set_type(std::string_view descr, ArrayLayout& layout) {
  constexpr char kForeignOrder = std::endian::native == std::endian::little ? '>' : '<';
  const std::string_view code = code_of(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
  const auto* known = std::ranges::find(kTypeCodes, code);
  if (code.empty() || known == kTypeCodes.end()) {
    throw FileError(join("its elements ('", descr.substr(0, 32), "') are not numbers that onefold reads but ",
                         kind_of(code)),
                    code == "V2" ? FileError::Kind::opaque_type : FileError::Kind::other);
  }
  layout.type = static_cast<DType>(known - kTypeCodes.begin());
  layout.swap_bytes = descr.front() == kForeignOrder && size_of(layout.type) > 1;
}

class DictParser {
 public:
  explicit DictParser(std::string_view text) : text_(text) {}

  ArrayLayout parse() {
    ArrayLayout layout;
    std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      if (missing.erase(key) == 0) fail("'descr', 'fortran_order' or 'shape', once each");
      expect(":");
      if (key == "descr") {
        if (accept("["))
          throw FileError("it holds records, not a plain numeric array; save one field at a time");
        set_type(quoted(), layout);
      } else if (key == "shape") {
        layout.shape = shape();
      } else {
        layout.fortran_order = accept("True");
        if (!layout.fortran_order && !accept("False")) fail("True or False");
      }
      if (!accept(",") && !sees("}")) fail("',' or '}'");
    }
    if (!missing.empty()) throw FileError(join("its header has no '", *missing.begin(), "'"));
    return layout;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw FileError(join("its header is damaged: expected ", expected, " at character ", at_ + 1));
  }

  bool sees(std::string_view token) {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return text_.substr(at_).starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool seen = sees(token);
    if (seen) at_ += token.size();
    return seen;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(join("'", token, "'"));
  }

  std::string_view quoted() {
    accept("u");  // Python 2's prefix
    if (!accept("'") && !accept("\"")) fail("a quoted word");
    const std::size_t end = text_.find(text_[at_ - 1], at_);
    if (end == std::string_view::npos) fail("a closing quote");
    const std::string_view word = text_.substr(at_, end - at_);
    at_ = end + 1;
    return word;
  }

  std::vector<std::int64_t> shape() {
    std::vector<std::int64_t> lengths;
    expect("(");
    while (!accept(")")) {
      if (lengths.size() == kMostAxes) throw FileError(join("its shape has more than ", kMostAxes, " axes"));
      std::int64_t length = -1;
      const char* end = std::from_chars(text_.data() + at_, text_.data() + text_.size(), length).ptr;
      if (length < 0) fail("a length from 0 to 2^63 - 1");
      at_ = end - text_.data();
      lengths.push_back(length);
      accept("L");  // Python 2's suffix
      if (!accept(",") && !sees(")")) fail("',' or ')'");
    }
    return lengths;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

ArrayLayout parse_npy_dict(std::string_view text) { return DictParser(text).parse(); }

namespace {

std::string descr_of(DType type) {
  if (type == DType::bfloat16)
    throw ArgumentError("a .npy file cannot hold bfloat16; ask for float32 results");
  const char order = size_of(type) == 1 ? '|' : (std::endian::native == std::endian::little ? '<' : '>');
  return join('\'', order, kTypeCodes.at(static_cast<std::size_t>(type)), '\'');
}

std::string header_with(std::string_view descr, const std::vector<std::int64_t>& shape) {
  std::string dict =
      join("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", detail::shape_text(shape), ", }");
  // The elements start at a multiple of 64 bytes.
  dict.append(63 - ((10 + dict.size()) % 64), ' ').push_back('\n');
  return join(kNpyMagic, '\1', '\0', static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8),
              dict);
}

}  // namespace

std::string npy_header(DType type, const std::vector<std::int64_t>& shape) {
  return header_with(descr_of(type), shape);
}

std::string npy_header(const std::vector<std::pair<std::string_view, DType>>& fields,
                       const std::vector<std::int64_t>& shape) {
  std::string list;
  for (const auto& [name, type] : fields)
    list += join(list.empty() ? "[('" : ", ('", name, "', ", descr_of(type), ")");
  return header_with(list + "]", shape);
}

}  // namespace onefold::io
