// The pieces that error messages are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

namespace onefold::detail {

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

// The shortest digits that read back as `value`.
std::string number_text(double value);

// "512 bytes", "4.66 GiB".
std::string size_text(double bytes);

// "(3, 4)", "(3,)" or "()".
std::string shape_text(std::span<const std::int64_t> shape);

// The index of `name` among `names`, in any letter case. Throws ArgumentError, listing them.
std::size_t choose_by_name(std::string_view name, std::span<const std::string_view> names,
                           std::string_view kind);

}  // namespace onefold::detail
