// How errors name values and calls.
#include "autodiff/src/engine/node.hpp"

namespace lacuna::detail {

std::string describe(const Var& x) {
  if (!x.has_value()) return "no value";
  const std::string type = type_text(VarAccess::tensor(x));
  const NodeHandle& node = VarAccess::node(x);
  return node && !node->name.empty() ? fmt::format("\"{}\" {}", node->name, type) : type;
}

std::string describe_call(std::string_view name, const Inputs& inputs) {
  constexpr int most_shown = 8;
  std::string list;
  for (int i = 0; i < std::min(inputs.size(), most_shown); ++i) list += (i > 0 ? ", " : "") + describe(inputs[i]);
  return fmt::format("{}({}{})", name, list, inputs.size() > most_shown ? ", ..." : "");
}

}  // namespace lacuna::detail
