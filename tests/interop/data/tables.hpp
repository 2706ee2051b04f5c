#pragma once

#include "lacuna/interop/csv.hpp"
#include "tests/interop/data/files.hpp"

// Reads tables from their text.
namespace lacuna::test {

using interop::CsvOptions;
using interop::CsvWarning;
using interop::Table;
using Names = std::vector<std::string>;

inline Table read(std::string_view text, CsvOptions options = {}) {
  options.dtype = DType::f64;
  return interop::load_csv(ScratchFile(text), options);
}

inline Entries numbers(std::string_view text, const CsvOptions& options = {}) {
  return entries(read(text, options).values);
}

inline std::string filled(std::string_view text, const Tensor& values, const CsvOptions& options = {}) {
  const ScratchFile file(text);
  interop::fill_csv(file, file, values, options);
  return file.contents();
}

/// Those of the first text column.
inline Names labels(std::string_view text, CsvOptions options = {}) {
  options.categories = true;
  return read(text, options).text_columns.at(0).labels;
}

inline std::vector<CsvWarning> warnings(std::string_view text, CsvOptions options = {}) {
  std::vector<CsvWarning> found;
  options.on_warning = [&](const CsvWarning& warning) { found.push_back(warning); };
  interop::load_csv(ScratchFile(text), options);
  return found;
}

}  // namespace lacuna::test
