#include "interop/src/csv/footer.hpp"

#include <algorithm>
#include <utility>

namespace lacuna::interop::csv {
namespace {

// The column of a label such as "Total", if that is the first thing in the record.
std::optional<std::size_t> totals_label(const Records& record) {
  constexpr std::string_view labels[] = {"total", "totals", "grand total", "sum", "average", "mean"};
  std::size_t column = 0;
  while (record[column].empty()) ++column;
  const std::string_view cell =
      record[column].substr(0, record[column].size() - (record[column].ends_with(':') ? 1 : 0));
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  const auto matches = [&](std::string_view label) { return std::ranges::equal(cell, label, {}, lower); };
  return std::ranges::any_of(labels, matches) ? std::optional(column) : std::nullopt;
}

// The column of the record's only filled cell, if that is a word.
std::optional<std::size_t> lone_word(const Records& record, const CellReader& reader) {
  std::optional<std::size_t> found;
  for (std::size_t column = 0; column < record.size(); ++column) {
    if (record[column].empty()) continue;
    if (found || reader.form_of(record[column]) != Form::word) return std::nullopt;
    found = column;
  }
  return found;
}

}  // namespace

void Footer::add(const Records& record, const CellReader& reader, bool follows_empty_row) {
  const auto word = has_rows_ && (notes_ || follows_empty_row) ? lone_word(record, reader) : std::nullopt;
  if (word) {
    if (!notes_) notes_ = {record.line(), *word};
    return;
  }
  notes_.reset();
  // Totals may be followed by a count, a date or a source. Further up, or from the top, the labels are the table's own.
  constexpr int most_footer_rows = 10;
  if (totals_ && ++rows_from_totals_ >= most_footer_rows) totals_.reset();
  if (const auto label = totals_label(record); label && !std::exchange(has_labels_, true) && has_rows_) {
    totals_ = {record.line(), *label};
  }
  has_rows_ = true;
}

}  // namespace lacuna::interop::csv
