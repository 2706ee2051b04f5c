#pragma once

#include <functional>
#include <vector>

#include "lacuna/autodiff/detail/nested_values.hpp"

/// @file
/// Derivatives of functions. Each works on untracked values and inside NoGrad. A result is tracked if an op's would be,
/// that is, if the arguments or anything that the function captures is tracked; so they nest to any depth. A function
/// that computes a Masked returns its `zero_filled()`.
namespace lacuna {

/// A function of one Var, as the transforms take it.
using VarFunction = std::function<Var(const Var&)>;
/// A function of a list of Vars, as the transforms take it.
using VarsFunction = std::function<Var(const std::vector<Var>&)>;

/// A function's value and one of its derivatives.
template <class Derivative> struct Differentiated {
  /// The function's result.
  Var value;
  /// A Var, or a list with one for each argument.
  Derivative derivative;
};

template <class Derivative> struct detail::Nested<Differentiated<Derivative>> {
  static void put(const Differentiated<Derivative>& pair, NestedValues& nested) {
    Nested<Var>::put(pair.value, nested);
    Nested<Derivative>::put(pair.derivative, nested);
  }
  static Differentiated<Derivative> take(NestedReader& reader) {
    return {Nested<Var>::take(reader), Nested<Derivative>::take(reader)};
  }
};

/// f(x), which has one element, and its gradient, in the shape of x.
Differentiated<Var> value_and_grad(const VarFunction& f, const Var& x);
Differentiated<std::vector<Var>> value_and_grad(const VarsFunction& f, const std::vector<Var>& xs);

/// f(x), and the gradient of sum(f(x) * cotangent). The cotangent has the dtype and shape of f(x).
Differentiated<Var> vjp(const VarFunction& f, const Var& x, const Var& cotangent);
Differentiated<std::vector<Var>> vjp(const VarsFunction& f, const std::vector<Var>& xs, const Var& cotangent);

/// f(x), and its rate of change along `tangent`, which has the dtype and shape of x.
Differentiated<Var> jvp(const VarFunction& f, const Var& x, const Var& tangent);
Differentiated<Var> jvp(const VarsFunction& f, const std::vector<Var>& xs, const std::vector<Var>& tangents);

/// Every first derivative: the axes of f(x), then those of x. Its cost grows with the smaller of their sizes.
Var jacobian(const VarFunction& f, const Var& x);

/// f(x) and its Jacobian, or one for each of `xs`.
Differentiated<Var> value_and_jacobian(const VarFunction& f, const Var& x);
Differentiated<std::vector<Var>> value_and_jacobian(const VarsFunction& f, const std::vector<Var>& xs);

/// Every second derivative of an f(x) that has one element: the axes of x, twice.
Var hessian(const VarFunction& f, const Var& x);

/// The Hessian times `direction`, which has the dtype and shape of x, without forming the Hessian.
Var hvp(const VarFunction& f, const Var& x, const Var& direction);
std::vector<Var> hvp(const VarsFunction& f, const std::vector<Var>& xs, const std::vector<Var>& directions);

/// Options for `check_gradients`.
struct GradientCheckOptions {
  /// Check derivatives up to this order.
  int order = 1;
  /// How far each element is moved to either side, times its magnitude if that is above 1.
  double step = 1e-6;
  /// The difference allowed, times the derivative's magnitude if that is above 1.
  double tolerance = 1e-6;
};

/// Compares the gradient of a fixed random weighting of f's elements with central differences, and throws an Error
/// that names the first element at which they differ. Floating-point inputs must be f64; others are passed as they
/// are. It calls f twice for each element and order.
void check_gradients(const VarFunction& f, const Var& x, GradientCheckOptions options = {});
void check_gradients(const VarsFunction& f, const std::vector<Var>& xs, GradientCheckOptions options = {});

}  // namespace lacuna
