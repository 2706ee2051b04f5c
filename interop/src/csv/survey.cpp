#include "interop/src/csv/survey.hpp"

#include <algorithm>
#include <set>

#include "interop/src/csv/columns.hpp"
#include "interop/src/csv/footer.hpp"
#include "interop/src/csv/times.hpp"

namespace lacuna::interop::csv {
namespace {

class Surveyor {
 public:
  Surveyor(const std::filesystem::path& path, const CsvOptions& options) : path_(path), options_(options) {
    survey_.header = read_header(path, options);
    survey_.warnings = std::move(survey_.header.warnings);
    survey_.keeps_empty_rows = options.keep_empty_rows.value_or(false) && !is_arff();
  }

  Survey run() {
    tally_rows();
    if (survey_.rows == 0) fail("the table has a header, but no rows");
    refuse_footer(footer_.totals(), "a row of totals");
    assign_columns(tallies_, options_, first_row_line_, survey_);
    for (std::size_t i = 0; i < survey_.booleans.size(); ++i) {
      if (!survey_.booleans[i]) number_columns_.push_back(survey_.numeric_columns[i]);
    }
    if (!is_single_column()) refuse_footer(footer_.notes(), "a note below the table");
    refuse_words();
    warn_of_names_like_data();
    refuse_empty_row_in_single_column();
    limit_absent_cells();
    add_counted_times();
    survey_.decimal = find_decimal();
    return std::move(survey_);
  }

 private:
  const Header& header() const { return survey_.header; }
  // ARFF has a grammar, in which every line is a row, a comment or nothing.
  bool is_arff() const { return header().dialect.is_arff; }
  std::size_t column_count() const {
    return survey_.numeric_columns.size() + survey_.text_columns.size() + survey_.time_parts.size();
  }

  // Of the file, of which a schema may take only a part.
  bool is_single_column() const { return (options_.like ? tallies_.size() : column_count()) <= 1; }

  void tally_rows() {
    const CellReader reader(options_);
    tallies_.resize(header().names.size());
    std::int64_t last_line = 0;
    std::int64_t empty_rows = 0;  // Since the last row with data.
    for (Records record(path_, header().dialect, options_.limits); record.next();) {
      if (record.line() < header().dialect.first_line) continue;
      if (record.is_empty()) {
        ++empty_rows;
        continue;
      }
      check_width(record);
      stored_cells_ += static_cast<std::int64_t>(record.size());
      if (tallies_.size() < record.size()) tallies_.resize(record.size());
      for (std::size_t column = 0; column < record.size(); ++column) {
        tallies_[column].add(reader.form_of(record[column]), record[column], record.line());
      }
      if (empty_rows > 0 && !first_empty_line_) first_empty_line_ = record.line() - empty_rows;
      footer_.add(record, reader, empty_rows > 0);
      if (survey_.rows == 0) first_row_line_ = record.line();
      survey_.rows += 1 + (survey_.keeps_empty_rows ? empty_rows : 0);
      empty_rows = 0;
      last_line = record.line();
    }
    survey_.header.dialect.last_line = last_line;
  }

  void check_width(const Records& record) const {
    for (std::size_t column = header().max_width; column < record.size(); ++column) {
      if (record[column].empty()) continue;
      fail(
          "{}: {} lies beyond the header's last cell; quote any cell that holds a {}, or set the option separator or "
          "header_line",
          header().place(record.line(), column), quote(record[column]), quote({&header().dialect.separator, 1}));
    }
    if (record.size() == header().width) return;
    if (header().dialect.is_aligned) {
      fail(
          "line {} has {} cells, and the table {}; between aligned columns a gap must be written, as NA is, and text "
          "with spaces quoted. Set the option separator if one character divides the cells, or last_line if the data "
          "ends above",
          record.line(), record.size(), header().width);
    }
    if (options_.ragged_rows) return;
    const bool may_be_aligned =
        header().dialect.separator == '\t' && record.raw().find("\t\t") != std::string_view::npos;
    fail(
        "{}: the row has {} cells, and the table {}; set the option ragged_rows if rows may differ, or last_line if "
        "the data ends above{}",
        header().place(record.line(), std::min(record.size(), header().width)), record.size(), header().width,
        may_be_aligned ? ". If repeated tabs only align the columns, set separator to a space instead" : "");
  }

  void refuse_footer(const std::optional<Position>& start, std::string_view kind) const {
    if (options_.last_line || !start || is_arff()) return;
    fail("{} seems to start {}; set the option last_line to {} to leave it out, or to {} to keep it", describe(*start),
         kind, start->line - 1, header().dialect.last_line);
  }

  // Seconds have the file's decimal mark, and may be all that shows it.
  void add_counted_times() {
    for (const TimePlace& time : survey_.time_columns) {
      if (!time.clock && (time.format.empty() || counts_units(time.format)) &&
          tallies_[time.column].count(Form::word) == 0)
        number_columns_.push_back(time.column);
    }
  }

