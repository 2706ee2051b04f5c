#include "core/src/printable.hpp"

#include <fmt/format.h>

namespace lacuna::detail {

std::string printable(std::string_view name) {
  // fmt's escapes, without the quotes around them or the escapes that those quotes call for.
  const std::string quoted = fmt::format("{:?}", name);
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    text += quoted[i];
  }
  return text;
}

}  // namespace lacuna::detail
