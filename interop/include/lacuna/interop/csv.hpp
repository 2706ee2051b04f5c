#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/interop/limits.hpp"

namespace lacuna::interop {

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
  std::optional<std::int64_t> last_line = std::nullopt;
  /// Whether an empty row before the last of the data is a row of missing cells. Unset, it is skipped, except in a
  /// table of one column, where it is an error.
  std::optional<bool> keep_empty_rows = std::nullopt;
  /// Lets rows differ in length. The cells that a row lacks are missing.
  bool ragged_rows = false;

  Limits limits = {};
};

struct TextColumn {
  std::string name;
  /// With `categories`: the distinct texts, sorted by their bytes.
  std::vector<std::string> labels;
  /// With `categories`: i64 [rows], the position of each row's text among the labels.
  Masked codes;
};

struct Table {
  /// The numeric columns, [rows, columns], hidden where a cell is missing.
  Masked values;
  /// Their names. One that the file does not name is called such as "column 3".
  std::vector<std::string> columns;
  std::vector<TextColumn> text_columns;

  /// The values or the codes of the one column with this name, [rows].
  Masked column(std::string_view name) const;
};

/// Reads a table whose cells are separated by commas, semicolons or tabs.
Table load_csv(const std::filesystem::path& path, const CsvOptions& options = {});

/// Copies a table byte for byte, except that each missing cell of a numeric column takes its number from `values`,
/// which has the shape of the Table's. A NaN leaves its cell missing. The write is atomic, and may replace `source`.
void fill_csv(const std::filesystem::path& source, const std::filesystem::path& destination, const Tensor& values,
              const CsvOptions& options = {});

}  // namespace lacuna::interop
