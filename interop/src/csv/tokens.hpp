#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "interop/src/csv/dialect.hpp"

namespace lacuna::interop::csv {

/// Cuts one line of the dialects that libcsv cannot read: aligned columns and ARFF.
class Tokens {
 public:
  Tokens(std::string_view line, const Dialect& dialect) : rest_(line), dialect_(dialect) {}

  /// Adds the next cell to `text`, without its quotes, and gives the part of the line that it came from.
  std::optional<std::string_view> next(std::string& text);

 private:
  void skip_blanks();
  bool is_at_end() const { return rest_.empty() || (dialect_.is_arff && rest_[0] == '%'); }
  bool ends_cell(char c) const;
  void take_quoted(std::string& text);

  std::string_view rest_;
  Dialect dialect_;
  bool follows_separator_ = false;
};

}  // namespace lacuna::interop::csv
