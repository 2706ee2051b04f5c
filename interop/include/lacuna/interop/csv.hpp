#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tuple>
#include <utility>
#include "lacuna/autodiff/masked.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

struct CsvOptions;
struct Table;

/// How one table was read, so that later files can be read the same way: see `CsvOptions::like`. It cannot be changed,
/// and copies are cheap. `<lacuna/interop/schema.hpp>` saves and loads it.
class Schema {
 public:
  /// A text column, and the labels that its codes count.
  struct Text {
    /// The column's name.
    std::string name;
    /// Code i stands for label i.
    std::vector<std::string> labels;
  };

  /// Of a table, and the options that it was read with.
  Schema(const Table& table, const CsvOptions& options);

  /// The names of the numeric columns.
  const std::vector<std::string>& columns() const;
  /// The text columns, with their labels.
  const std::vector<Text>& text_columns() const;
  /// All but `text_columns`, `last_line`, `limits`, `on_warning` and `like`.
  const CsvOptions& options() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

/// Something about a table that was read all the same, and that its user should know.
struct CsvWarning {
  /// The name of the column that it is about.
  std::string column;
  /// How many of its cells are concerned.
  std::int64_t cells = 0;
  /// Names the file, the column and the way out.
  std::string message;
};

/// A column to read as times.
struct TimeColumnOptions {
  /// Its name.
  std::string column;
  /// A second column, with the time of day. Its cell is joined to the first by a space.
  std::string clock = {};
  /// As for strftime, such as "%d/%m/%Y %H.%M.%S"; or "ms", "us" or "ns" for a count of those since 1970. Empty, it is
  /// ISO 8601, seconds, or another form that the column leaves in no doubt.
  std::string format = {};
};

/// What is left unset is found from the file. Where the file leaves doubt, the error names the option to set.
/// Lines are counted from 1, as an editor counts them.
struct CsvOptions {
  /// What means "missing" besides an empty cell, NA, N/A, NaN, null and ?. "-200" matches `-200,0` too.
  std::vector<std::string> missing = {};
  /// Columns that are text whatever they hold, such as postcodes.
  std::vector<std::string> text_columns = {};
  /// Whether text columns are read as category codes, or only named.
  bool categories = false;
  /// f32 or f64.
  DType dtype = DType::f32;

  /// A space also stands for the runs of spaces and tabs between aligned columns.
  std::optional<char> separator = std::nullopt;
  /// '.' or ','. The other may group thousands.
  std::optional<char> decimal = std::nullopt;
  /// Symbols to drop from before or after a number, such as "$", "%" or "kg".
  std::vector<std::string> units = {};
  /// Reads `(5)` and `5-` as -5.
  bool accounting = false;

  /// The line of the column names, or 0 if there are none.
  std::optional<std::int64_t> header_line = std::nullopt;
  /// The first and last lines of data, which leave out a row of units or of totals.
  std::optional<std::int64_t> first_line = std::nullopt;
  /// See `first_line`.
  std::optional<std::int64_t> last_line = std::nullopt;
  /// Whether an empty row before the last of the data is a row of missing cells. Unset, it is skipped, except in a
  /// table of one column, where it is an error.
  std::optional<bool> keep_empty_rows = std::nullopt;
  /// Lets rows differ in length. The cells that a row lacks are missing.
  bool ragged_rows = false;

  /// The most that is accepted from the file.
  Limits limits = {};

