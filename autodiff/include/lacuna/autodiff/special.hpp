#pragma once

#include "lacuna/autodiff/detail/map.hpp"

/// @file
/// Special functions of floating-point values, with derivatives of any order. They are element-wise ops, and take
/// numbers and masks as those do. Outside its domain, each gives NaN.
namespace lacuna {
namespace detail {
/// n, if `polygamma` takes it.
int polygamma_order(int n);
}  // namespace detail

/// The hyperbolic sine.
template <Value X> Result<X> sinh(const X& x) { return detail::map(detail::Function::sinh, x); }
/// The hyperbolic cosine.
template <Value X> Result<X> cosh(const X& x) { return detail::map(detail::Function::cosh, x); }
/// The inverse hyperbolic sine.
template <Value X> Result<X> asinh(const X& x) { return detail::map(detail::Function::asinh, x); }
/// The inverse hyperbolic cosine, from 1 up.
template <Value X> Result<X> acosh(const X& x) { return detail::map(detail::Function::acosh, x); }
/// The inverse hyperbolic tangent, from -1 to 1.
template <Value X> Result<X> atanh(const X& x) { return detail::map(detail::Function::atanh, x); }
/// 1 - erf(x), accurate where that is small.
template <Value X> Result<X> erfc(const X& x) { return detail::map(detail::Function::erfc, x); }
/// The inverse of `erf`, from -1 to 1.
template <Value X> Result<X> erfinv(const X& x) { return detail::map(detail::Function::erfinv, x); }
/// The logarithm of the standard normal distribution function, accurate in both tails.
template <Value X> Result<X> log_ndtr(const X& x) { return detail::map(detail::Function::log_ndtr, x, 0); }
/// The logarithm of the gamma function's magnitude.
template <Value X> Result<X> lgamma(const X& x) { return detail::map(detail::Function::lgamma, x); }
/// The derivative of `lgamma`. It is NaN at a negative whole number.
template <Value X> Result<X> digamma(const X& x) { return detail::map(detail::Function::polygamma, x, 0); }
/// Derivative n of `digamma`, for n from 0 to 100.
template <Value X> Result<X> polygamma(int n, const X& x) {
  return detail::map(detail::Function::polygamma, x, detail::polygamma_order(n));
}
/// sin(pi x) / (pi x), and 1 at 0.
template <Value X> Result<X> sinc(const X& x) { return detail::map(detail::Function::sinc, x, 0); }

/// x * log(y), but 0 where x is 0 and y is not NaN.
template <class X, class Y> Result<X, Y> xlogy(const X& x, const Y& y) {
  return detail::map(detail::Function::xlogy, x, y);
}
/// log(exp(a) + exp(b)), without overflow. Equal infinities share the gradient equally.
template <class A, class B> Result<A, B> logaddexp(const A& a, const B& b) {
  return detail::map(detail::Function::logaddexp, a, b);
}
/// sqrt(a * a + b * b), without overflow. Its derivatives are 0 at the origin.
template <class A, class B> Result<A, B> hypot(const A& a, const B& b) {
  return detail::map(detail::Function::hypot, a, b);
}

}  // namespace lacuna
