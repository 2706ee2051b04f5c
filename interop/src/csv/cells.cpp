#include "interop/src/csv/cells.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {
namespace {

// Listed in full rather than matched in any case, since "Na" and "Nan" are names.
constexpr std::string_view missing_words[] = {"NA",  "na",   "N/A",  "n/a",  "#N/A", "NaN", "nan",
                                              "NAN", "-nan", "null", "NULL", "Null", "?"};
constexpr std::string_view infinities[] = {"inf", "Inf", "INF", "infinity", "Infinity"};
constexpr std::string_view no_break_space = "\u00a0";
constexpr std::string_view minus_sign = "\u2212";
constexpr std::string_view group_marks[] = {".", ",", " ", "'", no_break_space, "\u202f", "\u2019"};
constexpr double no_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view digits = "0123456789";

constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || is_capital(c); }

template <class List, class T> bool contains(const List& list, const T& value) {
  return std::ranges::find(list, value) != std::end(list);
}

bool drop_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool drop_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::size_t drop_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  text.remove_prefix(count);
  return count;
}

// Whether it was a minus.
bool drop_sign(std::string_view& text) {
  return !drop_prefix(text, "+") && (drop_prefix(text, "-") || drop_prefix(text, minus_sign));
}

bool drop_exponent(std::string_view& text) {
  std::string_view rest = text;
  if (!drop_prefix(rest, "e") && !drop_prefix(rest, "E")) return false;
  if (!drop_prefix(rest, "-")) drop_prefix(rest, "+");
  if (drop_digits(rest) == 0) return false;
  text = rest;
  return true;
}

struct DigitGroups {
  std::string_view mark;
  int count = 0;
};

// Drops the runs of three digits that follow one repeated mark.
DigitGroups drop_groups(std::string_view& text) {
  const auto* mark = std::ranges::find_if(group_marks, [&](std::string_view each) { return text.starts_with(each); });
  if (mark == std::end(group_marks)) return {};
  int count = 0;
  for (std::string_view rest = text; drop_prefix(rest, *mark) && drop_digits(rest) == 3; text = rest) ++count;
  return {count > 0 ? *mark : "", count};
}

// One of the forms of a number, or `word`.
Form number_form(std::string_view text) {
  drop_sign(text);
  const bool starts_with_zero = text.starts_with('0');
  const std::size_t leading = drop_digits(text);
  if (leading > 0 && text.empty()) return Form::whole;
  if (leading == 0 && contains(infinities, text)) return Form::whole;

  // Most numbers are digits around a point, and unless three follow it there are no groups to look for.
  if (std::string_view rest = text; leading > 0 && drop_prefix(rest, ".") && drop_digits(rest) != 3 && rest.empty())
    return Form::point;

  const DigitGroups groups = leading >= 1 && leading <= 3 && !starts_with_zero ? drop_groups(text) : DigitGroups();
  Form form = Form::whole;
  if (groups.mark != "." && drop_prefix(text, ".")) {
    form = Form::point;
  } else if (groups.mark != "," && drop_prefix(text, ",")) {
    form = Form::comma;
  }
  if (leading + drop_digits(text) == 0) return Form::word;
  const bool has_exponent = drop_exponent(text);
  if (!text.empty()) return Form::word;

  if (form != Form::whole || (groups.mark != "." && groups.mark != ",")) return form;
  if (groups.count > 1) return groups.mark == "," ? Form::point : Form::comma;
  if (has_exponent) return groups.mark == "." ? Form::point : Form::comma;
  return groups.mark == "." ? Form::either_point : Form::either_comma;
}

// A number with a few symbols around it, or with a short unit after a space or a degree sign. "3rd" and "A1" are words.
bool is_decorated(std::string_view text) {
  const std::size_t begin = text.find_first_of(digits);
  if (begin == std::string_view::npos) return false;
  const std::size_t end = text.find_last_of(digits) + 1;
  const auto is_symbol = [](std::string_view part) {
    return part.size() <= 5 && std::ranges::none_of(part, [](char c) { return is_letter(c) || c == '#'; });
  };
  const std::string_view after = text.substr(end);
  const bool has_unit =
      after.size() <= 6 && (after.starts_with(' ') || after.starts_with(no_break_space) || after.starts_with("\u00b0"));
  return is_symbol(text.substr(0, begin)) && (is_symbol(after) || has_unit) &&
         is_number(number_form(text.substr(begin, end - begin)));
}

double parse_plain(std::string_view text) {
  double value = no_number;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? value : no_number;
}

