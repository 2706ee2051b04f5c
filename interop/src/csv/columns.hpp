#pragma once

#include "interop/src/csv/survey.hpp"
#include "interop/src/csv/tally.hpp"

namespace lacuna::interop::csv {

/// Fills the survey's lists of numbers, text, times and booleans: by the options' schema if there is one, and otherwise
/// by what each column holds.
void assign_columns(std::span<const Tally> tallies, const CsvOptions& options, std::int64_t first_row_line,
                    Survey& survey);

}  // namespace lacuna::interop::csv
