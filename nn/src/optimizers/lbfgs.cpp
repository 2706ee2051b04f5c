#include "lacuna/nn/lbfgs.hpp"

#include <algorithm>
#include <deque>
#include <limits>

#include "autodiff/src/engine/transaction.hpp"
#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "nn/src/flat.hpp"
#include "nn/src/optimizers/line_search.hpp"
#include "nn/src/option_ranges.hpp"

namespace lacuna::nn {
namespace {

using detail::LinePoint;

double inner(const Var& a, const Var& b) { return sum(a * b).item(); }

/// The loss as a function of one f64 list of all the parameters' elements.
class Objective {
 public:
  Objective(std::vector<Parameter> parameters, std::function<Var()> loss)
      : parameters_(std::move(parameters)), loss_(std::move(loss)) {
    std::erase_if(parameters_, [](const Parameter& parameter) { return parameter.is_frozen(); });
    if (parameters_.empty()) detail::fail("lbfgs: there are no parameters that are not frozen");
  }

  Var position() const { return detach(detail::join_flat(values(), DType::f64)); }

  void move_to(const Var& position) {
    const std::vector<Var> parts = detail::split_flat(position, values());
    detail::Transaction transaction;
    for (std::size_t i = 0; i < parts.size(); ++i) parameters_[i].assign(parts[i]);
    transaction.commit();
  }

  LinePoint evaluate(const Var& origin, const Var& direction, double step) {
    move_to(origin + step * direction);
    ++evaluations_;
    const Var loss = loss_();
    const Gradients gradients = backward(loss);
    if (std::ranges::none_of(parameters_, [&](const Parameter& parameter) { return gradients.contains(parameter); })) {
      detail::fail("lbfgs: the loss depends on none of the parameters that are not frozen");
    }
    std::vector<Var> parts;
    parts.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) parts.push_back(gradients[parameter]);
    const Var gradient = detail::join_flat(parts, DType::f64);
    const double slope = inner(gradient, direction);
    const bool finite = std::isfinite(loss.item()) && std::isfinite(slope);
    return {step, finite ? loss.item() : std::numeric_limits<double>::infinity(), slope, gradient};
  }

  int evaluations() const { return evaluations_; }

 private:
  std::vector<Var> values() const { return {parameters_.begin(), parameters_.end()}; }

  std::vector<Parameter> parameters_;
  std::function<Var()> loss_;
  int evaluations_ = 0;
};

/// One past step, and how the gradient changed over it.
struct Secant {
  Var move;
  Var change;
  double curvature;  // Their inner product.
};

// The estimated inverse Hessian times minus the gradient, by the two-loop recursion. The newest secant is the first.
Var descent_direction(const std::deque<Secant>& secants, const Var& gradient) {
  Var direction = -gradient;
  if (secants.empty()) return direction;
  std::vector<double> shares;
  for (const Secant& secant : secants) {
    shares.push_back(inner(secant.move, direction) / secant.curvature);
    direction -= shares.back() * secant.change;
  }
  direction *= secants.front().curvature / inner(secants.front().change, secants.front().change);
  for (std::size_t i = secants.size(); i-- > 0;) {
    direction += (shares[i] - inner(secants[i].change, direction) / secants[i].curvature) * secants[i].move;
  }
  return direction;
}

// Keeps `position` at the last accepted step.
LbfgsResult minimize(Objective& objective, Var& position, const LbfgsOptions& options) {
  LinePoint here = objective.evaluate(position, 0 * position, 0);
  if (std::isinf(here.loss)) throw NonFiniteError("lbfgs: the loss or its gradient is not finite at the start");
  const auto is_flat = [&] { return max(abs(here.gradient)).item() <= options.gradient_tolerance; };

  std::deque<Secant> secants;
  int iterations = 0;
  bool converged = is_flat();
  while (!converged && iterations < options.max_iterations) {
    const Var direction = descent_direction(secants, here.gradient);
    here = {0, here.loss, inner(here.gradient, direction), here.gradient};
    bool met_finite_loss = false;
    bool met_upward_curve = false;
    const auto along = [&](double step) {
      LinePoint point = objective.evaluate(position, direction, step);
      met_finite_loss |= std::isfinite(point.loss);
      met_upward_curve |= point.slope > here.slope;
      return point;
    };
    // Until a secant gives the direction a scale, the step is kept short.
    const double unit = iterations == 0 ? std::min(1.0, 1 / sum(abs(here.gradient)).item()) : 1;
    const LinePoint next = options.fixed_step ? along(unit * *options.fixed_step) : search_line(along, here, unit);
    // A search that finds nothing lower has reached the floor of rounding only if the gradient shows a minimum too.
    if (!met_finite_loss || (next.step == 0 && !met_upward_curve)) break;

    Secant secant{next.step * direction, next.gradient - here.gradient, 0};
    secant.curvature = inner(secant.move, secant.change);
    position += secant.move;
    // Only a secant that curves upwards keeps the estimate positive definite.
    if (secant.curvature > 0) secants.push_front(std::move(secant));
    if (std::ssize(secants) > options.history) secants.pop_back();

    const bool stalled = std::abs(here.loss - next.loss) <= options.loss_tolerance * std::abs(here.loss);
    here = next;
    converged = stalled || is_flat();
    ++iterations;
  }
  return {here.loss, iterations, objective.evaluations(), converged};
}

}  // namespace

LbfgsResult lbfgs(const std::vector<Parameter>& parameters, const std::function<Var()>& loss,
                  const LbfgsOptions& options) {
  detail::require_not_negative("lbfgs: max_iterations", options.max_iterations);
  detail::require_positive("lbfgs: history", options.history);
  detail::require_not_negative("lbfgs: gradient_tolerance", options.gradient_tolerance);
  detail::require_not_negative("lbfgs: loss_tolerance", options.loss_tolerance);
  if (options.fixed_step) detail::require_positive("lbfgs: fixed_step", *options.fixed_step);
  if (!loss) detail::fail("lbfgs: the loss is an empty function");

  Objective objective(parameters, loss);
  Var position = objective.position();
  // However it ends, the last point that was tried need not be the last that was accepted.
  try {
    const LbfgsResult result = minimize(objective, position, options);
    objective.move_to(position);
    return result;
  } catch (...) {
    objective.move_to(position);
    throw;
  }
}

}  // namespace lacuna::nn
