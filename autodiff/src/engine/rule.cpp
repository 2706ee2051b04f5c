#include "autodiff/src/engine/rule.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/observer.hpp"
#include "autodiff/src/engine/tape_ops.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "ops/src/elementwise/map.hpp"

namespace lacuna::detail {
namespace {

Integers sizes_of(const Spec& spec, const Tensor& saved) {
  return spec.shape.is_fixed() ? Integers(spec.shape) : detail::sizes_of(Var(saved));
}

void accumulate(Var& total, Var term) {
  if (!total.has_value()) {
    total = std::move(term);
    return;
  }
  const Tensor& sum = VarAccess::tensor(total);
  if (!thread_context.tracking && thread_context.observer == nullptr && !is_symbolic(total) && !is_symbolic(term) &&
      TensorAccess::is_writable(sum)) {
    return kernels::map(Function::add, sum, VarAccess::tensor(term), TensorAccess::ref(sum));
  }
  total = total + term;
}

}  // namespace

Var with_rows_added(const Var& table, const SparseGradient& addend) {
  return scatter_add(table, addend.rows, addend.values);
}

const Op& Backward::op() const { return *node_.op; }
const Attributes& Backward::attributes() const { return node_.attributes; }
const Var& Backward::input(int input) const { return node_.inputs[input].var; }
const Spec& Backward::spec(int input) const { return node_.inputs[input].spec; }
Integers Backward::sizes(int input) const { return sizes_of(spec(input), VarAccess::tensor(node_.inputs[input].var)); }

Var Backward::output(int output) const {
  const Node::Output& slot = node_.outputs[output];
  if (!thread_context.tracking || !is_floating(slot.spec.dtype)) return slot.saved;
  return VarAccess::make(slot.saved, share(node_), output);
}

Var Backward::upstream_or_zeros(int output) const {
  const Node::Output& slot = node_.outputs[output];
  return upstream(output).has_value() ? upstream(output) : zeros(sizes_of(slot.spec, slot.saved), slot.spec.dtype);
}

void Backward::give(int input, Var gradient) {
  if (!needs(input)) return;
  const Spec& wanted = spec(input);
  if (gradient.dtype() != wanted.dtype) fail("the rule gave {} for an input of {}", gradient.dtype(), wanted.dtype);
  if (Observer* observer = thread_context.observer) {
    const Override unobserved(thread_context.observer, nullptr);
    observer->gave(*this, gradient);
  }
  // These sums can overflow too, and are no steps of the rule.
  const Override outside(thread_context.inside_op, false);
  // Two open extents may differ at run time, where one was broadcast.
  if (gradient.shape() != wanted.shape || !wanted.shape.is_fixed()) gradient = sum_to(gradient, sizes(input));
  accumulate(*totals_[input], std::move(gradient));
}

Var Backward::take_total(int input) {
  if (!needs(input) || !totals_[input]->has_value()) return zeros(sizes(input), spec(input).dtype);
  if (Observer* observer = thread_context.observer) observer->took(*totals_[input]);
  return std::exchange(*totals_[input], Var());
}

}  // namespace lacuna::detail
