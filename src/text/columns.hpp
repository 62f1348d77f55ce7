// Columns by name. The functions throw FileError, without a file's name.
#pragma once

#include <string>
#include <vector>

namespace onefold::text {

// An empty name is a column without one.
using Names = std::vector<std::string>;

bool has_names(const Names& names);

// Each of `wanted` is a name, a number from 0, a range such as 2-5, or a list of those with commas. With none
// wanted, all are.
std::vector<int> choose_columns(const Names& names, const std::vector<std::string>& wanted);

// The same for --by.
std::vector<int> choose_keys(const Names& names, const std::vector<std::string>& wanted);

// The one that --weights names, by its name or number.
int choose_weights(const Names& names, const std::string& wanted);

// Where another table has the columns `chosen` of the first: by name if both have names, else by place. With
// `all`, it may have no others.
std::vector<int> match_columns(const Names& first, const std::vector<int>& chosen, const Names& other,
                               bool all);

}  // namespace onefold::text
