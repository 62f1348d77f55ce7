#include "onefold/int128.hpp"

#include <algorithm>
#include <ostream>

namespace onefold {

std::string Int128::to_string() const {
  auto magnitude = static_cast<detail::uint128>(native());
  if (high_ < 0) magnitude = -magnitude;
  std::string text;
  do {
    text += static_cast<char>('0' + static_cast<int>(magnitude % 10));
    magnitude /= 10;
  } while (magnitude != 0);
  if (high_ < 0) text += '-';
  std::ranges::reverse(text);
  return text;
}

std::ostream& operator<<(std::ostream& out, Int128 value) { return out << value.to_string(); }

}  // namespace onefold
