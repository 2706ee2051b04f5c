#pragma once

#include <exception>
#include <span>
#include <vector>

#include "interop/src/csv/records.hpp"
#include "lacuna/interop/csv.hpp"

namespace lacuna::interop::csv {

/// What is kept of a record that is not empty.
struct Outline {
  std::int64_t line = 0;
  std::size_t cells = 0;
  std::size_t filled = 0;
  std::size_t numbers = 0;
  /// Zero if the first cell is empty.
  char first_character = 0;
  bool opens_single_quote = false;
  bool opens_double_quote = false;
  /// A cell ends in another separator, as when "1, 2" is cut at its space.
  bool has_stray_separator = false;
};

/// The top of a file, as one dialect cuts it.
struct Sample {
  Dialect dialect;
  std::vector<Outline> records;
  /// What ended it early, which matters only if the dialect is the right one.
  std::exception_ptr error;

  /// The commonest number of cells, from the first record that has several.
  std::size_t width() const;
};

Sample take_sample(const std::filesystem::path& path, const Dialect& dialect, const CsvOptions& options);

/// The commonest number of cells. Of equally common ones it is the first to be reached.
std::size_t usual_width(std::span<const Outline> records);

}  // namespace lacuna::interop::csv
