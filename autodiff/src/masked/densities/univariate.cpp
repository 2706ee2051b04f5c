// Where a formula is chosen entry by entry, the other is given harmless arguments. That is done by `where`, never by
// `maximum`, whose ties would halve a derivative.
#include <cmath>
#include <numbers>

#include "autodiff/src/masked/densities/formulas.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/special.hpp"

namespace lacuna::detail::densities {
namespace {

using In = const Var&;

// From here on, five terms of Stirling's series are exact in f64.
constexpr double large = 15;

// Stands for an infinite parameter. No f64 can tell the density there from its limit.
constexpr double boundless = 1e100;

// A product, so that the gradient is NaN too.
Var nan_unless(In is_allowed, In x) { return x * where(is_allowed, full({}, 1, x.dtype()), NAN); }

Var finite(In x) { return nan_unless(is_finite(x), x); }
Var positive(In x) { return nan_unless(logical_and(greater(x, 0), is_finite(x)), x); }
Var not_negative(In x) { return nan_unless(logical_and(greater_equal(x, 0), is_finite(x)), x); }
Var positive_or_infinite(In x) { return positive(where(greater(x, boundless), boundless, x)); }

Var is_infinite(In x) { return equal(abs(x), HUGE_VAL); }

// `density(x)`, but -inf where x cannot occur. There it is given `stand_in`, so only a bad parameter makes it NaN.
template <class Density> Var supported(In x, In cannot_occur, double stand_in, const Density& density) {
  const Var value = density(where(cannot_occur, stand_in, x));
  return where(logical_and(cannot_occur, equal(value, value)), -HUGE_VAL, value);
}

template <class Density> Var of_counts(In counts, In mean, const Density& density) {
  const Var k = detach(counts);
  const Var is_no_count = logical_or(logical_or(less(k, 0), less(floor(k), k)), equal(k, HUGE_VAL));
  return supported(k, logical_or(is_no_count, logical_and(equal(mean, 0), greater(k, 0))), 0, density);
}

// lgamma(x + 1) - (x + 1/2) log(x) + x - log(2 pi) / 2, for a large x.
Var stirling_remainder(In x) {
  const Var inverse = reciprocal(x);
  const Var s = square(inverse);
  return inverse * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s * (1.0 / 1188)))));
}

// lgamma(x + step) - lgamma(x) - step log(x), which vanishes as x grows.
Var log_gamma_ratio(In x, In step) {
  const Var is_large = greater(x, large);
  const Var far = where(is_large, x, large);
  const Var near = where(is_large, 1, x);
  const Var end = far + step;
  return where(is_large, (end - 0.5) * log1p(step / far) - step + (stirling_remainder(end) - stirling_remainder(far)),
               lgamma(near + step) - lgamma(near) - step * log(near));
}

// k log(mean) - mean - lgamma(k + 1) for a large k, in the saddle-point form, whose terms are no larger than the
// `excess`, k - mean. A caller may know that more exactly than it knows the two.
Var saddle_point(In k, In mean, In excess) {
  const Var is_close = less(abs(excess), k / 2);
  const Var log_ratio = where(is_close, log1p(-where(is_close, excess, 0) / k), log(mean / k));
  return k * log_ratio + excess - (0.5 * log(k) + log_root_two_pi + stirling_remainder(k));
}

// The same for any k from 0 up.
Var poisson_term(In k, In mean, In excess) {
  const Var is_large = greater(k, large);
  return where(is_large, saddle_point(where(is_large, k, large), where(is_large, mean, large), excess),
               xlogy(k, mean) - mean - lgamma(k + 1));
}

// The binomial log-probability of k successes and m failures, given how many of each are expected, and k's excess.
Var binomial_term(In k, In m, In expected_k, In expected_m, In excess) {
  const Var n = k + m;
  return poisson_term(k, expected_k, excess) +
         (poisson_term(m, expected_m, -excess) - poisson_term(n, n, full({}, 0, n.dtype())));
}

// log(1 + x^2), where the square may overflow.
Var log1p_square(In x) {
  const Var is_huge = greater(abs(x), boundless);
  return where(is_huge, 2 * log(abs(where(is_huge, x, 1))), log1p(square(where(is_huge, 0, x))));
}

// log(1 - exp(x)), for a negative x.
Var log_of_complement(In x) { return where(less(x, -std::numbers::ln2), log1p(-exp(x)), log(-expm1(x))); }

// The standard normal's log-probability from a to b. It is mirrored into the lower tail, where log_ndtr has its digits.
Var log_mass_between(In a, In b) {
  const Var is_mirrored = greater(a, -b);
  const Var upper = log_ndtr(where(is_mirrored, -a, b));
  const Var lower = log_ndtr(where(is_mirrored, -b, a));
  const Var is_open = equal(lower, -HUGE_VAL);
  return upper + where(is_open, 0, log_of_complement(where(is_open, -1, lower - upper)));
}

