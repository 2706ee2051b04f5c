#include "ops/src/elementwise/special_formulas.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace lacuna::kernels::special {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double density_at_zero = inv_sqrtpi * root_half;

// B(2), B(4) and so on. The next is lost in rounding wherever these are used.
constexpr std::array bernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                               5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// Taylor coefficients.
using Series = std::array<double, highest_order + 1>;

bool is_order(double order) { return order >= 0 && order <= highest_order && order == static_cast<int>(order); }

// n! / x^n, where either alone might overflow.
[[gnu::noinline]] double factorial_over_power(int n, double x) {
  double product = 1;
  for (int i = 1; i <= n; ++i) product *= i / x;
  return product;
}

// The first `terms` terms of coefficient k of a product.
[[gnu::noinline]] double convolved(const Series& a, const Series& b, int k, int terms) {
  double sum = 0;
  for (int i = 0; i < terms; ++i) sum += a[i] * b[k - i];
  return sum;
}

// sin(pi x) and its first three derivatives by the angle, for a finite x. Whole quarter turns come off exactly.
[[gnu::noinline]] std::array<double, 4> sine_cycle(double x) {
  const double within_turn = std::fmod(x, 2);
  const long quarters = std::lround(2 * within_turn);
  const double angle = pi * (within_turn - 0.5 * static_cast<double>(quarters));
  const std::array cycle{std::sin(angle), std::cos(angle), -std::sin(angle), -std::cos(angle)};
  return {cycle[quarters & 3], cycle[(quarters + 1) & 3], cycle[(quarters + 2) & 3], cycle[(quarters + 3) & 3]};
}

// exp(-scale x^2), for a scale that is a power of two.
[[gnu::noinline]] double bell(double x, double scale) {
  const double square = x * x;
  const double rough = std::exp(-scale * square);
  return rough == 0 ? 0 : rough - rough * scale * std::fma(x, x, -square);
}

// exp(a - b) for a <= b, without the error of rounding the difference.
[[gnu::noinline]] double exp_of_difference(double a, double b) {
  const double difference = a - b;
  const double rough = std::exp(difference);
  const double taken = a - difference;
  return rough == 0 ? 0 : rough + rough * ((a - (difference + taken)) + (taken - b));
}

// The Euler-Maclaurin corrections to the integral that stands for the sum of (x + k)^-(n + 1), in units of x^-n.
double sum_corrections(double x, int n) {
  const double step = 1 / (x * x);
  double factor = (n + 1) * step / 2;
  double sum = 0;
  double k = 2;
#pragma GCC unroll 1
  for (const double number : bernoulli) {
    sum += number * factor;
    factor *= step * ((n + k) * (n + k + 1) / ((k + 1) * (k + 2)));
    k += 2;
  }
  return sum + 0.5 / x;
}

// As digamma(x) - digamma(root), with x - root taken out of every term, which keeps the digits near the root.
double digamma_from_root(double x) {
  constexpr double root = 1.4616321449683622;
  constexpr double rest_of_root = 9.549995429965697e-17;
  constexpr int shift = 10;
  const double u = 1 / (x + shift);
  constexpr double v = 1 / (root + shift);
  double slope = 0.5;
  double quotient = u + v;  // (u^k - v^k) / (u - v)
  double power = 1;
  double k = 2;
#pragma GCC unroll 1
  for (const double number : bernoulli) {
    slope += number / k * quotient;
    power *= v * v;
    quotient = u * u * quotient + power * (u + v);
    k += 2;
  }
  slope *= u * v;
#pragma GCC unroll 1
  for (int i = shift - 1; i >= 0; --i) slope += 1 / ((x + i) * (root + i));
  const double distance = x - root - rest_of_root;
  return distance * slope + std::log1p(distance * v);
}

double polygamma_of_positive(double x, int n) {
  const double series_start = 10 + 2 * n;
  const int shift = x < series_start ? static_cast<int>(series_start - x) + 1 : 0;
  if (n == 0 && shift > 0) return digamma_from_root(x);
  const double corrections = sum_corrections(x + shift, n);
  if (n == 0) return std::log(x) - corrections;
  double sum = factorial_over_power(n, x + shift) * (1.0 / n + corrections);
  for (int i = shift - 1; i >= 0; --i) sum += factorial_over_power(n, x + i) / (x + i);
  return n % 2 == 1 ? sum : -sum;
}

// Derivative n of pi cot(pi x), from y' = -(pi^2 + y^2). The terms of each sum have one sign.
double cotangent_derivative(double x, int n) {
  const std::array cycle = sine_cycle(x);
  Series y;
  y[0] = pi * cycle[1] / cycle[0];
  for (int k = 0; k < n; ++k) y[k + 1] = -(convolved(y, y, k, k + 1) + (k == 0 ? pi * pi : 0)) / (k + 1);
  return y[n] * factorial_over_power(n, 1);
}

// The normal distribution's mass above x. Its tail would magnify the rounding of x / sqrt(2), so that is put back.
[[gnu::noinline]] double upper_tail(double x) {
  constexpr double rest_of_root_half = -4.833646656726457e-17;
  const double z = x * root_half;
  const double lost = std::fma(x, root_half, -z) + x * rest_of_root_half;
  return std::erfc(z) / 2 - lost * inv_sqrtpi * std::exp(-z * z);
}

