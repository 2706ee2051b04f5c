#pragma once

#include "lacuna/interop/csv.hpp"

namespace lacuna::interop::csv {

/// Where the metadata of a safetensors file holds a schema.
inline constexpr auto schema_key = "lacuna.schema";

/// The options, with what their schema adds to the lists and gives to those that are unset.
CsvOptions with_schema_options(CsvOptions options);

}  // namespace lacuna::interop::csv