  /// Words such as "NA" that are labels in a text column. Among numbers they are still gaps.
  std::vector<std::string> keep_labels = {};
  /// The character around a cell that holds the separator: a double or a single quote.
  std::optional<char> quote = std::nullopt;
  /// How many rows hold the names. A column's cells in them are joined by spaces.
  std::optional<std::int64_t> header_rows = std::nullopt;
  /// Takes each warning of `load_csv`. Unset, they are printed on the standard error.
  std::function<void(const CsvWarning&)> on_warning = {};
  /// Gives the table this schema's columns, found by name, with its kinds and labels. Other columns are left out. A
  /// label that the schema lacks is hidden, and a warning counts its cells. The schema's options add to these.
  /// Further `text_columns` are read too, with labels of their own.
  std::optional<Schema> like = std::nullopt;
  /// Columns to read into `Table::time_columns`. If any are given, they take the place of the schema's.
  std::vector<TimeColumnOptions> times = {};
  /// Reads a column of true and false, or of yes and no, in any case, as the numbers 1 and 0.
  bool booleans = false;
  /// Drops the apostrophe that `save_csv` puts before a label or a name such as `=1+1`.
  bool escaped_text = false;
};

/// A column of a Table that is not numbers or times.
struct TextColumn {
  /// The column's name.
  std::string name;
  /// With `categories`: the distinct texts, sorted by their bytes. With `like`, they are the schema's.
  std::vector<std::string> labels;
  /// With `categories`: i64 [rows], the position of each row's text among the labels.
  Masked codes;
};

/// A column of a Table that `CsvOptions::times` asked for.
struct TimeColumn {
  /// The column's name.
  std::string name;
  /// i64 [rows], since the start of 1970 in UTC, hidden where a time is missing. A time without an offset is in UTC.
  Masked microseconds;
};

/// What `load_csv` gives: columns of numbers, of text and of times, all with the same rows.
struct Table {
  /// The numeric columns, [rows, columns], hidden where a cell is missing.
  Masked values;
  /// Their names. One that the file does not name is called such as "column 3".
  std::vector<std::string> columns;
  /// The columns of text. They have codes only with `CsvOptions::categories`.
  std::vector<TextColumn> text_columns;
  /// In the order of `CsvOptions::times`.
  std::vector<TimeColumn> time_columns = {};

  /// The values, the codes or the microseconds of the one column with this name, [rows].
  Masked column(std::string_view name) const;

  /// @cond internal
  // A structured binding takes the first three members, as it did when there were no others.
  template <std::size_t I, class Self>
  requires std::derived_from<std::remove_cvref_t<Self>, Table>
  friend auto&& get(Self&& table) {
    return std::forward<Self>(table).*std::get<I>(std::tuple(&Table::values, &Table::columns, &Table::text_columns));
  }
  /// @endcond
};

/// Reads a table whose cells are separated by commas, semicolons, tabs, pipes or spaces, or one in ARFF. The file may
/// be gzipped, and may be UTF-16 with a byte-order mark.
Table load_csv(const std::filesystem::path& path, const CsvOptions& options = {});

/// Copies a table byte for byte, except that each missing cell of a numeric column takes its number from `values`,
/// which has the shape of the Table's. A NaN leaves its cell missing. The write is atomic, and may replace `source`.
/// The copy of a gzipped table is gzipped if its name ends in ".gz".
void fill_csv(const std::filesystem::path& source, const std::filesystem::path& destination, const Tensor& values,
              const CsvOptions& options = {});

/// The same from the Table that `load_csv` gave under these options, once its gaps have been filled. Missing cells of
/// text take their labels too, and a boolean is true from 0.5 up. It leaves alone hidden entries, times, the text
/// columns that `filled` lacks, and cells whose label a schema lacks.
void fill_csv(const std::filesystem::path& source, const std::filesystem::path& destination, const Table& filled,
              const CsvOptions& options = {});

/// Writes the times, the text and then the numbers, with hidden cells empty. `load_csv` gives the same numbers and
/// times back. Text that a spreadsheet would run as a formula gets an apostrophe: see `CsvOptions::escaped_text`. A
/// name that ends in ".tsv" gives tabs for commas, and a further ".gz" gzips. The write is atomic.
void save_csv(const std::filesystem::path& path, const Table& table);

}  // namespace lacuna::interop

/// @cond internal
template <> struct std::tuple_size<lacuna::interop::Table> : std::integral_constant<std::size_t, 3> {};
template <std::size_t I> struct std::tuple_element<I, lacuna::interop::Table> {
  using type = std::remove_reference_t<decltype(get<I>(std::declval<lacuna::interop::Table&>()))>;
};
/// @endcond
