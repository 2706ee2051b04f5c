#include "interop/src/csv/tokens.hpp"

#include <algorithm>

#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {
namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

constexpr char unescaped(char c) { return c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c; }

}  // namespace

std::optional<std::string_view> Tokens::next(std::string& text) {
  skip_blanks();
  if (is_at_end() && !follows_separator_) return std::nullopt;
  const char* const begin = rest_.data();
  if (dialect_.is_arff && rest_.starts_with('{')) fail("ARFF's sparse rows and weights, in braces, are not read");
  if (rest_.starts_with(dialect_.quote) || (dialect_.is_arff && rest_.starts_with('\''))) {
    take_quoted(text);
  } else if (!is_at_end()) {
    std::size_t size = 0;
    for (; size < rest_.size() && !ends_cell(rest_[size]); ++size) {
      if (dialect_.is_arff && rest_[size] == '%' && is_blank(rest_[size - 1])) break;
    }
    while (size > 0 && is_blank(rest_[size - 1])) --size;
    text += rest_.substr(0, size);
    rest_.remove_prefix(size);
  }
  const std::string_view raw(begin, rest_.data() - begin);
  if (!dialect_.is_aligned) skip_blanks();
  if (!is_at_end() && !ends_cell(rest_[0])) fail("text follows the quote that closes the cell");
  follows_separator_ = !dialect_.is_aligned && !is_at_end();
  if (follows_separator_) rest_.remove_prefix(1);
  return raw;
}

void Tokens::skip_blanks() { rest_.remove_prefix(std::ranges::find_if_not(rest_, is_blank) - rest_.begin()); }

bool Tokens::ends_cell(char c) const { return dialect_.is_aligned ? is_blank(c) : c == dialect_.separator; }

void Tokens::take_quoted(std::string& text) {
  const char mark = rest_[0];
  for (std::size_t at = 1; at < rest_.size(); ++at) {
    const bool has_next = at + 1 < rest_.size();
    if (has_next && (dialect_.is_arff ? rest_[at] == '\\' : rest_[at] == mark && rest_[at + 1] == mark)) {
      text += unescaped(rest_[++at]);
    } else if (rest_[at] == mark) {
      return rest_.remove_prefix(at + 1);
    } else {
      text += rest_[at];
    }
  }
  fail("a quote is opened and not closed on its line");
}

}  // namespace lacuna::interop::csv
