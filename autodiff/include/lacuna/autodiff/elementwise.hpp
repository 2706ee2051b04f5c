#pragma once

#include "lacuna/autodiff/detail/composite.hpp"
#include "lacuna/autodiff/detail/map.hpp"

/// @file
/// Element-wise ops. Operands broadcast as in NumPy and share one dtype; any but one may be a C++ number. With a Masked
/// among them, the result is a Masked that is valid where every operand is.
namespace lacuna {

/// |x|, with gradient 0 at 0.
template <Value X> Result<X> abs(const X& x) { return detail::map(detail::Function::abs, x); }
/// -x.
template <Value X> Result<X> neg(const X& x) { return detail::map(detail::Function::neg, x); }
/// x * x.
template <Value X> Result<X> square(const X& x) { return detail::map(detail::Function::square, x); }
/// The square root. Its gradient at 0 is infinite.
template <Value X> Result<X> sqrt(const X& x) { return detail::map(detail::Function::sqrt, x); }
/// 1 / sqrt(x).
template <Value X> Result<X> rsqrt(const X& x) { return detail::map(detail::Function::rsqrt, x); }
/// 1 / x.
template <Value X> Result<X> reciprocal(const X& x) { return detail::map(detail::Function::reciprocal, x); }
/// e to the power x.
template <Value X> Result<X> exp(const X& x) { return detail::map(detail::Function::exp, x); }
/// exp(x) - 1, accurate near 0.
template <Value X> Result<X> expm1(const X& x) { return detail::map(detail::Function::expm1, x); }
/// The natural logarithm.
template <Value X> Result<X> log(const X& x) { return detail::map(detail::Function::log, x); }
/// log(1 + x), accurate near 0.
template <Value X> Result<X> log1p(const X& x) { return detail::map(detail::Function::log1p, x); }
/// The sine of radians.
template <Value X> Result<X> sin(const X& x) { return detail::map(detail::Function::sin, x); }
/// The cosine of radians.
template <Value X> Result<X> cos(const X& x) { return detail::map(detail::Function::cos, x); }
/// The tangent of radians.
template <Value X> Result<X> tan(const X& x) { return detail::map(detail::Function::tan, x); }
/// The inverse sine.
template <Value X> Result<X> asin(const X& x) { return detail::map(detail::Function::asin, x); }
/// The inverse cosine. For the angle between vectors, `angle` has the better gradient.
template <Value X> Result<X> acos(const X& x) { return detail::map(detail::Function::acos, x); }
/// The inverse tangent.
template <Value X> Result<X> atan(const X& x) { return detail::map(detail::Function::atan, x); }
/// The hyperbolic tangent.
template <Value X> Result<X> tanh(const X& x) { return detail::map(detail::Function::tanh, x); }
/// The error function.
template <Value X> Result<X> erf(const X& x) { return detail::map(detail::Function::erf, x); }
/// 1 / (1 + exp(-x)).
template <Value X> Result<X> sigmoid(const X& x) { return detail::map(detail::Function::sigmoid, x); }
/// max(x, 0), with gradient 0 at 0.
template <Value X> Result<X> relu(const X& x) { return detail::map(detail::Function::relu, x); }
/// log(1 + exp(x)).
template <Value X> Result<X> softplus(const X& x) { return detail::map(detail::Function::softplus, x); }
/// x * sigmoid(x).
template <Value X> Result<X> silu(const X& x) { return detail::map(detail::Function::silu, x); }
/// x times the normal distribution function of x.
template <Value X> Result<X> gelu(const X& x) { return detail::map(detail::Function::gelu, x); }
/// GELU in its tanh approximation.
template <Value X> Result<X> gelu_tanh(const X& x) { return detail::map(detail::Function::gelu_tanh, x); }
/// x above 0, and exp(x) - 1 below.
template <Value X> Result<X> elu(const X& x) { return detail::map(detail::Function::elu, x); }
/// Rounds down.
template <Value X> Result<X> floor(const X& x) { return detail::map(detail::Function::floor, x); }
/// Rounds up.
template <Value X> Result<X> ceil(const X& x) { return detail::map(detail::Function::ceil, x); }
/// -1, 0 or 1; a NaN stays.
template <Value X> Result<X> sign(const X& x) { return detail::map(detail::Function::sign, x); }
/// Whether x is NaN.
template <Value X> Result<X> is_nan(const X& x) { return detail::map(detail::Function::is_nan, x); }
/// Whether x is neither NaN nor infinite.
template <Value X> Result<X> is_finite(const X& x) { return detail::map(detail::Function::is_finite, x); }
/// The opposite of a boolean.
template <Value X> Result<X> logical_not(const X& x) { return detail::map(detail::Function::logical_not, x); }

/// a + b.
template <class A, class B> Result<A, B> add(const A& a, const B& b) {
  return detail::map(detail::Function::add, a, b);
}
/// a - b.
template <class A, class B> Result<A, B> sub(const A& a, const B& b) {
  return detail::map(detail::Function::sub, a, b);
}
/// a * b.
template <class A, class B> Result<A, B> mul(const A& a, const B& b) {
  return detail::map(detail::Function::mul, a, b);
}
/// a / b. Integers round towards zero, as in C++, and a valid zero divisor is an error.
template <class A, class B> Result<A, B> div(const A& a, const B& b) {
  return detail::map(detail::Function::div, a, b);
}
/// a / b, rounded down.
template <class A, class B> Result<A, B> floor_div(const A& a, const B& b) {
  return detail::map(detail::Function::floor_div, a, b);
}
/// The remainder of `floor_div`, which has the sign of b.
template <class A, class B> Result<A, B> mod(const A& a, const B& b) {
  return detail::map(detail::Function::mod, a, b);
}
/// The remainder that has the sign of a.
template <class A, class B> Result<A, B> fmod(const A& a, const B& b) {
  return detail::map(detail::Function::fmod, a, b);
}
/// a to the power b.
template <class A, class B> Result<A, B> pow(const A& a, const B& b) {
  return detail::map(detail::Function::pow, a, b);
}
/// The larger. A NaN wins, and a tie shares the gradient equally.
template <class A, class B> Result<A, B> maximum(const A& a, const B& b) {
  return detail::map(detail::Function::maximum, a, b);
}
/// The smaller. A NaN wins, and a tie shares the gradient equally.
template <class A, class B> Result<A, B> minimum(const A& a, const B& b) {
  return detail::map(detail::Function::minimum, a, b);
}
/// The angle of the point (b, a).
template <class A, class B> Result<A, B> atan2(const A& a, const B& b) {
  return detail::map(detail::Function::atan2, a, b);
}
/// a * b, except that zero times infinity or NaN is zero: the product to use in a gradient rule.
template <class A, class B> Result<A, B> chain(const A& a, const B& b) {
  return detail::map(detail::Function::chain, a, b);
}
/// a == b, as booleans.
template <class A, class B> Result<A, B> equal(const A& a, const B& b) {
  return detail::map(detail::Function::equal, a, b);
}
/// a != b, as booleans.
template <class A, class B> Result<A, B> not_equal(const A& a, const B& b) {
  return detail::map(detail::Function::not_equal, a, b);
}
/// a < b, as booleans.
template <class A, class B> Result<A, B> less(const A& a, const B& b) {
  return detail::map(detail::Function::less, a, b);
}
/// a <= b, as booleans.
template <class A, class B> Result<A, B> less_equal(const A& a, const B& b) {
  return detail::map(detail::Function::less_equal, a, b);
}
/// a > b, as booleans.
template <class A, class B> Result<A, B> greater(const A& a, const B& b) {
  return detail::map(detail::Function::greater, a, b);
}
/// a >= b, as booleans.
template <class A, class B> Result<A, B> greater_equal(const A& a, const B& b) {
  return detail::map(detail::Function::greater_equal, a, b);
}
/// Whether both booleans are true.
template <class A, class B> Result<A, B> logical_and(const A& a, const B& b) {
  return detail::map(detail::Function::logical_and, a, b);
}
/// Whether either boolean is true.
template <class A, class B> Result<A, B> logical_or(const A& a, const B& b) {
  return detail::map(detail::Function::logical_or, a, b);
}
/// Whether two booleans differ.
template <class A, class B> Result<A, B> logical_xor(const A& a, const B& b) {
  return detail::map(detail::Function::logical_xor, a, b);
}

/// `a` where the boolean `condition` is true and `b` elsewhere. The result has the chosen operand's mask, and is
/// hidden where the condition is. If both are numbers it is f32, or i64 for two integers.
template <Value C, class A, class B> Result<C, A, B> where(const C& condition, const A& a, const B& b) {
  return detail::map(detail::Function::where, condition, a, b);
}

/// x limited to [low, high]. The gradient passes at the bounds.
template <Value X, class Low, class High> Result<X, Low, High> clip(const X& x, const Low& low, const High& high) {
  return detail::map(detail::Function::clip, x, low, high);
}

/// x above 0, and `slope * x` below.
template <Value X> Result<X> leaky_relu(const X& x, double slope = 0.01) {
  return detail::composite("leaky_relu", x, [&] { return where(greater(x, 0), x, mul(x, slope)); });
}

/// Whether x is plus or minus infinity.
template <Value X> Result<X> is_inf(const X& x) { return logical_not(logical_or(is_finite(x), is_nan(x))); }

/// Rounds to `digits` decimals, which may be negative. A half goes to the even side.
Var round(const Var& x, int digits = 0);
Masked round(const Masked& x, int digits = 0);

/// x in another dtype. A float becomes an integer by truncation, saturating, with 0 for NaN.
Var cast(const Var& x, DType dtype);
Masked cast(const Masked& x, DType dtype);

/// @{
/// The same as `neg`, `add`, `sub`, `mul` and `div`.
template <Value X> Result<X> operator-(const X& x) { return neg(x); }
template <class A, class B> Result<A, B> operator+(const A& a, const B& b) { return add(a, b); }
template <class A, class B> Result<A, B> operator-(const A& a, const B& b) { return sub(a, b); }
template <class A, class B> Result<A, B> operator*(const A& a, const B& b) { return mul(a, b); }
template <class A, class B> Result<A, B> operator/(const A& a, const B& b) { return div(a, b); }
/// @}

/// @{
/// These work entry by entry too, and give booleans. Both sides of `&&` and `||` are computed.
template <Value X> Result<X> operator!(const X& x) { return logical_not(x); }
template <class A, class B> Result<A, B> operator==(const A& a, const B& b) { return equal(a, b); }
template <class A, class B> Result<A, B> operator!=(const A& a, const B& b) { return not_equal(a, b); }
template <class A, class B> Result<A, B> operator<(const A& a, const B& b) { return less(a, b); }
template <class A, class B> Result<A, B> operator<=(const A& a, const B& b) { return less_equal(a, b); }
template <class A, class B> Result<A, B> operator>(const A& a, const B& b) { return greater(a, b); }
template <class A, class B> Result<A, B> operator>=(const A& a, const B& b) { return greater_equal(a, b); }
template <class A, class B> Result<A, B> operator&&(const A& a, const B& b) { return logical_and(a, b); }
template <class A, class B> Result<A, B> operator||(const A& a, const B& b) { return logical_or(a, b); }
/// @}

/// @{
/// These rebind the left side; the value that it had is not written to.
template <class A, class B> detail::Rebound<A, B>& operator+=(A& a, const B& b) { return a = add(a, b); }
template <class A, class B> detail::Rebound<A, B>& operator-=(A& a, const B& b) { return a = sub(a, b); }
template <class A, class B> detail::Rebound<A, B>& operator*=(A& a, const B& b) { return a = mul(a, b); }
template <class A, class B> detail::Rebound<A, B>& operator/=(A& a, const B& b) { return a = div(a, b); }
/// @}

}  // namespace lacuna
