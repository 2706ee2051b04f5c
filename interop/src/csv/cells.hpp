#pragma once

#include <string_view>
#include <vector>

#include "lacuna/interop/csv.hpp"

// What the text of one cell means.
namespace lacuna::interop::csv {

enum class Form : std::uint8_t {
  whole,         ///< A number whichever the decimal mark is: 12, 1e3, 1'000.
  point,         ///< A number if the mark is a point: 1.5, 1,234,567.
  comma,         ///< A number if the mark is a comma: 1,5 or 1.234,5.
  either_point,  ///< A number that depends on the mark: 1.234.
  either_comma,  ///< Likewise: 1,234.
  decorated,     ///< A number with something around it: $5, 5%, (5), 5 kg.
  word,
  missing,
};

inline constexpr int form_count = static_cast<int>(Form::missing) + 1;

constexpr bool is_number(Form form) { return form < Form::decorated; }

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool equals_in_any_case(std::string_view text, std::string_view lower_case);

/// Whether a word looks like an identifier, such as "KL 4471" or "85123A", and not like "12K" or "about 40".
bool is_code(std::string_view word);

/// Whether a spreadsheet could run the text as a formula once any apostrophes before it are gone.
bool is_like_formula(std::string_view text);

/// Without the spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// Interprets cells under the options `missing`, `keep_labels`, `units`, `accounting` and `escaped_text`.
class CellReader {
 public:
  explicit CellReader(const CsvOptions& options);

  Form form_of(std::string_view cell) const;

  /// NaN if the cell is missing. Its form must be `missing` or a number that suits the decimal mark.
  double number(std::string_view cell, char decimal) const;

  /// For a cell of any form.
  bool is_missing(std::string_view cell, char decimal) const;
  /// For a cell of a text column.
  bool is_missing_label(std::string_view cell, char decimal, bool is_arff) const;

  /// The label or the name that a cell stands for.
  std::string_view text(std::string_view cell) const { return cell.substr(is_escaped(cell) ? 1 : 0); }

 private:
  bool is_escaped(std::string_view cell) const {
    return options_.escaped_text && cell.starts_with('\'') && is_like_formula(cell);
  }
  bool is_missing_text(std::string_view cell) const;
  bool is_missing_number(double value) const;
  bool allows_decoration() const { return options_.accounting || !options_.units.empty(); }
  /// Takes off what the options allow around a number, and says whether that made it negative.
  bool undecorate(std::string_view& cell) const;

  const CsvOptions& options_;
  std::vector<std::string_view> missing_texts_;
  std::vector<double> missing_numbers_;
};

}  // namespace lacuna::interop::csv
