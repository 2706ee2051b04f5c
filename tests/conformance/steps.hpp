#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <variant>
#include <vector>

#include "lacuna/autodiff/masked.hpp"

namespace lacuna::conformance {

/// An input or a step's result.
using Item = std::variant<Var, Masked>;

/// Calls the public function that a step names. A fault in the case itself, such as an unknown op, throws something
/// other than an Error, so that it cannot pass for the refusal that a case expects.
Item run_step(const std::string& op, const std::vector<Item>& operands, const nlohmann::json& attributes);

}  // namespace lacuna::conformance
