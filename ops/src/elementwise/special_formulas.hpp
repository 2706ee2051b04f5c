#pragma once

// The special functions that the C library lacks, on one number.
namespace lacuna::kernels::special {

/// An `order` is that of a derivative. Any but a whole number from 0 to this gives NaN.
inline constexpr int highest_order = 128;

/// exp(-x^2), without the error of rounding the square.
double gaussian(double x);
double erfinv(double x);
/// Unlike std::lgamma, it writes no global.
double lgamma(double x);

double polygamma(double x, double order);
double log_ndtr(double x, double order);
double sinc(double x, double order);

double xlogy(double x, double y);
double logaddexp(double a, double b);

/// The derivatives by the first operand.
double logaddexp_slope(double a, double b);
double hypot_slope(double a, double b);

}  // namespace lacuna::kernels::special
