#pragma once

#include "interop/src/csv/cells.hpp"
#include "interop/src/csv/survey.hpp"

namespace lacuna::interop::csv {

/// Whether the format is one for a count, such as of seconds.
bool counts_units(std::string_view format);

/// Collects the cells of a time column, since only all of them together can show how each is to be read.
class TimeReader {
 public:
  TimeReader(const Survey& survey, const TimePlace& place, const CellReader& reader, Budget& budget);

  /// Takes each row, in order.
  void append(const Records& record);
  TimeColumn finish() const;

 private:
  struct Cell {
    std::int64_t row;
    std::int64_t line;
    std::size_t begin;
    std::size_t size;
  };
  using Times = std::vector<std::int64_t>;

  std::string_view text(const Cell& cell) const { return std::string_view(texts_).substr(cell.begin, cell.size); }
  [[noreturn]] void refuse(const Cell& cell, std::string_view cause) const;

  Times read() const;
  Times read_format(const std::string& format, std::string_view advice, bool is_number = false) const;
  Times read_counts(int scale) const;
  Times read_numbers() const;
  Times read_shapes() const;

  const Survey& survey_;
  const TimePlace& place_;
  const CellReader& reader_;
  std::int64_t rows_ = 0;
  std::vector<Cell> cells_;  // Those that are not missing.
  std::string texts_;
};

}  // namespace lacuna::interop::csv
