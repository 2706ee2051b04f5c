#pragma once

#include "lacuna/autodiff/masked.hpp"

// The log-densities, on values of one floating-point dtype. All but the normal ones need f64.
namespace lacuna::detail::densities {

inline constexpr double log_root_two_pi = 0.91893853320467274178;

Var normal(const Var& x, const Var& mean, const Var& stddev);
Var censored_normal(const Var& low, const Var& high, const Var& mean, const Var& stddev);
Var student_t(const Var& x, const Var& degrees, const Var& location, const Var& scale);
Var gamma(const Var& x, const Var& shape, const Var& rate);
Var beta(const Var& x, const Var& a, const Var& b);
Var poisson(const Var& counts, const Var& rate);
Var negative_binomial(const Var& counts, const Var& mean, const Var& dispersion);

/// The one that is not element-wise, and so has a mask rule of its own.
Masked multivariate_normal(const Masked& x, const Masked& mean, const Masked& covariance);

}  // namespace lacuna::detail::densities
