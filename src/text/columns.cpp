#include "text/columns.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <optional>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "text/letters.hpp"

namespace onefold::text {

using detail::join;

namespace {

std::string listed(const Names& names) {
  if (!has_names(names)) return join("its columns are numbered from 0 to ", std::ssize(names) - 1);
  std::string text = "it has ";
  for (std::size_t k = 0; k < std::min<std::size_t>(names.size(), 20); ++k)
    text += join(k > 0 ? ", " : "", names[k].empty() ? join(k) : excerpt(names[k]));
  return names.size() > 20 ? text + ", ..." : text;
}

class NameIndex {
 public:
  explicit NameIndex(const Names& names) : names_(names) {
    for (int k = 0; k < std::ssize(names); ++k) places_[name_key(names[k])].push_back(k);
  }

  // The letter case counts only where two names differ in nothing else.
  std::optional<int> find(std::string_view name) const {
    const auto found = places_.find(name_key(name));
    if (found == places_.end()) return std::nullopt;
    std::vector<int> places = found->second;
    if (places.size() > 1) std::erase_if(places, [&](int place) { return names_[place] != name; });
    if (places.size() == 1) return places[0];
    throw FileError(join("columns ", found->second[0], " and ", found->second[1], " are both called ",
                         excerpt(name), "; give the number of one"));
  }

 private:
  const Names& names_;
  std::map<std::string, std::vector<int>> places_;
};

std::optional<int> number_in(std::string_view text, const Names& names) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number >= names.size()) return std::nullopt;
  return number;
}

void add_columns(std::string_view option, std::string_view item, const Names& names, const NameIndex& index,
                 std::vector<int>& chosen) {
  if (const auto named = item.empty() ? std::nullopt : index.find(item)) return chosen.push_back(*named);
  const std::size_t dash = item.find('-');
  const auto first = number_in(item.substr(0, dash), names);
  const auto last = dash == std::string_view::npos ? first : number_in(item.substr(dash + 1), names);
  if (!first || !last || *last < *first)
    throw FileError(join(option, " names ", excerpt(item), ", which is not there; ", listed(names)));
  for (int number = *first; number <= *last; ++number) chosen.push_back(number);
}

std::vector<int> columns_for(std::string_view option, const Names& names,
                             const std::vector<std::string>& wanted) {
  std::vector<int> chosen;
  const NameIndex index(names);
  for (const std::string_view list : wanted) {
    const bool is_name = !list.empty() && index.find(list);
    for (const std::string_view item : is_name ? std::vector{list} : split_list(list))
      add_columns(option, item, names, index, chosen);
  }
  std::vector<int> sorted = chosen;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw FileError(join(option, " names column ", *twice, " twice"));
  return chosen;
}

}  // namespace

bool has_names(const Names& names) { return !std::ranges::all_of(names, &std::string::empty); }

std::vector<int> choose_columns(const Names& names, const std::vector<std::string>& wanted) {
  if (!wanted.empty()) return columns_for("--columns", names, wanted);
  std::vector<int> all(names.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<int> choose_keys(const Names& names, const std::vector<std::string>& wanted) {
  return wanted.empty() ? std::vector<int>{} : columns_for("--by", names, wanted);
}

int choose_weights(const Names& names, const std::string& wanted) {
  if (const auto named = wanted.empty() ? std::nullopt : NameIndex(names).find(wanted)) return *named;
  if (const auto number = number_in(wanted, names)) return *number;
  throw FileError(join("--weights names ", excerpt(wanted), ", which is not there; ", listed(names)));
}

std::vector<int> match_columns(const Names& first, const std::vector<int>& chosen, const Names& other,
                               bool all) {
  const bool by_name = has_names(first) && has_names(other) && first != other;
  if (first.size() != other.size() && (all || !by_name)) {
    throw FileError(join("it has ", other.size(), other.size() == 1 ? " column" : " columns",
                         ", and the first file has ", first.size(),
                         by_name ? "; --columns names those that they share" : ""));
  }
  if (!by_name) return chosen;
  const NameIndex index(other);
  std::vector<int> places;
  std::vector<bool> taken(other.size());
  for (const int column : chosen) {
    const std::optional<int> place = index.find(first[column]);
    if (!place || taken[*place]) {
      throw FileError(join("it lacks the first file's column ", column, " (", excerpt(first[column]), "); ",
                           listed(other), "; --columns names those that they share"));
    }
    taken[*place] = true;
    places.push_back(*place);
  }
  return places;
}

}  // namespace onefold::text