// Derivative n of h = density / distribution function, from h' = -h (x + h). That sum cancels far below 0.
double hazard_derivative(double x, int n) {
  Series h;
  h[0] = density_at_zero * bell(x, 0.5) / upper_tail(-x);
  for (int k = 0; k < n; ++k) h[k + 1] = -(convolved(h, h, k, k + 1) + x * h[k] + (k > 0 ? h[k - 1] : 0)) / (k + 1);
  return h[n] * factorial_over_power(n, 1);
}

// The same below 0, where h = -x + m' / m for Mills' ratio m. The tails of Laplace's continued fraction for m are the
// ratios of its successive Taylor coefficients.
double far_hazard_derivative(double x, int n) {
  // Cut at depth d, the fraction is off by about exp(2 x sqrt(d)).
  const double reach = std::sqrt(n + 1.0) - 19 / x;
  Series m;
  double tail = 0;
  for (int k = static_cast<int>(reach * reach) + 10; k > 0; --k) {
    if (k <= n + 1) m[k] = 1 / (tail - x);
    tail = k / (tail - x);
  }
  m[0] = 1;
  Series quotient;
  for (int k = 0; k <= n; ++k) {
    m[k + 1] *= m[k];
    quotient[k] = (k + 1) * m[k + 1] - convolved(quotient, m, k, k);
  }
  return quotient[n] * factorial_over_power(n, 1) - (n == 0 ? x : n == 1 ? 1 : 0);
}

}  // namespace

double gaussian(double x) { return bell(x, 1); }

double erfinv(double x) {
  const double size = std::abs(x);
  if (!(size < 1)) return size == 1 ? x * HUGE_VAL : not_a_number;
  const bool is_central = size < 0.5;
  double y = size / (2 * inv_sqrtpi);
  if (!is_central) {
    // Winitzki's approximation, which has over two digits.
    constexpr double fitted = 0.147;
    const double depth = -std::log((1 - size) * (1 + size));
    const double middle = 2 / (pi * fitted) - depth / 2;
    y = std::sqrt(std::sqrt(middle * middle + depth / fitted) - middle);
  }
  // Each of Halley's steps triples the digits.
#pragma GCC unroll 1
  for (int step = 0; step < 3; ++step) {
    const double excess = is_central ? std::erf(y) - size : (1 - size) - std::erfc(y);
    const double newton = excess * std::exp(y * y) / (2 * inv_sqrtpi);
    y -= newton / (1 + y * newton);
  }
  return std::copysign(y, x);
}

double lgamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

double polygamma(double x, double order) {
  if (!is_order(order) || !(x > -HUGE_VAL)) return not_a_number;
  const int n = static_cast<int>(order);
  const bool is_odd = n % 2 == 1;
  // The two sides of a pole agree only for an odd order, and only a zero tells which side it is on.
  if (x <= 0 && x == std::floor(x)) return is_odd ? HUGE_VAL : x == 0 ? -1 / x : not_a_number;
  const double positive = polygamma_of_positive(x > 0 ? x : 1 - x, n);
  return x > 0 ? positive : (is_odd ? -positive : positive) - cotangent_derivative(x, n);
}

double log_ndtr(double x, double order) {
  if (!is_order(order)) return not_a_number;
  if (x > 40) return 0;
  const int n = static_cast<int>(order);
  // The continued fraction is slow near 0, so each order takes it only from where it must.
  const bool is_far = x < (n < 2 ? -20 : -1.5);
  const auto hazard = [&](int k) { return is_far ? far_hazard_derivative(x, k) : hazard_derivative(x, k); };
  if (n > 0) return hazard(n - 1);
  if (is_far) return -0.5 * x * x - std::log(hazard(0) / density_at_zero);
  return x > 0 ? std::log1p(-upper_tail(x)) : std::log(upper_tail(-x));
}

// The derivatives f of sin(u) / u obey u f(k) + k f(k - 1) = sin's derivative k. That is stable upwards while k < |u|,
// and downwards from any start above it.
double sinc(double x, double order) {
  if (!is_order(order) || std::isnan(x)) return not_a_number;
  if (std::isinf(x)) return 0;
  const int n = static_cast<int>(order);
  const std::array cycle = sine_cycle(x);
  const double u = pi * x;
  if (n == 0) return x == 0 ? 1 : cycle[0] / u;
  double f = 0;
  if (std::abs(u) < n + 1) {
    for (int k = 2 * n + 40; k > n; --k) f = (cycle[k % 4] - u * f) / k;
    return f * std::pow(pi, n);
  }
  for (int k = 0; k < n; ++k) f = (cycle[k % 4] - k * f) / u;
  return (cycle[n % 4] - n * f) * std::pow(pi, n - 1) / x;
}

double xlogy(double x, double y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); }

double logaddexp(double a, double b) {
  if (a == b) return a + std::numbers::ln2;
  const double high = a > b ? a : b;
  return high + std::log1p(exp_of_difference(a > b ? b : a, high));
}

double logaddexp_slope(double a, double b) {
  if (a == b) return 0.5;
  const double ratio = a > b ? exp_of_difference(b, a) : exp_of_difference(a, b);
  return (a > b ? 1 : ratio) / (1 + ratio);
}

double hypot_slope(double a, double b) {
  const double scale = std::fmax(std::abs(a), std::abs(b));
  if (scale == 0) return a + b;
  const auto scaled = [&](double side) { return std::isinf(side) ? std::copysign(1.0, side) : side / scale; };
  return scaled(a) / std::sqrt(scaled(a) * scaled(a) + scaled(b) * scaled(b));
}

}  // namespace lacuna::kernels::special
