#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

namespace lacuna::detail {

/// Rows of text in aligned columns.
class TableText {
 public:
  using Row = std::vector<std::string>;

  /// Columns from `first_numeric` on are aligned to the right.
  TableText(Row header, std::size_t first_numeric) : widths_(header.size()), first_numeric_(first_numeric) {
    add(std::move(header));
  }

  void add(Row row) {
    // One long entry overhangs, so that it does not pad every other row.
    constexpr std::size_t widest = 48;
    for (std::size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], std::min(row[i].size(), widest));
    rows_.push_back(std::move(row));
  }

  std::string text() const {
    std::string lines;
    for (const Row& row : rows_) {
      for (std::size_t i = 0; i < row.size(); ++i) {
        lines += i < first_numeric_ ? fmt::format("{:<{}}  ", row[i], widths_[i])
                                    : fmt::format("{:>{}}  ", row[i], widths_[i]);
      }
      lines.erase(lines.find_last_not_of(' ') + 1);
      lines += '\n';
    }
    return lines;
  }

 private:
  std::vector<Row> rows_;
  std::vector<std::size_t> widths_;
  std::size_t first_numeric_;
};

}  // namespace lacuna::detail
