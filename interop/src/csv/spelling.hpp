#pragma once

#include <string>
#include <string_view>

#include "interop/src/csv/dialect.hpp"

// How a value is written so that it reads back the same.
namespace lacuna::interop::csv {

/// In few digits, with a decimal point.
std::string number_text(float number);
std::string number_text(double number);

/// What `number_text` gave, as a cell that leaves no doubt of the decimal mark.
std::string number_cell(std::string number, char decimal, const Dialect& dialect);

/// In the dialect's quotes.
std::string quoted_cell(std::string_view text, const Dialect& dialect);

/// In quotes only if it needs them.
std::string text_cell(std::string_view text, const Dialect& dialect);

/// With an apostrophe before it if it is like a formula.
std::string escaped(std::string_view text);

}  // namespace lacuna::interop::csv
