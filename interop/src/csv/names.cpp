#include "interop/src/csv/names.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {
namespace {

struct TopRow {
  std::vector<std::string> cells;
  std::int64_t line;
  std::int64_t next_line;

  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

using TopRows = std::span<const TopRow>;

std::vector<TopRow> read_top_rows(const std::filesystem::path& path, const Dialect& dialect, std::size_t count,
                                  const Limits& limits) {
  std::vector<TopRow> rows;
  for (Records record(path, dialect, limits); rows.size() < count && record.next();) {
    if (record.is_empty()) continue;
    TopRow& row = rows.emplace_back(TopRow{{}, record.line(), record.next_line()});
    for (std::size_t column = 0; column < record.size(); ++column) row.cells.emplace_back(record[column]);
  }
  return rows;
}

// Each column's cells from the top down. A merged cell is saved in the first of its columns, and names them all.
std::vector<std::string> joined_names(TopRows levels) {
  std::vector<std::string> names;
  std::vector<std::string_view> spanning(levels.size());
  for (const TopRow& row : levels) names.resize(std::max(names.size(), row.cells.size()));
  for (std::size_t column = 0; column < names.size(); ++column) {
    bool starts_group = levels.back()[column].empty();
    for (std::size_t level = 0; level < levels.size(); ++level) {
      starts_group = starts_group || !levels[level][column].empty();
      if (starts_group) spanning[level] = levels[level][column];
      if (spanning[level].empty()) continue;
      names[column].append(names[column].empty() ? "" : " ").append(spanning[level]);
    }
  }
  return names;
}

bool repeats_a_name(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return !name.empty() && !seen.insert(name).second; });
}

bool has_merged_cells(const TopRow& row, const TopRow& below) {
  for (std::size_t column = 1; column < below.cells.size(); ++column) {
    if (!row[column - 1].empty() && row[column].empty() && !below[column - 1].empty() && !below[column].empty())
      return true;
  }
  return false;
}

// Tells a header's further rows from data.
class HeaderShape {
 public:
  HeaderShape(TopRows rows, const CsvOptions& options) : rows_(rows), reader_(options) {}

  // Words above numbers may also be units or marks for gaps. So they count as names only if the rows above leave
  // columns to be told apart, or pandas's row of index names follows.
  std::size_t levels() const {
    if (rows_.size() > 2 && (has_numbers_as_names() || has_years_as_names())) return 2;
    std::size_t count = 1;
    while (count < std::min<std::size_t>(rows_.size(), most_header_rows) && has_words_above_numbers(count)) ++count;
    if (count > 1 && names_index(count)) return count;
    for (; count > 1; --count) {
      const bool is_needed =
          repeats_a_name(joined_names(rows_.first(count - 1))) || has_merged_cells(rows_[count - 2], rows_[count - 1]);
      if (is_needed && !repeats_a_name(joined_names(rows_.first(count)))) break;
    }
    return count;
  }

  // Under a header of several rows, pandas names the columns of its index in a row that is otherwise empty.
  bool names_index(std::size_t row) const {
    if (row + 1 >= rows_.size()) return false;
    const std::vector<std::string>& cells = rows_[row].cells;
    const auto is_empty = [](const std::string& cell) { return cell.empty(); };
    const auto is_name = [&](const std::string& cell) { return is_word(cell) && !is_digit(cell[0]); };
    const auto begin = std::ranges::find_if_not(cells, is_empty);
    const auto end = std::find_if(begin, cells.end(), is_empty);
    return end - begin < std::ssize(cells) && std::all_of(begin, end, is_name) &&
           std::all_of(end, cells.end(), is_empty) && (end - begin == 1 || rows_[0][end - cells.begin() - 1].empty());
  }

  bool is_word(std::string_view cell) const { return reader_.form_of(cell) == Form::word; }

 private:
  bool has_words_above_numbers(std::size_t row) const {
    if (names_index(row) && row > 1) return false;
    bool found = false;
    for (std::size_t column = 0; column < rows_[row].cells.size(); ++column) {
      if (is_number(reader_.form_of(rows_[row][column]))) return false;
      const auto holds_number = [&](const TopRow& below) { return is_number(reader_.form_of(below[column])); };
      found = found || (is_word(rows_[row][column]) && std::ranges::any_of(rows_.subspan(row + 1), holds_number) &&
                        !is_word(rows_.back()[column]));
    }
    return found;
  }

  // Such as years under a repeated name, where the empty corner shows that they are no row of data.
  bool has_numbers_as_names() const {
    return rows_[0][0].empty() && rows_[1][0].empty() && !rows_[2][0].empty() && repeats_a_name(rows_[0].cells) &&
           !repeats_a_name(joined_names(rows_.first(2)));
  }

