#include "interop/src/csv/booleans.hpp"

#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {
namespace {

constexpr std::array<std::string_view, 2> boolean_pairs[] = {{"false", "true"}, {"no", "yes"}};

}  // namespace

std::optional<bool> boolean_value(std::string_view word) {
  for (const auto& [no, yes] : boolean_pairs) {
    if (equals_in_any_case(word, no)) return false;
    if (equals_in_any_case(word, yes)) return true;
  }
  return std::nullopt;
}

void BooleanWords::add(std::string_view word) {
  if (has_others_) return;
  const std::optional<bool> value = boolean_value(word);
  has_others_ = !value;
  if (value && words_[*value].empty()) words_[*value] = word;
}

std::string BooleanWords::word(bool value) const {
  if (!words_[value].empty()) return words_[value];
  const std::string& opposite = words_[!value];
  std::string made(boolean_pairs[equals_in_any_case(opposite, boolean_pairs[0][!value]) ? 0 : 1][value]);
  for (std::size_t at = 0; at < made.size(); ++at) {
    if (opposite[at == 0 ? 0 : 1] < 'a') made[at] += 'A' - 'a';
  }
  return made;
}

}  // namespace lacuna::interop::csv
