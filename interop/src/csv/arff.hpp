#pragma once

#include "interop/src/csv/header.hpp"

namespace lacuna::interop::csv {

/// The names and kinds that a file in Weka's ARFF declares. Nothing if it does not start with `@relation`.
std::optional<Header> read_arff_header(const std::filesystem::path& path, const CsvOptions& options);

}  // namespace lacuna::interop::csv
