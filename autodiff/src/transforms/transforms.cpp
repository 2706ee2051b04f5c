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

Differentiated<std::vector<Var>> value_and_jacobian(const VarsFunction& f, const std::vector<Var>& xs) {
  const Evaluation evaluation("value_and_jacobian", f, xs);
  return {evaluation.value(), evaluation.jacobians()};
}

Differentiated<Var> value_and_jacobian(const VarFunction& f, const Var& x) {
  return only(value_and_jacobian(on_list(f), std::vector{x}));
}

Var jacobian(const VarFunction& f, const Var& x) { return Evaluation("jacobian", on_list(f), {x}).jacobians()[0]; }

Var hessian(const VarFunction& f, const Var& x) {
  const auto gradient = [&](const std::vector<Var>& at) {
    const Evaluation evaluation("hessian", on_list(f), at);
    return evaluation.pull(evaluation.unit_cotangent())[0];
  };
  return Evaluation("hessian", gradient, {x}).jacobians()[0];
}

// The gradient of f's slope along the directions. The Hessian is symmetric, so that is forward mode on the gradient,
// with no transposition to record.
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
