#include "interop/src/csv/footer.hpp"

#include <algorithm>

namespace lacuna::interop::csv {
namespace {

constexpr std::string_view totals_words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
// Totals may be followed by a count, a date or a source.
constexpr std::size_t most_footer_rows = 10;

// A label such as "Total", if that is the first thing in the record.
std::optional<Footer::Label> totals_label(const Records& record) {
  std::size_t column = 0;
  while (record[column].empty()) ++column;
  const std::string_view cell =
      record[column].substr(0, record[column].size() - (record[column].ends_with(':') ? 1 : 0));
  for (const std::string_view word : totals_words) {
    if (equals_in_any_case(cell, word)) return Footer::Label{word, {record.line(), column}};
  }
  return std::nullopt;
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
  const auto word = rows_ > 0 && (notes_ || follows_empty_row) ? lone_word(record, reader) : std::nullopt;
  if (word) {
    if (!notes_) notes_ = {record.line(), *word};
    return;
  }
  notes_.reset();
  ++rows_;
  if (!last_labels_.empty() && rows_ - last_labels_.front().first == most_footer_rows) {
    last_labels_.pop_front();
    has_labels_above_ = true;
  }
  if (const auto label = totals_label(record)) {
    last_labels_.emplace_back(rows_, *label);
    ++uses_[label->word];
  }
}

std::optional<Position> Footer::totals() const {
  for (const auto& [row, label] : last_labels_) {
    // The labels of a short table that starts with one are its own, and so is a word that keeps coming in a long one.
    if (row == 1) break;
    if (!has_labels_above_ || uses_.at(label.word) <= 2) return label.position;
  }
  return std::nullopt;
}

}  // namespace lacuna::interop::csv
