#pragma once

#include "interop/src/csv/sample.hpp"

namespace lacuna::interop::csv {

/// The top of the file within the lines of `lines`, cut by the separator and the quote that suit it. Throws if two
/// separators suit it equally.
Sample sample_in_best_dialect(const std::filesystem::path& path, const Dialect& lines, std::optional<char> separator,
                              const CsvOptions& options);

}  // namespace lacuna::interop::csv
