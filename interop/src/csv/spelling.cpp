#include "interop/src/csv/spelling.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "interop/src/csv/cells.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {

std::string number_text(double number) { return fmt::format("{}", number); }

std::string number_text(float number) {
  const std::string text = fmt::format("{}", number);
  double read = 0;
  std::from_chars(text.data(), text.data() + text.size(), read);
  // A cell is read as a double first, which can round twice. And a whole number claims all its digits.
  const bool is_whole = text.find_first_of(".e") == std::string::npos;
  return (is_whole ? read == number : static_cast<float>(read) == number) ? text : number_text(double{number});
}

std::string number_cell(std::string number, char decimal, const Dialect& dialect) {
  static const CsvOptions no_options;
  // 1.125 alone could be taken for a number in the thousands, and 1.1250 cannot.
  if (CellReader(no_options).form_of(number) == Form::either_point) number += '0';
  std::ranges::replace(number, '.', decimal);
  return number.find(dialect.separator) == std::string::npos ? number : quoted_cell(number, dialect);
}

std::string quoted_cell(std::string_view text, const Dialect& dialect) {
  std::string cell(1, dialect.quote);
  for (const char c : text) {
    const bool ends_line = c == '\n' || c == '\r';
    if (dialect.is_arff) {
      if (ends_line || c == dialect.quote || c == '\\') cell += '\\';
      cell += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
      continue;
    }
    if (ends_line && dialect.is_aligned) fail("{} has a line end, which aligned columns cannot hold", quote(text));
    cell.append(c == dialect.quote ? 2 : 1, c);
  }
  return cell + dialect.quote;
}

std::string text_cell(std::string_view text, const Dialect& dialect) {
  std::string marks{dialect.separator, dialect.quote, '\n', '\r'};
  if (!dialect.is_csv()) marks += " \t";
  if (dialect.is_arff) marks += "'%{}\\";
  return text.find_first_of(marks) == std::string_view::npos ? std::string(text) : quoted_cell(text, dialect);
}

std::string escaped(std::string_view text) { return (is_like_formula(text) ? "'" : "") + std::string(text); }

}  // namespace lacuna::interop::csv
