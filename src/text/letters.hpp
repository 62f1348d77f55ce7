// Users' text, which is taken as UTF-8 and may not be valid.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onefold::text {

// Of the ASCII letters, for the words that the program knows.
std::string lower_case(std::string_view text);

// The bytes that are no UTF-8 become \xNN.
std::string escape_invalid(std::string_view text);

// The same for names that differ only in letter case, or in how their accents are composed.
std::string name_key(std::string_view name);

// The currency sign that `text` starts with, if any.
std::string_view currency_sign(std::string_view text);

// At its commas, without the spaces around the items.
std::vector<std::string_view> split_list(std::string_view list);

// In quotes, and cut short, for a message.
std::string excerpt(std::string_view text);

}  // namespace onefold::text
