#pragma once

#include <string>

namespace lacuna::conformance {

/// Runs the case on one line of a file in every precision, layout and way. Gives what failed, or nothing if all holds.
std::string failure_of(const std::string& line);

}  // namespace lacuna::conformance
