#pragma once

#include <functional>
#include <optional>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/autodiff/transforms.hpp"

/// @file
/// Iterative solvers, in f32 or f64. Failing to converge is an error that says how far it got.
namespace lacuna {

/// Options for `find_root`.
struct RootOptions {
  /// The search ends with a Newton step that is this small beside each unknown, once the next would be as small as its
  /// square. If absent, it is the square root of the dtype's epsilon, which leaves a simple root right to rounding.
  std::optional<double> tolerance = std::nullopt;
  /// The most Newton steps, after which it is an error.
  std::int64_t max_steps = 100;
};

/// An x near `guess` at which f, which gives as many elements as it takes, is zero. It takes Newton steps, halved until
/// they help. f is only recorded, like a loop's body, and derivatives of any order reach what it captures. For many
/// independent equations, use `vmap`.
Var find_root(const VarFunction& f, const Var& guess, const RootOptions& options = {});

/// Options for `odeint`.
struct OdeOptions {
  /// Each step's error in an entry y is kept near `absolute_tolerance + relative_tolerance * |y|`. If absent, the
  /// relative one is 1e-8 in f64 and 1e-5 in f32, and the absolute one a hundredth of that.
  std::optional<double> relative_tolerance = std::nullopt;
  /// See `relative_tolerance`.
  std::optional<double> absolute_tolerance = std::nullopt;
  /// From one of the times to the next, those that are rejected included.
  std::int64_t max_steps = 100'000;
};

/// Solves dy/dt = f(y, t) from y = `first` at times[0], and gives y at each of the times, as [times, ...]. It takes
/// adaptive steps of Dormand and Prince's method, forwards or backwards. f is only recorded, like a loop's body.
/// Derivatives, which are those of the steps that ran, reach `first`, the times and what f captures.
Var odeint(const std::function<Var(const Var& y, const Var& t)>& f, const Var& first, const Var& times,
           const OdeOptions& options = {});

/// Options for `levenberg_marquardt`.
struct LevenbergMarquardtOptions {
  /// It ends when a full step would change the residuals by less than this share of their length. If absent, that is
  /// the square root of the dtype's epsilon. It also ends where only rounding keeps it from that.
  std::optional<double> tolerance = std::nullopt;
  /// The most steps, after which it is an error.
  std::int64_t max_steps = 1000;
  /// The residuals are in units of their known standard errors. Otherwise that unit is estimated from their size.
  bool known_errors = false;
};

/// What `levenberg_marquardt` gives. All of these are constants.
struct LeastSquaresFit {
  /// The best that were found, in the shape of the guess.
  Var parameters;
  /// [n, n], for the flattened parameters. It is hidden for those that the data do not determine, and wholly hidden if
  /// no residual is to spare for estimating the errors.
  Masked covariance;
  /// Of the valid residuals at those parameters.
  double sum_of_squares = 0;
  std::int64_t residual_count = 0;  ///< How many residuals were valid.
  /// How many were taken.
  std::int64_t steps = 0;
};

/// The parameters near `guess` that minimise the sum of the squares of the valid residuals. It runs at once, and cannot
/// be recorded. No step may change which residuals are valid.
LeastSquaresFit levenberg_marquardt(const std::function<MaybeMasked(const Var&)>& residuals, const Var& guess,
                                    const LevenbergMarquardtOptions& options = {});

}  // namespace lacuna
