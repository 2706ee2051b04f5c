#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

// Columns of true and false, or of yes and no.
namespace lacuna::interop::csv {

/// Nothing for any other word.
std::optional<bool> boolean_value(std::string_view word);

/// How one column spells its booleans.
class BooleanWords {
 public:
  void add(std::string_view word);

  /// Whether there were words, and all were booleans.
  bool are_booleans() const { return !has_others_ && (!words_[0].empty() || !words_[1].empty()); }
  /// One that the column never has is made to match its opposite.
  std::string word(bool value) const;

 private:
  std::array<std::string, 2> words_;
  bool has_others_ = false;
};

}  // namespace lacuna::interop::csv
