// The special functions that ONNX lacks, as series. Those that need no Erf, which onnxruntime has only for f32, work in
// f64, since their terms cancel.
#include <cmath>
#include <numbers>

#include "interop/src/onnx_export/converter.hpp"
#include "lacuna/autodiff/special.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;
using Coefficients = std::vector<double>;  // From the constant term up.
using std::numbers::pi;

Var polynomial_at(const Var& x, const Coefficients& coefficients) {
  Var value = full({}, coefficients.back(), x.dtype());
  for (auto next = coefficients.rbegin() + 1; next != coefficients.rend(); ++next) value = value * x + *next;
  return value;
}

// Which derivative of its function the op is.
int order_of_derivative(S step, int highest) {
  if (detail::is_symbolic(step[1]) || step[1].size() != 1) throw UnsupportedError("with an order found at run time");
  const double order = step[1].item();
  if (!(order >= 0 && order <= highest)) throw UnsupportedError(fmt::format("beyond its derivative {}", highest));
  return static_cast<int>(order);
}

// sin(pi x) and cos(pi x), each exactly 0 where it should be.
struct HalfTurns {
  explicit HalfTurns(const Var& x) {
    const Var whole = round(x);
    const Var rest = x - whole;
    const Var parity = 1 - 2 * (whole - 2 * floor(whole / 2));
    sine = parity * sin(pi * rest);
    cosine = parity * sin(pi * (0.5 - where(less(rest, 0), -rest, rest)));
  }

  Var sine, cosine;
};

