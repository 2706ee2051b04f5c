#include "lacuna/autodiff/var.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/reads.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/tape_ops.hpp"

namespace lacuna {

using detail::fail;
using detail::VarAccess;

namespace {

Var as_leaf(const Var& x) { return VarAccess::make(VarAccess::tensor(x), detail::make_leaf(detail::spec_of(x)), 0); }

}  // namespace

const Tensor& detail::elements_of(const Var& x) {
  if (is_symbolic(x)) {
    fail(
        "cannot read {}: it is a value of a recording, by Graph::record, compile, a loop or a branch, and has no "
        "elements; name or return it, and use where or cond in place of if",
        describe(x));
  }
  static_cast<void>(VarAccess::tensor(x).view());  // Throws if there is no value.
  return VarAccess::tensor(x);
}

const Tensor& Var::value() const {
  const Tensor& elements = detail::elements_of(*this);
  if (detail::Reads* reads = detail::thread_context.reads) reads->note(*this);
  return elements;
}

Var track(const Var& x) {
  if (!is_floating(x.dtype())) fail("track: {} has no gradient, as only f32 and f64 do; use cast", detail::describe(x));
  return as_leaf(detach(x));
}

Var detach(const Var& x) {
  if (detail::Reads* reads = detail::thread_context.reads; reads != nullptr && x.is_tracked()) reads->cut_tape = true;
  Var constant = detail::is_symbolic(x) ? detail::apply(detail::detach_op, {x}) : Var(detail::elements_of(x));
  if (VarAccess::origin(x)) VarAccess::origin(constant) = detail::untracked(VarAccess::origin(x));
  return constant;
}

Var detail::fresh_alias(const Var& x) {
  if (!x.is_tracked()) return is_floating(x.dtype()) ? as_leaf(x) : x;
  const TrackingScope tracking(true);
  return apply(identity_op, {x});
}

std::string to_string(const Var& x) {
  return !x.has_value() || detail::is_symbolic(x) ? detail::describe(x) : to_string(detail::elements_of(x));
}

Var Operand::as(DType dtype) const {
  if (!is_number_) return value_;
  if (number_.is_floating() && !is_floating(dtype)) {
    fail("the floating scalar {} does not mix with {}; use cast", number_.as<double>(), dtype);
  }
  return Tensor::full({}, number_, dtype);
}

}  // namespace lacuna
