#pragma once

#include <optional>
#include <string>
#include <string_view>

// The formats that a time can have, judging only by where its digits, letters and marks are.
namespace lacuna::interop::csv {

/// The same for all times that are written alike: "N-n-nTn:n" for 2004-03-10T18:00.
std::string time_shape(std::string_view text);

struct ShapeFormats {
  /// These differ only if day and month can change places.
  std::string day_first;
  std::string month_first;
  /// Times can share a column if this is the same. A spreadsheet that swaps day and month in some cells also spells
  /// those cells anew.
  std::string_view family;
};

std::optional<ShapeFormats> formats_of_shape(std::string_view shape);

}  // namespace lacuna::interop::csv