// Derivative m of Stirling's corrections to lgamma, the sum of B(2k) / (2k (2k - 1) x^(2k - 1)), without its sign.
Var stirling_corrections(const Var& x, int m) {
  Coefficients terms{1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  for (std::size_t k = 0; k < terms.size(); ++k) {
    for (int i = 0; i < m; ++i) terms[k] *= 2 * static_cast<double>(k) + 1 + i;
  }
  return polynomial_at(reciprocal(square(x)), terms) * pow(x, -m - 1);
}

// x, x + 1 and so on along a new last axis: the steps up to where Stirling's series holds.
Var rungs_from(const Var& x, int count) { return unsqueeze(x, -1) + arange(count, DType::f64); }

Var log_gamma(S step) {
  constexpr int shift = 10;
  const Var x = cast(step[0], DType::f64);
  const Var positive = where(less(x, 0), 1 - x, x);
  const Var far = positive + shift;
  const Var direct = (far - 0.5) * (log(far) - 1) + (std::log(2 * pi) - 1) / 2 + stirling_corrections(far, 0) -
                     sum(log(rungs_from(positive, shift)), -1);
  const Var reflected = log(pi / abs(HalfTurns(x).sine)) - direct;
  return where(equal(abs(x), infinity), infinity, where(less(x, 0), reflected, direct));
}

// Derivative n of pi cot(pi x), as a polynomial in the cotangent c, from c' = -pi (1 + c^2).
Coefficients cotangent_derivative(int n) {
  Coefficients terms{0, pi};
  for (int order = 0; order < n; ++order) {
    Coefficients next(terms.size() + 1);
    for (std::size_t k = 1; k < terms.size(); ++k) {
      for (const std::size_t power : {k - 1, k + 1}) next[power] -= pi * static_cast<double>(k) * terms[k];
    }
    terms = std::move(next);
  }
  return terms;
}

Var polygamma_series(S step) {
  // Beyond it, the powers in the series leave the range of f64 before the result does.
  const int n = order_of_derivative(step, 20);
  const int shift = 10 + 2 * n;
  const double factorial = std::tgamma(n + 1);
  const double parity = n % 2 == 0 ? 1 : -1;
  const Var x = cast(step[0], DType::f64);
  const Var positive = where(greater(x, 0), x, 1 - x);
  const Var far = positive + shift;
  const Var integral = n == 0 ? -log(far) : factorial / n * pow(far, -n);
  const Var direct = -parity * (integral + stirling_corrections(far, n + 1) +
                                factorial * (pow(far, -n - 1) / 2 + sum(pow(rungs_from(positive, shift), -n - 1), -1)));
  const HalfTurns turns(x);
  const Var reflected = parity * direct - polynomial_at(turns.cosine / turns.sine, cotangent_derivative(n));
  const Var at_pole = n % 2 == 1 ? full({}, infinity, DType::f64) : where(equal(x, 0), -reciprocal(x), NAN);
  return where(greater(x, 0), direct, where(equal(turns.sine, 0), at_pole, reflected));
}

// The derivatives f of sin(u) / u obey u f(k) + k f(k - 1) = sin's derivative k. That cancels near 0, where Taylor's
// series takes over.
Var sinc_series(S step) {
  const int n = order_of_derivative(step, 6);
  const Var x = cast(step[0], DType::f64);
  const Var u = pi * x;
  const HalfTurns turns(x);
  Var far = turns.sine / u;
  for (int k = 1; k <= n; ++k) far = ((k % 4 < 2 ? 1 : -1) * (k % 2 == 0 ? turns.sine : turns.cosine) - k * far) / u;
  Coefficients terms;
  for (int power = n % 2; power < 20; power += 2)
    terms.push_back(((power + n) % 4 == 0 ? 1 : -1) / ((power + n + 1) * std::tgamma(power + 1)));
  const Var series = polynomial_at(square(u), terms);
  const Var near = n % 2 == 0 ? series : u * series;
  return std::pow(pi, n) * where(less(abs(u), 1), near, where(equal(abs(x), infinity), 0, far));
}

// In terms of the density over the mass beyond t = |x|. Far from 0 both underflow, and their ratio is t and a
// continued fraction. Near it, the mass within t is the density times t + t^3 / 3 + t^5 / 15 and so on.
Var log_normal_distribution(S step) {
  const int n = order_of_derivative(step, 2);
  const Var x = cast(step[0], DType::f64);
  const Var is_above = greater(x, 0);
  const Var t = where(is_above, x, -x);
  const Var is_far = greater(t, 3);
  Var fraction = t;
  for (int depth = 50; depth > 1; --depth) fraction = depth / fraction + t;
  const Var excess = reciprocal(fraction);
  Coefficients terms{1};
  for (int odd = 3; odd < 70; odd += 2) terms.push_back(terms.back() / odd);
  const Var log_density = -square(x) / 2 - std::log(2 * pi) / 2;
  const Var density = exp(log_density);
  const Var tail = where(is_far, density / (t + excess), 0.5 - density * t * polynomial_at(square(t), terms));
  if (n == 0) return where(is_above, log1p(-tail), where(is_far, log_density - log(t + excess), log(tail)));
  Var slope = where(is_above, density / (1 - tail), where(is_far, t + excess, density / tail));
  if (n == 1) return slope;
  const Var factor = where(less(x, -3), excess, slope + x);
  return where(equal(x, -infinity), -1, -detail::map(detail::Function::chain, slope, factor));
}

// Winitzki's approximation has over two digits, and each of Halley's steps triples them.
Var inverse_erf(S step) {
  constexpr double fitted = 0.147;
  constexpr double slope_at_zero = 2 * std::numbers::inv_sqrtpi;
  const Var is_negative = less(step[0], 0);
  const Var size = where(is_negative, -step[0], step[0]);
  const Var is_central = less(size, 0.5);
  const Var depth = -log((1 - size) * (1 + size));
  const Var middle = 2 / (pi * fitted) - depth / 2;
  Var y = where(is_central, size / slope_at_zero, sqrt(sqrt(square(middle) + depth / fitted) - middle));
  for (int left = size.dtype() == DType::f64 ? 3 : 2; left > 0; --left) {
    const Var newton = where(is_central, erf(y) - size, (1 - size) - erfc(y)) * exp(square(y)) / slope_at_zero;
    y = y - newton / (1 + y * newton);
  }
  y = where(equal(size, 1), infinity, y);
  return where(is_negative, -y, y);
}

}  // namespace

Converters special_converters() {
  return {{"lgamma", log_gamma},
          {"polygamma", polygamma_series},
          {"sinc", sinc_series},
          {"log_ndtr", log_normal_distribution},
          {"erfinv", inverse_erf}};
}

}  // namespace lacuna::interop::onnx_export