  // Below a named corner or merged cells, only years are plain enough.
  bool has_years_as_names() const {
    const auto is_year = [](std::string_view cell) {
      return cell.size() == 4 && std::ranges::all_of(cell, is_digit) && cell >= "1800" && cell < "2200";
    };
    const auto& cells = rows_[1].cells;
    const auto first = std::ranges::find_if_not(cells, &std::string::empty);
    return first != cells.begin() && !rows_[2][0].empty() && std::all_of(first, cells.end(), is_year) &&
           (repeats_a_name(rows_[0].cells) || has_merged_cells(rows_[0], rows_[1])) &&
           !repeats_a_name(joined_names(rows_.first(2)));
  }

  TopRows rows_;
  CellReader reader_;
};

// The row below a tall header may name the index. Where it could be that or a row of gaps, the user is told.
void read_index_names(TopRows rows, std::size_t levels, const HeaderShape& shape, Header& header) {
  const TopRow& row = rows[levels];
  const std::size_t first =
      std::ranges::find_if(row.cells, [](const std::string& cell) { return !cell.empty(); }) - row.cells.begin();
  // Above dates or numbers a word is plainly a name. Above other words it could be one of them.
  const std::string_view below = rows[levels + 1][first];
  const bool stands_out = !is_digit(row[first][0]) && !below.empty() && is_digit(below[0]);
  const auto warn = [&](std::string_view text) {
    header.warnings.push_back(
        {header.name(first), 1, fmt::format("line {}: {} is read as {}", row.line, quote(row[first]), text)});
  };
  if (!shape.names_index(levels)) {
    if (stands_out && shape.is_word(row[first]))
      warn(fmt::format("data; if it is a name, set the option header_rows to {}", levels + 1));
    return;
  }
  for (std::size_t column = first; column < header.max_width && !row[column].empty(); ++column) {
    header.names[column] = row[column];
  }
  header.dialect.first_line = row.next_line;
  if (stands_out) return;
  warn(fmt::format("a name; if its row is data, set the option header_rows to {} and first_line to {}", levels,
                   row.line));
}

// The line that Markdown and database consoles draw under the names.
bool is_rule(const TopRow& row, const Dialect& dialect, const HeaderShape& shape) {
  return (dialect.separator == '|' || dialect.is_aligned) &&
         std::ranges::all_of(row.cells,
                             [&](const std::string& cell) {
                               return cell.empty() ||
                                      (cell.find_first_not_of("-:+") == std::string::npos && shape.is_word(cell));
                             }) &&
         std::ranges::any_of(row.cells, [](const std::string& cell) { return cell.find("--") != std::string::npos; });
}

// Enough to see numbers below the tallest header.
constexpr std::size_t top_row_count = most_header_rows + 4;

}  // namespace

bool starts_tall_header(const std::filesystem::path& path, const Dialect& dialect, std::int64_t line,
                        const CsvOptions& options) {
  const std::vector<TopRow> rows = read_top_rows(path, dialect.from_line(line), top_row_count, options.limits);
  const HeaderShape shape(rows, options);
  const std::size_t levels = shape.levels();
  return levels > 1 && (repeats_a_name(rows[1].cells) || (repeats_a_name(rows[0].cells) && shape.names_index(levels)));
}

void read_names(const std::filesystem::path& path, std::int64_t line, const CsvOptions& options, Header& header) {
  const std::size_t stated = options.header_rows.value_or(1);
  // What lies above a stated first line may be anything, so it is not looked at.
  const std::vector<TopRow> rows = read_top_rows(path, header.dialect.from_line(line),
                                                 stated + (options.first_line ? 0 : top_row_count - 1), options.limits);
  if (rows.empty() || rows[0].line != line) fail("the option header_line is {}, but nothing is on that line", line);
  if (rows.size() < stated) fail("the option header_rows is {}, but the table has {} in all", stated, rows.size());
  const HeaderShape shape(rows, options);
  const bool is_ruled = rows.size() > stated && is_rule(rows[stated], header.dialect, shape);
  const std::size_t levels = options.header_rows || is_ruled ? stated : shape.levels();
  header.names = joined_names(TopRows(rows).first(levels));
  header.max_width = header.names.size();
  header.dialect.first_line = rows[is_ruled ? levels : levels - 1].next_line;

  if (!is_ruled && levels > 1 && levels + 1 < rows.size()) read_index_names(rows, levels, shape, header);
  while (header.names.back().empty()) header.names.pop_back();
  const CellReader reader(options);
  for (std::string& name : header.names) name = std::string(reader.text(name));
}

}  // namespace lacuna::interop::csv
