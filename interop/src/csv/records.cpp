#include "interop/src/csv/records.hpp"

#include <algorithm>
#include <cstring>

#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/tokens.hpp"

namespace lacuna::interop::csv {
namespace {

constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// Workbooks, archives and UTF-16 without its mark all show themselves in their first few bytes.
bool is_binary(std::string_view start) {
  const auto is_control = [](unsigned char c) { return c < '\t'; };
  return std::ranges::any_of(start.substr(0, 16), is_control);
}

}  // namespace

std::string_view without_line_end(std::string_view text) {
  while (!text.empty() && is_line_end(text.back())) text.remove_suffix(1);
  return text;
}

Records::Records(const std::filesystem::path& path, const Dialect& dialect, const Limits& limits)
    : file_(path), dialect_(dialect), limits_(limits) {
  read_more();
  if (is_binary(buffer_))
    fail("the file is a workbook, other binary data, or UTF-16 without a byte-order mark; save it as CSV in UTF-8");
  has_byte_order_mark_ = buffer_.starts_with(byte_order_mark);
  if (has_byte_order_mark_) end_ = byte_order_mark.size();
  csv_init(&parser_, CSV_STRICT);
  csv_set_delim(&parser_, dialect.separator);
  csv_set_quote(&parser_, dialect.quote);
  csv_set_blk_size(&parser_, piece_bytes);
}

bool Records::next() {
  begin_ = end_;
  line_ = lines_taken_ + 1;
  clear_cells();
  std::string_view text = take_line();
  if (text.empty()) return false;
  if (line_ < dialect_.first_line || line_ > dialect_.last_line) return true;

  if (!dialect_.is_csv()) {
    split_tokens(without_line_end(text));
  } else if (text.find(dialect_.quote) == std::string_view::npos) {
    split(without_line_end(text));
  } else {
    for (feed(text); parser_.quoted != 0 && !(text = take_line()).empty();) feed(text);
    // The last line of a file may have no end.
    if (!is_line_end(raw().back())) feed("\n");
    if (parser_.quoted != 0) fail("line {}, column {}: a quote is opened and never closed", line_, cell_count_ + 1);
  }
  Budget(limits_).require_items(cell_count_, "columns");
  return true;
}

std::vector<std::string_view> Records::raw_cells() {
  const std::string_view record = without_line_end(raw());
  std::vector<std::string_view> parts;
  if (!dialect_.is_csv()) {
    std::string text;
    for (Tokens tokens(record, dialect_); const auto part = tokens.next(text);) parts.push_back(*part);
    if (parts.empty()) parts.push_back(record);
    return parts;
  }
  // libcsv gives no positions, so the record is parsed again, stopping at each separator to see if a cell ended there.
  clear_cells();
  std::size_t begin = 0;
  std::size_t fed = 0;
  for (std::size_t at = 0; (at = record.find(dialect_.separator, fed)) != std::string_view::npos; fed = at + 1) {
    feed(record.substr(fed, at + 1 - fed));
    if (size() == parts.size()) continue;
    parts.push_back(record.substr(begin, at - begin));
    begin = at + 1;
  }
  feed(record.substr(fed));
  feed("\n");
  parts.push_back(record.substr(begin));
  return parts;
}

bool Records::read_more() {
  buffer_.erase(0, begin_);
  end_ -= begin_;
  begin_ = 0;
  const std::int64_t held = std::ssize(buffer_);
  if (!file_.append_to(buffer_)) return false;
  if (held > limits_.max_bytes) {
    fail("line {} is over the limit of {} bytes; raise Limits::max_bytes", line_, limits_.max_bytes);
  }
  return true;
}

// Adds a line to the record and returns it, with its LF, CRLF or CR.
std::string_view Records::take_line() {
  const std::size_t offset = end_ - begin_;
  const auto has_more = [&] { return end_ < buffer_.size() || read_more(); };
  while (has_more()) {
    end_ += std::strcspn(buffer_.c_str() + end_, "\r\n");
    if (end_ == buffer_.size()) continue;
    const char stop = buffer_[end_++];
    if (stop == '\0') continue;
    if (stop == '\r' && has_more() && buffer_[end_] == '\n') ++end_;
    break;
  }
  ++lines_taken_;
  return raw().substr(offset);
}

void Records::clear_cells() {
  text_.clear();
  cells_.clear();
  cell_count_ = 0;
  uses_text_ = false;
  is_empty_ = true;
}

inline void Records::add_cell(std::string_view cell, const char* base) {
  if (++cell_count_ > limits_.max_items) return;
  cell = trimmed(cell);
  Extent& extent = cells_.emplace_back();
  extent.begin = cell.data() - base;
  extent.size = cell.size();
  is_empty_ = is_empty_ && cell.empty();
}

// A line without quotes needs no parser and no copy, which would be the larger part of the time for a table of numbers.
void Records::split(std::string_view text) {
  for (std::size_t begin = 0, end = 0; begin <= text.size(); begin = end + 1) {
    end = std::find(text.begin() + begin, text.end(), dialect_.separator) - text.begin();
    add_cell({text.data() + begin, end - begin}, text.data());
  }
}

void Records::split_tokens(std::string_view text) {
  uses_text_ = true;
  Tokens tokens(text, dialect_);
  detail::with_context([&] { return fmt::format("line {}, column {}", line_, cell_count_ + 1); },
                       [&] {
                         for (std::size_t begin = 0; tokens.next(text_); begin = text_.size()) {
                           add_cell(std::string_view(text_).substr(begin), text_.data());
                         }
                       });
}

void Records::feed(std::string_view bytes) {
  uses_text_ = true;
  while (true) {
    bytes.remove_prefix(csv_parse(&parser_, bytes.data(), bytes.size(), add_parsed_cell, nullptr, this));
    if (bytes.empty()) return;
    if (csv_error(&parser_) != CSV_EPARSE) fail("line {}: {}", line_, csv_strerror(csv_error(&parser_)));
    if (parser_.quoted != 0) {
      fail("line {}, column {}: text follows the quote that closes the cell; a quote within quotes is written twice",
           line_, cell_count_ + 1);
    }
    // A quote within a cell that did not start with one, as in `5" disk`, can only mean itself.
    csv_set_opts(&parser_, 0);
    bytes.remove_prefix(csv_parse(&parser_, bytes.data(), 1, add_parsed_cell, nullptr, this));
    csv_set_opts(&parser_, CSV_STRICT);
  }
}

void Records::add_parsed_cell(void* bytes, std::size_t size, void* records) {
  Records& self = *static_cast<Records*>(records);
  const std::string_view text = self.text_.append(static_cast<const char*>(bytes), size);
  self.add_cell(text.substr(text.size() - size), text.data());
}

}  // namespace lacuna::interop::csv
