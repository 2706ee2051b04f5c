#include "lacuna/autodiff/transforms.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/transforms/evaluation.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace {

using detail::Evaluation;
using detail::on_list;

Differentiated<Var> only(const Differentiated<std::vector<Var>>& result) {
  return {result.value, result.derivative[0]};
}

Var jacobian_for(std::string_view caller, const VarsFunction& f, const Var& x) {
  const Evaluation evaluation(caller, f, {x});
  const Var value = evaluation.value();
  if (!value.shape().is_fixed()) {
    detail::fail("{}: takes a pass for each element of {}, so it cannot be recorded for any size", caller,
                 detail::describe(value));
  }
  const Var shape = concat({shape_of(value), shape_of(x)});
  if (value.size() == 0) return zeros(shape, x.dtype());
  const Var positions = reshape(arange(value.size()), value.shape());
  std::vector<Var> rows;
  rows.reserve(value.size());
  for (std::int64_t i = 0; i < value.size(); ++i) {
    rows.push_back(evaluation.pull(cast(equal(positions, i), value.dtype()))[0]);
  }
  return reshape(stack(rows), shape);
}

}  // namespace

Differentiated<std::vector<Var>> value_and_grad(const VarsFunction& f, const std::vector<Var>& xs) {
  const Evaluation evaluation("value_and_grad", f, xs);
  return {evaluation.value(), evaluation.pull(evaluation.unit_cotangent())};
}

Differentiated<Var> value_and_grad(const VarFunction& f, const Var& x) {
  return only(value_and_grad(on_list(f), std::vector{x}));
}

Differentiated<std::vector<Var>> vjp(const VarsFunction& f, const std::vector<Var>& xs, const Var& cotangent) {
  const Evaluation evaluation("vjp", f, xs);
  return {evaluation.value(), evaluation.pull(cotangent)};
}

Differentiated<Var> vjp(const VarFunction& f, const Var& x, const Var& cotangent) {
  return only(vjp(on_list(f), std::vector{x}, cotangent));
}

Differentiated<Var> jvp(const VarsFunction& f, const std::vector<Var>& xs, const std::vector<Var>& tangents) {
  const Evaluation evaluation("jvp", f, xs);
  return {evaluation.value(), evaluation.push(tangents)};
}

Differentiated<Var> jvp(const VarFunction& f, const Var& x, const Var& tangent) {
  return jvp(on_list(f), std::vector{x}, std::vector{tangent});
}

Var jacobian(const VarFunction& f, const Var& x) { return jacobian_for("jacobian", on_list(f), x); }

Var hessian(const VarFunction& f, const Var& x) {
  const auto gradient = [&](const std::vector<Var>& at) {
    const Evaluation evaluation("hessian", on_list(f), at);
    return evaluation.pull(evaluation.unit_cotangent())[0];
  };
  return jacobian_for("hessian", gradient, x);
}

// The gradient of f's slope along the directions.
std::vector<Var> hvp(const VarsFunction& f, const std::vector<Var>& xs, const std::vector<Var>& directions) {
  const auto slope = [&](const std::vector<Var>& at) {
    const Evaluation evaluation("hvp", f, at);
    evaluation.require_directions("direction", directions);
    const Var unit = evaluation.unit_cotangent();
    const std::vector<Var> gradients = evaluation.pull(unit);
    Var total = zeros_like(unit);
    for (std::size_t i = 0; i < at.size(); ++i) total += cast(sum(gradients[i] * directions[i]), total.dtype());
    return total;
  };
  const Evaluation evaluation("hvp", slope, xs);
  return evaluation.pull(evaluation.unit_cotangent());
}

Var hvp(const VarFunction& f, const Var& x, const Var& direction) {
  return hvp(on_list(f), std::vector{x}, std::vector{direction})[0];
}

}  // namespace lacuna
