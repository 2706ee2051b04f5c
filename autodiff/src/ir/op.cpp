#include "autodiff/src/ir/op.hpp"

#include "core/src/shape_rules.hpp"

namespace lacuna::detail {

std::string to_string(const Spec& spec) { return fmt::format("{}{}", spec.dtype, spec.shape); }

bool specs_agree(const Spec& a, const Spec& b) { return a.dtype == b.dtype && shapes_agree(a.shape, b.shape); }

void require_arity(const Op& op, int inputs) {
  if (inputs < op.inputs.least) fail("needs at least {} inputs, not {}", op.inputs.least, inputs);
  if (inputs > op.inputs.most) fail("takes at most {} inputs, not {}", op.inputs.most, inputs);
}

}  // namespace lacuna::detail
