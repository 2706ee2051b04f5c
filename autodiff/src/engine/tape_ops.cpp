#include "autodiff/src/engine/tape_ops.hpp"

#include "autodiff/src/engine/rule.hpp"

namespace lacuna::detail {
namespace {

std::optional<Layout> same_layout(const Call& call) { return call[0].layout(); }

template <int Input> void pass_on_to(Backward& rule) { rule.give(Input, rule.upstream()); }

}  // namespace

constexpr Op identity_op{.name = "identity", .view = same_layout, .signature = "(...)", .gradient = pass_on_to<0>};
constexpr Op detach_op{.name = "detach", .view = same_layout, .signature = "(...)"};
constexpr Op read_as_op{
    .name = "read_as", .inputs = {2}, .view = same_layout, .signature = "(...)", .gradient = pass_on_to<1>};

Var read_as(const Var& value, const Var& anchor) {
  // A recording may be run where the parameter has been thawed.
  const bool may_be_tracked = anchor.has_value() && (anchor.is_tracked() || is_symbolic(anchor));
  return may_be_tracked ? apply(read_as_op, {value, anchor}) : detach(value);
}

}  // namespace lacuna::detail
