#pragma once

#include <string>
#include <string_view>

namespace lacuna::detail {

/// A user's name on one line, which cannot steer a terminal: what is not printable UTF-8 becomes `\n`, `\xff` and the
/// like.
std::string printable(std::string_view name);

}  // namespace lacuna::detail
