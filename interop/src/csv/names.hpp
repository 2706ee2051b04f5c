#pragma once

#include "interop/src/csv/header.hpp"

namespace lacuna::interop::csv {

/// A taller header needs the option `header_rows`.
inline constexpr int most_header_rows = 4;

/// Reads the names from the header's one or more rows, which start at `line`, and moves the dialect's first line past
/// them.
void read_names(const std::filesystem::path& path, std::int64_t line, const CsvOptions& options, Header& header);

/// Whether a header of several rows starts at `line`.
bool starts_tall_header(const std::filesystem::path& path, const Dialect& dialect, std::int64_t line,
                        const CsvOptions& options);

}  // namespace lacuna::interop::csv
