#include <algorithm>
#include <cmath>
#include <random>

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/transforms/evaluation.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace {

using detail::Evaluation;
using detail::fail;

constexpr std::string_view checker_name = "check_gradients";

// From 0.5 to 1.5, so that no element of the function goes unseen and errors are unlikely to cancel.
Tensor weighting(const Var& value) {
  if (value.dtype() != DType::f64)
    fail("{}: the function must give f64, not {}", checker_name, detail::describe(value));
  std::minstd_rand engine;
  std::vector<double> weights(value.size());
  for (double& weight : weights) weight = 0.5 + static_cast<double>(engine()) / std::minstd_rand::modulus;
  return Tensor::from(weights, value.shape());
}

// The weighted gradients of f, end to end, as a function to check in turn.
VarsFunction gradient_of(VarsFunction f) {
  return [f = std::move(f)](const std::vector<Var>& xs) {
    const Evaluation evaluation(checker_name, f, xs);
    std::vector<Var> gradients = evaluation.pull(weighting(evaluation.value()));
    for (Var& gradient : gradients) gradient = reshape(gradient, {gradient.size()});
    return concat(gradients);
  };
}

std::string position_text(std::int64_t element, const Shape& shape) {
  Dims position(shape.rank(), 0);
  for (int axis = shape.rank() - 1; axis >= 0; element /= shape[axis--]) position[axis] = element % shape[axis];
  return detail::list_text(position);
}

// The slope of the weighted sum of f, as one element of one argument moves.
double central_difference(const VarsFunction& f, std::vector<Var> xs, std::size_t argument, std::int64_t element,
                          const Tensor& weights, double relative_step) {
  const Tensor middle = xs[argument].value().contiguous();
  const double x = middle.data<double>()[element];
  // A hidden entry may hold NaN.
  const double step = relative_step * (std::isfinite(x) ? std::max(1.0, std::abs(x)) : 1);
  const auto values_at = [&](double moved) {
    Tensor point = middle;
    point.mutable_ref().data<double>()[element] = moved;
    xs[argument] = point;
    return Evaluation(checker_name, f, xs).value().value().to_vector<double>();
  };
  const std::vector<double> above = values_at(x + step);
  const std::vector<double> below = values_at(x - step);
  if (std::ssize(above) != weights.size() || std::ssize(below) != weights.size()) {
    fail("{}: the function's result changes its size when an input moves by {}", checker_name, step);
  }
  double change = 0;
  for (std::size_t i = 0; i < above.size(); ++i) {
    if (above[i] != below[i]) change += weights.data<double>()[i] * (above[i] - below[i]);
  }
  return change / (2 * step);
}

// `positions` gives each argument's place among the checker_name's inputs.
void check_order(int order, const VarsFunction& f, const std::vector<Var>& xs,
                 const std::vector<std::size_t>& positions, const GradientCheckOptions& options) {
  const Evaluation evaluation(checker_name, f, xs);
  const Tensor weights = weighting(evaluation.value());
  const std::vector<Var> gradients = evaluation.pull(weights);
  for (std::size_t argument = 0; argument < xs.size(); ++argument) {
    const std::vector<double> claimed = gradients[argument].value().to_vector<double>();
    for (std::int64_t element = 0; element < std::ssize(claimed); ++element) {
      const double measured = central_difference(f, xs, argument, element, weights, options.step);
      const double allowed = options.tolerance * std::max(1.0, std::abs(measured));
      if (std::isfinite(measured) && std::abs(claimed[element] - measured) <= allowed) continue;
      fail("{}: at element {} of input {}, the derivative of order {} is {}, but central differences give {}",
           checker_name, position_text(element, xs[argument].shape()), positions[argument], order, claimed[element],
           measured);
    }
  }
}

}  // namespace

void check_gradients(const VarsFunction& f, const std::vector<Var>& xs, GradientCheckOptions options) {
  if (options.order < 1 || !(options.step > 0) || !(options.tolerance >= 0)) {
    fail("{}: needs an order from 1, a positive step and a tolerance from 0, not {}, {} and {}", checker_name,
         options.order, options.step, options.tolerance);
  }
  std::vector<Var> moved;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (xs[i].dtype() == DType::f32) {
      fail("{}: input {} is {}, whose rounding would swamp the differences; cast it to f64", checker_name, i,
           detail::describe(xs[i]));
    }
    if (xs[i].dtype() != DType::f64) continue;
    moved.push_back(xs[i]);
    positions.push_back(i);
  }
  if (moved.empty()) fail("{}: no input is f64, so there is nothing to check", checker_name);

  const NoGrad no_grad;
  VarsFunction checked = [&](const std::vector<Var>& floating) {
    std::vector<Var> all = xs;
    for (std::size_t i = 0; i < floating.size(); ++i) all[positions[i]] = floating[i];
    return f(all);
  };
  for (int order = 1; order <= options.order; ++order) {
    check_order(order, checked, moved, positions, options);
    checked = gradient_of(std::move(checked));
  }
}

void check_gradients(const VarFunction& f, const Var& x, GradientCheckOptions options) {
  check_gradients(detail::on_list(f), std::vector{x}, options);
}

}  // namespace lacuna