// NaN if no double holds it.
double parse_number(std::string_view text, char decimal) {
  // Whole numbers are common, and convert several times faster as integers.
  const char* const end = text.data() + text.size();
  std::uint64_t whole = 0;
  if (!text.empty() && text.size() <= 19 && std::from_chars(text.data(), end, whole).ptr == end)
    return static_cast<double>(whole);
  if (decimal == '.') {
    if (const double value = parse_plain(text); !std::isnan(value)) return value;
  }
  std::string plain(drop_sign(text) ? "-" : "");
  for (const char c : text) {
    if (c == decimal) {
      plain += '.';
    } else if (is_digit(c) || is_letter(c) || c == '-') {
      plain += c;
    }
  }
  return parse_plain(plain);
}

}  // namespace

bool is_like_formula(std::string_view text) {
  const std::size_t start = text.find_first_not_of("' \t\r\n");
  return start != std::string_view::npos && contains(std::string_view("=+-@"), text[start]);
}

bool equals_in_any_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {},
                            [](char c) { return is_capital(c) ? static_cast<char>(c - 'A' + 'a') : c; });
}

bool is_code(std::string_view word) {
  if (std::ranges::none_of(word, is_digit)) return false;
  if (is_letter(word[0])) return is_capital(word[0]) || word.find(' ') == std::string_view::npos;
  // A short number before letters is more likely a quantity and its unit.
  std::string_view rest = word;
  const std::size_t leading = drop_digits(rest);
  return std::ranges::any_of(rest, is_capital) && (leading > 4 || std::ranges::any_of(rest, is_digit));
}

std::string_view trimmed(std::string_view text) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  while (drop_prefix(text, " ") || drop_prefix(text, "\t") || drop_prefix(text, no_break_space)) continue;
  while (drop_suffix(text, " ") || drop_suffix(text, "\t") || drop_suffix(text, no_break_space)) continue;
  return text;
}

CellReader::CellReader(const CsvOptions& options) : options_(options) {
  for (const std::string& listed : options.missing) {
    const std::string_view text = missing_texts_.emplace_back(trimmed(listed));
    const Form form = number_form(text);
    // 9,999 is one of two numbers, so it matches only as text.
    if (!is_number(form) || form == Form::either_comma) continue;
    missing_numbers_.push_back(parse_number(text, form == Form::comma ? ',' : '.'));
  }
}

Form CellReader::form_of(std::string_view cell) const {
  if (is_missing_text(cell)) return Form::missing;
  if (std::ranges::all_of(cell, is_digit)) return Form::whole;
  if (const Form form = number_form(cell); is_number(form)) return form;
  if (allows_decoration()) {
    std::string_view bare = cell;
    undecorate(bare);
    if (const Form form = number_form(bare); is_number(form)) return form;
  }
  return is_decorated(cell) && !is_escaped(cell) ? Form::decorated : Form::word;
}

double CellReader::number(std::string_view cell, char decimal) const {
  if (is_missing_text(cell)) return no_number;
  std::string_view bare = cell;
  const bool negative = allows_decoration() && !is_number(number_form(cell)) && undecorate(bare);
  const double value = (negative ? -1 : 1) * parse_number(bare, decimal);
  if (std::isnan(value)) fail("{} is beyond the range of f64; list it in the option missing", quote(cell));
  return is_missing_number(value) ? no_number : value;
}

bool CellReader::is_missing_label(std::string_view cell, char decimal, bool is_arff) const {
  if (contains(options_.keep_labels, cell)) return false;
  // ARFF has one mark for a gap, and a label such as NA is declared like any other.
  if (is_arff && cell != "?" && contains(missing_words, cell)) return contains(missing_texts_, cell);
  return is_missing(cell, decimal);
}

bool CellReader::is_missing(std::string_view cell, char decimal) const {
  if (is_missing_text(cell)) return true;
  const Form form = missing_numbers_.empty() ? Form::word : number_form(cell);
  return is_number(form) && form != (decimal == '.' ? Form::comma : Form::point) &&
         is_missing_number(parse_number(cell, decimal));
}

bool CellReader::is_missing_text(std::string_view cell) const {
  return cell.empty() || (!is_digit(cell.back()) && contains(missing_words, cell)) || contains(missing_texts_, cell);
}

bool CellReader::is_missing_number(double value) const { return contains(missing_numbers_, value); }

bool CellReader::undecorate(std::string_view& cell) const {
  const bool bracketed = options_.accounting && cell.ends_with(')') && drop_prefix(cell, "(") && drop_suffix(cell, ")");
  const bool negative = bracketed || (options_.accounting && drop_suffix(cell, "-")) || drop_sign(cell);
  // The longest, because one unit may end another, as "g" ends "kg".
  std::string_view bare = cell;
  for (const std::string& unit : options_.units) {
    std::string_view rest = cell;
    if ((drop_suffix(rest, unit) || drop_prefix(rest, unit)) && rest.size() < bare.size()) bare = rest;
  }
  cell = trimmed(bare);
  // Two signs, as in "--5" or "(-5)", make no number.
  if (std::string_view rest = cell; negative && drop_sign(rest)) cell = {};
  return negative;
}

}  // namespace lacuna::interop::csv
