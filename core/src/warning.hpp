#pragma once

#include <fmt/core.h>

#include <cstdio>

#include "core/src/printable.hpp"

namespace lacuna::detail {

/// Writes a line on the standard error. A stream that is closed or full is no reason to fail.
inline void warn(std::string_view message) {
  std::fputs(fmt::format("lacuna: warning: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace lacuna::detail
