#pragma once

#include "lacuna/autodiff/detail/map.hpp"

/// @file
/// Log-densities, with their constants. Arguments broadcast, and any but one may be a C++ number. Those that are
/// floating-point share the result's dtype, and integers may stand beside them. With a Masked among them, the result is
/// a Masked that is valid where every argument is.
///
/// An observation that cannot occur gives -inf, with zero gradients. A parameter out of its range gives NaN. A scale, a
/// shape or a rate must be positive, and every parameter finite, unless its function says otherwise.
namespace lacuna {

/// Observations that are only known to lie from `low` to `high`, each a Var, a Masked or a number. A `low` of -inf is
/// left-censored, a `high` of +inf is right-censored, and equal bounds are an exact observation.
template <class Low, class High> struct Censored {
  /// The lower bounds.
  Low low;
  /// The upper bounds.
  High high;
};
template <class Low, class High> Censored(Low, High) -> Censored<Low, High>;

namespace detail {

enum class Density : std::uint8_t {
  normal,
  censored_normal,
  multivariate_normal,
  student_t,
  gamma,
  beta,
  poisson,
  negative_binomial,
};

Var plain_log_density(Density density, std::initializer_list<Argument> arguments);
Masked masked_log_density(Density density, std::initializer_list<Argument> arguments);

template <class... X> Result<X...> log_density_of(Density density, const X&... operands) {
  if constexpr (std::same_as<Result<X...>, Masked>) {
    return masked_log_density(density, {argument(operands)...});
  } else {
    return plain_log_density(density, {argument(operands)...});
  }
}

}  // namespace detail

/// The normal distribution.
template <class X, class M, class S> Result<X, M, S> normal_log_density(const X& x, const M& mean, const S& stddev) {
  return detail::log_density_of(detail::Density::normal, x, mean, stddev);
}

/// The logarithm of each interval's probability, or of the density where its bounds are equal. Bounds in the wrong
/// order give NaN.
template <class Low, class High, class M, class S>
Result<Low, High, M, S> normal_log_density(const Censored<Low, High>& x, const M& mean, const S& stddev) {
  return detail::log_density_of(detail::Density::censored_normal, x.low, x.high, mean, stddev);
}

/// For x [..., n], a mean that broadcasts with it, and a covariance [..., n, n] or one variance for all, it is [...].
/// A coordinate that is hidden in x, in the mean or on the diagonal is marginalised out. A row is hidden if none is
/// left, or if the covariance of two that are left is hidden. Their covariance must be positive definite, or it is an
/// error, and symmetric to within 0.01 of a correlation, or it gives NaN.
template <class X, class M, class C>
Result<X, M, C> multivariate_normal_log_density(const X& x, const M& mean, const C& covariance) {
  return detail::log_density_of(detail::Density::multivariate_normal, x, mean, covariance);
}

/// Student's t distribution. With infinite `degrees` of freedom it is the normal.
template <class X, class D, class L, class S>
Result<X, D, L, S> student_t_log_density(const X& x, const D& degrees, const L& location, const S& scale) {
  return detail::log_density_of(detail::Density::student_t, x, degrees, location, scale);
}

/// The gamma distribution, whose mean is shape / rate.
template <class X, class S, class R> Result<X, S, R> gamma_log_density(const X& x, const S& shape, const R& rate) {
  return detail::log_density_of(detail::Density::gamma, x, shape, rate);
}

/// The beta distribution, whose mean is a / (a + b).
template <class X, class A, class B> Result<X, A, B> beta_log_density(const X& x, const A& a, const B& b) {
  return detail::log_density_of(detail::Density::beta, x, a, b);
}

/// The Poisson distribution. The rate may be 0. Counts get no gradient, and a fraction cannot occur.
template <class K, class R> Result<K, R> poisson_log_density(const K& counts, const R& rate) {
  return detail::log_density_of(detail::Density::poisson, counts, rate);
}

/// The negative binomial distribution whose variance is mean + mean^2 / dispersion, with counts as for the Poisson. The
/// mean may be 0. With an infinite dispersion it is the Poisson.
template <class K, class M, class D>
Result<K, M, D> negative_binomial_log_density(const K& counts, const M& mean, const D& dispersion) {
  return detail::log_density_of(detail::Density::negative_binomial, counts, mean, dispersion);
}

}  // namespace lacuna