  // A table that is all text has no numbers to show that its first row is data.
  void warn_of_names_like_data() {
    constexpr int rows_examined = 1000;
    if (options_.header_line || options_.like || is_arff() || !survey_.numeric_columns.empty()) return;
    std::set<std::size_t> recurring;
    Records record(path_, header().dialect, options_.limits);
    for (int row = 0; row < rows_examined && record.next(); ++row) {
      for (std::size_t column = 0; column < record.size(); ++column) {
        if (header().is_named(column) && record[column] == header().names[column]) recurring.insert(column);
      }
    }
    if (recurring.size() * 2 <= header().names.size()) return;
    const std::string name = header().name(*recurring.begin());
    survey_.warnings.push_back(
        {name, 1,
         fmt::format(
             "names such as {} come again as labels, so the first row may be data; set the option header_line to 0 "
             "if it is, or to its line if not",
             quote(name))});
  }

  void refuse_empty_row_in_single_column() const {
    if (options_.keep_empty_rows || !first_empty_line_ || !is_single_column() || is_arff()) return;
    fail(
        "line {} is empty, which in a table of one column may be a missing value; set the option keep_empty_rows to "
        "true or false",
        *first_empty_line_);
  }

  void refuse_words() const {
    if (const auto word = first_of(Form::word)) {
      if (options_.like)
        fail("{} is not a number, but the schema has the column as numbers; list it in the option missing",
             describe(*word));
      fail(
          "{} is not a number, but the column holds numbers; list it in the option missing, or the column in "
          "text_columns{}",
          describe(*word),
          word->line == first_row_line_ ? ", or set header_line or first_line if the data starts below, or header_rows "
                                          "if this row is part of the names"
                                        : "");
    }
    if (const auto decorated = first_of(Form::decorated)) {
      fail(
          "{} is not a plain number; list its symbol in the option units, the cell in missing or the column in "
          "text_columns, or set accounting if (5) and 5- are negative",
          describe(*decorated));
    }
  }

  // Under a wide header, short or empty rows make a large table from a small file.
  void limit_absent_cells() const {
    const std::int64_t cells = Shape{survey_.rows, column_count()}.size();
    Budget(options_.limits).charge_implied({std::max<std::int64_t>(cells - stored_cells_, 0)}, options_.dtype);
  }

  char find_decimal() const {
    const auto point = first_of(Form::point);
    const auto comma = first_of(Form::comma);
    if (options_.decimal) {
      if (const auto misfit = options_.decimal == '.' ? comma : point) {
        fail("{} does not suit the option decimal, {}; list it in missing, or the column in text_columns",
             describe(*misfit), quote({&*options_.decimal, 1}));
      }
      return *options_.decimal;
    }
    if (point && comma) {
      fail(
          "{} needs a decimal comma, but {} needs a decimal point; correct one, or list its column in the option "
          "text_columns",
          describe(*comma), describe(*point));
    }
    // Those who separate cells with commas write decimals with points, so there only a quoted 1,234 is in doubt.
    const bool expects_points = header().dialect.separator == ',' || is_arff();
    std::optional<Position> doubt;
    if (comma) {
      doubt = like_thousands(Form::either_comma, Form::comma);
    } else if (point) {
      if (!expects_points) doubt = like_thousands(Form::either_point, Form::point);
    } else {
      doubt = first_of(Form::either_comma);
      if (!doubt && !expects_points) doubt = first_of(Form::either_point);
    }
    if (doubt) fail("{} may have three decimals or a mark for thousands; set the option decimal", describe(*doubt));
    return comma ? ',' : '.';
  }

  // A column of such as 983 and 1,360 looks like thousands, even where other columns have that mark before decimals.
  std::optional<Position> like_thousands(Form either, Form decimal) const {
    for (const std::size_t column : number_columns_) {
      const Tally& tally = tallies_[column];
      if (tally.count(either) > 0 && tally.count(Form::whole) > 0 && tally.count(decimal) == 0)
        return Position{tally.first_line(either), column};
    }
    return std::nullopt;
  }

  // The earliest cell of this form in a column of numbers.
  std::optional<Position> first_of(Form form) const {
    std::optional<Position> first;
    for (const std::size_t column : number_columns_) {
      const Tally& tally = tallies_[column];
      if (tally.count(form) > 0 && (!first || tally.first_line(form) < first->line))
        first = {tally.first_line(form), column};
    }
    return first;
  }

  // A cell's place and text. Only an error needs the text, so it is read again rather than kept.
  std::string describe(const Position& position) const {
    Records record(path_, header().dialect.from_line(position.line), options_.limits);
    while (record.next() && record.line() < position.line) continue;
    return fmt::format("{}: {}", header().place(position.line, position.column), quote(record[position.column]));
  }

  const std::filesystem::path& path_;
  const CsvOptions& options_;
  Survey survey_;
  std::vector<Tally> tallies_;
  std::vector<std::size_t> number_columns_;  // Those whose cells are written as numbers, which booleans are not.
  std::int64_t stored_cells_ = 0;
  std::int64_t first_row_line_ = 0;
  std::optional<std::int64_t> first_empty_line_;
  Footer footer_;
};

}  // namespace

Survey survey_file(const std::filesystem::path& path, const CsvOptions& options) {
  return Surveyor(path, options).run();
}

}  // namespace lacuna::interop::csv
