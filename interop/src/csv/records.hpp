#pragma once

#include <csv.h>

#include <string>
#include <vector>

#include "interop/src/csv/dialect.hpp"
#include "interop/src/csv/text_file.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string_view without_line_end(std::string_view text);

/// Steps through the records of a file, with only one of them in memory. libcsv undoes the quoting.
class Records {
 public:
  Records(const std::filesystem::path& path, const Dialect& dialect, const Limits& limits);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records() { csv_free(&parser_); }

  /// Moves to the next record, if there is one.
  bool next();

  /// Where the record starts. A quoted cell may take it over more lines.
  std::int64_t line() const { return line_; }
  std::int64_t next_line() const { return lines_taken_ + 1; }
  /// The record as the file has it, with its line end.
  std::string_view raw() const { return std::string_view(buffer_).substr(begin_, end_ - begin_); }
  bool has_byte_order_mark() const { return has_byte_order_mark_; }
  Storage storage() const { return file_.storage(); }

  std::size_t size() const { return cells_.size(); }
  /// Without quotes and outer spaces. It is empty beyond `size()`.
  std::string_view operator[](std::size_t column) const {
    if (column >= size()) return {};
    return {(uses_text_ ? text_.data() : buffer_.data() + begin_) + cells_[column].begin, cells_[column].size};
  }
  /// Whether every cell is empty.
  bool is_empty() const { return is_empty_; }

  /// The parts of `raw()` that the cells came from, of which there is at least one.
  std::vector<std::string_view> raw_cells();

 private:
  struct Extent {
    std::size_t begin;
    std::size_t size;
  };

  bool read_more();
  std::string_view take_line();
  void clear_cells();
  void add_cell(std::string_view cell, const char* base);
  void split(std::string_view text);
  void split_tokens(std::string_view text);
  void feed(std::string_view bytes);
  static void add_parsed_cell(void* bytes, std::size_t size, void* records);

  TextReader file_;
  Dialect dialect_;
  Limits limits_;
  bool has_byte_order_mark_ = false;

  std::string buffer_;  // The record lies in [begin_, end_), and what follows has not been looked at.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::int64_t line_ = 0;
  std::int64_t lines_taken_ = 0;

  std::vector<Extent> cells_;  // Within the record or, if quotes may have been undone, within `text_`.
  std::string text_;
  bool uses_text_ = false;
  bool is_empty_ = true;
  std::int64_t cell_count_ = 0;  // Unlike `cells_`, it goes on past the limit.
  csv_parser parser_{};
};

}  // namespace lacuna::interop::csv