// The log of the standard normal's mean density over a narrow interval, from its Taylor series at the centre.
Var log_mean_density(In centre, In width) {
  const Var p = square(centre * width);
  const Var q = square(width);
  return -0.5 * square(centre) - log_root_two_pi + log1p((p - q) / 24 + (p * (p - 6 * q) + 3 * square(q)) / 1920);
}

}  // namespace

Var normal(In x, In mean, In stddev) {
  const Var scale = positive(stddev);
  return supported(x, is_infinite(x), 0,
                   [&](In y) { return -0.5 * square((y - finite(mean)) / scale) - (log(scale) + log_root_two_pi); });
}

Var censored_normal(In low, In high, In mean, In stddev) {
  const Var location = nan_unless(less_equal(low, high), finite(mean));
  const Var scale = positive(stddev);
  const Var is_exact = equal(low, high);
  const Var is_open_below = is_infinite(low);
  const Var is_open_above = is_infinite(high);
  const Var first = where(is_open_below, 0, low);
  const Var last = where(is_open_above, 0, high);
  return supported(first, logical_and(is_exact, is_open_below), 0, [&](In start) {
    const Var a = (start - location) / scale;
    const Var b = (last - location) / scale;
    const Var centre = (a + b) / 2;
    const Var span = last - start;
    // Below this width the difference of two masses loses more digits than the series. A NaN counts as narrow.
    const Var is_wide = greater(abs(span) / scale * (1 + abs(centre)), 0.02);
    const Var is_open = logical_and(logical_or(is_open_below, is_open_above), less(low, high));
    const Var by_masses = logical_or(is_wide, logical_and(is_open, equal(centre, centre)));
    const Var wide = log_mass_between(where(by_masses, where(is_open_below, -HUGE_VAL, a), -1),
                                      where(by_masses, where(is_open_above, HUGE_VAL, b), 1));
    const Var narrow = log_mean_density(centre, where(by_masses, 0, span) / scale) - log(scale) +
                       log(where(logical_or(by_masses, is_exact), 1, span));
    return where(by_masses, wide, narrow);
  });
}

Var student_t(In x, In degrees, In location, In scale) {
  const Var nu = positive_or_infinite(degrees);
  const Var sigma = positive(scale);
  const Var constant = log_gamma_ratio(nu / 2, full({}, 0.5, x.dtype())) - log(sigma) - log_root_two_pi;
  return supported(x, is_infinite(x), 0, [&](In y) {
    return constant - (nu + 1) / 2 * log1p_square((y - finite(location)) / sigma / sqrt(nu));
  });
}

Var gamma(In x, In shape, In rate) {
  const Var a = positive(shape);
  const Var b = positive(rate);
  const Var is_large = greater(a, large + 1);
  const Var k = where(is_large, a - 1, large);
  const Var vanishes = logical_or(logical_and(equal(x, 0), greater(a, 1)), equal(b * x, HUGE_VAL));
  return supported(x, logical_or(less(x, 0), vanishes), 1, [&](In y) {
    const Var scaled = b * y;
    const Var mean = where(is_large, scaled, large);
    return where(is_large, saddle_point(k, mean, k - mean) + log(b),
                 xlogy(a - 1, y) - scaled + (a * log(b) - lgamma(a)));
  });
}

Var beta(In x, In a, In b) {
  const Var p = positive(a);
  const Var q = positive(b);
  const Var is_ordered = less(p, q);
  const Var lesser = where(is_ordered, p, q);
  const Var larger = where(is_ordered, q, p);
  const Var log_beta = lgamma(lesser) - lesser * log(larger) - log_gamma_ratio(larger, lesser);
  const Var are_large = logical_and(greater(p, large + 1), greater(q, large + 1));
  const Var k = where(are_large, p - 1, large);
  const Var m = where(are_large, q - 1, large);
  const Var n = k + m;
  const Var vanishes = logical_or(logical_and(equal(x, 0), greater(p, 1)), logical_and(equal(x, 1), greater(q, 1)));
  return supported(x, logical_or(logical_or(less(x, 0), greater(x, 1)), vanishes), 0.5, [&](In y) {
    const Var z = where(are_large, y, 0.5);
    return where(are_large, binomial_term(k, m, n * z, n * (1 - z), k * (1 - z) - m * z) + log1p(n),
                 xlogy(p - 1, y) + chain(q - 1, log1p(-y)) - log_beta);
  });
}

Var poisson(In counts, In rate) {
  const Var mean = not_negative(rate);
  return of_counts(counts, mean, [&](In k) { return poisson_term(k, mean, k - mean); });
}

Var negative_binomial(In counts, In mean, In dispersion) {
  const Var mu = not_negative(mean);
  const Var r = positive_or_infinite(dispersion);
  return of_counts(counts, mu, [&](In k) {
    const Var share = r / (r + mu);
    const Var growth = (k + r) / (r + mu);
    // A count of 0 has its own formula, since models with a hurdle need the digits of a result near 0.
    return where(equal(k, 0), -r * log1p(mu / r),
                 binomial_term(k, r, mu * growth, r * growth, (k - mu) * share) - log1p(k / r));
  });
}

}  // namespace lacuna::detail::densities
