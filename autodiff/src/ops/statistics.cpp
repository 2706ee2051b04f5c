#include "lacuna/autodiff/statistics.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/shapes.hpp"

// Each statistic is one template for Var and Masked, so the ops that it is composed of supply its mask rule.
namespace lacuna {
namespace {

using detail::fail;

constexpr ReduceOptions in_place{.keep_dims = true};

template <class X> void require_floats(const X& x) {
  if (!is_floating(x.dtype())) fail("needs f32 or f64, not {}{}; use cast", x.dtype(), x.shape());
}

/// Runs the body of a statistic that needs floating-point terms, as one op.
template <class X, class Body> X on_floats(std::string_view name, const X& x, const Body& body) {
  return detail::composite(name, x, [&] {
    require_floats(x);
    return body();
  });
}

/// For a reduction whose result must broadcast against its terms for a while. `finished` ends that.
template <class Options> ReduceOptions keeping_dims(const Options& options) {
  return {.keep_dims = true, .missing = options.missing};
}

template <class X, class Options> X finished(const X& kept, const Axes& axes, const Options& options) {
  return options.keep_dims ? kept : squeeze(kept, axes);
}

/// `function(x)`, but a constant 0 where x is 0. The function never sees that point, so no derivative is infinite.
template <class X, class Function> X unless_zero(const X& x, const Function& function) {
  const X is_zero = equal(x, 0);
  return where(is_zero, 0, function(where(is_zero, 1, x)));
}

/// A constant near the largest magnitude. It is a power of two, so that dividing by it rounds nothing.
template <class X> X scale_of(const X& x, const Axes& axes) {
  const double least = detail::traits_of(x.dtype()).least_normal;
  const X peak = clip(max(abs(detach(x)), axes, in_place), 2 * least, 1 / least);
  return pow(2, floor(log(peak) * std::numbers::log2e));
}

template <class X> X length(const X& x, const Axes& axes, ReduceOptions options) {
  const X scale = scale_of(x, axes);
  const X squares = squared_norm(x / scale, axes, keeping_dims(options));
  return finished(scale * unless_zero(squares, [](const X& positive) { return sqrt(positive); }), axes, options);
}

/// x over its length, or zeros.
template <class X> X direction(const X& x, const Axes& axes) {
  const X scaled = x / scale_of(x, axes);
  return unless_zero(squared_norm(scaled, axes, in_place), [&](const X& squares) { return scaled / sqrt(squares); });
}

/// The directions of a and b over the terms that they share.
template <class X> std::pair<X, X> directions(const X& a, const X& b, const Axes& axes) {
  require_floats(a);
  // Whatever the operands hold, these are zeros with their common shape, mask and axis names.
  const X common = chain(chain(0, detach(a)), detach(b));
  return {direction(a + common, axes), direction(b + common, axes)};
}

Var only_where(const Var& defined, const Var& x) { return where(defined, x, std::numeric_limits<double>::quiet_NaN()); }
Masked only_where(const Var& defined, const Masked& x) { return mask(x, defined); }

/// The first pass of a variance.
template <class X> class Deviations {
 public:
  Deviations(const X& x, const Axes& axes, VarianceOptions options)
      : axes_(axes), options_{.keep_dims = options.keep_dims, .missing = options.missing} {
    if (options.correction < 0) fail("the correction is {}, but cannot be negative", options.correction);
    center_ = mean(x, axes, keeping_dims(options));
    deviations_ = x - center_;
    const Var terms = count(x, axes, {.keep_dims = options.keep_dims}) - options.correction;
    divisor_ = only_where(greater(terms, 0), X(cast(terms, x.dtype())));
  }

  X variance() const { return squared_norm(deviations_, axes_, options_) / divisor_; }
  X stddev() const {
    // Centred once more, since a rounded mean would leave equal terms with a spread just above the kink at 0.
    return length(deviations_ - mean(deviations_, axes_, in_place), axes_, options_) / sqrt(divisor_);
  }
  X center() const { return finished(center_, axes_, options_); }

 private:
  const Axes& axes_;
  ReduceOptions options_;
  X center_;
  X deviations_;
  X divisor_;
};

template <class X> X scaled_stddev(const X& x, const Axes& axes, VarianceOptions options) {
  // Large terms are shrunk first, since their sum and their deviations can overflow where the result does not.
  const X scale = maximum(scale_of(x, axes), 1);
  return finished(scale, axes, options) * Deviations(x / scale, axes, options).stddev();
}

template <class X> Moments<X> moments_of(const X& x, const Axes& axes, VarianceOptions options) {
  Moments<X> moments;
  moments.variance = on_floats("moments", x, [&] {
    const Deviations deviations(x, axes, options);
    moments.mean = deviations.center();
    return deviations.variance();
  });
  return moments;
}

template <class X> X shifted_logsumexp(const X& x, const Axes& axes, ReduceOptions options) {
  const X peak = max(x, axes, keeping_dims(options));
  const X is_infinite = is_inf(peak);
  const X shift = where(is_infinite, 0, detach(peak));
  const X shares = exp(x - shift);
  // The logarithm is kept from 0, where its slope is infinite.
  const X total = where(is_infinite, 1, sum(shares, axes, in_place));

  // A total near 1 has rounded the lesser terms away, so they are then summed apart from the peak. The factor is 1, and
  // gives the peak its slope. In a larger total that slope would be a small difference, and lose its digits.
  const X lesser = where(is_infinite, 0, sum(where(equal(x, peak), 0, shares), axes, in_place));
  const X beside_peak = peak + log1p(lesser * exp(shift - where(is_infinite, 0, peak)));
  const X result = where(less(total, 1.5), beside_peak, shift + log(total));

  // With no weight anywhere, no term has a slope.
  constexpr double lowest = -std::numeric_limits<double>::infinity();
  return finished(where(equal(result, lowest), lowest, result), axes, options);
}

enum class End : std::uint8_t { first, last };

template <class X> X index_of(End end, const X& condition, const Axes& axis, ReduceOptions options) {
  const X found = any(condition, axis, options);
  // A hidden term is no hit but still takes up a position, so the counting is done without the mask.
  const Masked hits(not_equal(detail::terms_of(condition, options.dtype), 0));
  const Integers along = detail::IntegersAccess::resolve(axis, hits.rank(), detail::MaskedAccess::names(hits).get());
  if (along.size() != 1) fail("needs one axis, not {}", along.size());

  const Var passed = cumsum(cast(hits.zero_filled(), DType::i64), along, {.reverse = end == End::last});
  const ReduceOptions counting{.keep_dims = options.keep_dims};
  const Var position =
      end == End::first ? count_nonzero(equal(passed, 0), along, counting) : count_nonzero(passed, along, counting) - 1;
  return where(found, position, -1);
}

}  // namespace

Var variance(const Var& x, const Axes& axes, VarianceOptions options) {
  return on_floats("variance", x, [&] { return Deviations(x, axes, options).variance(); });
}
Masked variance(const Masked& x, const Axes& axes, VarianceOptions options) {
  return on_floats("variance", x, [&] { return Deviations(x, axes, options).variance(); });
}

Var stddev(const Var& x, const Axes& axes, VarianceOptions options) {
  return on_floats("stddev", x, [&] { return scaled_stddev(x, axes, options); });
}
Masked stddev(const Masked& x, const Axes& axes, VarianceOptions options) {
  return on_floats("stddev", x, [&] { return scaled_stddev(x, axes, options); });
}

Moments<Var> moments(const Var& x, const Axes& axes, VarianceOptions options) { return moments_of(x, axes, options); }
Moments<Masked> moments(const Masked& x, const Axes& axes, VarianceOptions options) {
  return moments_of(x, axes, options);
}

Var logsumexp(const Var& x, const Axes& axes, ReduceOptions options) {
  const auto terms = detail::terms_of(x, options.dtype);
  return on_floats("logsumexp", terms, [&] { return shifted_logsumexp(terms, axes, options); });
}
Masked logsumexp(const Masked& x, const Axes& axes, ReduceOptions options) {
  const auto terms = detail::terms_of(x, options.dtype);
  return on_floats("logsumexp", terms, [&] { return shifted_logsumexp(terms, axes, options); });
}

Var norm2(const Var& x, const Axes& axes, ReduceOptions options) {
  const auto terms = detail::terms_of(x, options.dtype);
  return on_floats("norm2", terms, [&] { return length(terms, axes, options); });
}
Masked norm2(const Masked& x, const Axes& axes, ReduceOptions options) {
  const auto terms = detail::terms_of(x, options.dtype);
  return on_floats("norm2", terms, [&] { return length(terms, axes, options); });
}

Var first_index(const Var& condition, const Axes& axis, ReduceOptions options) {
  return detail::composite("first_index", condition, [&] { return index_of(End::first, condition, axis, options); });
}
Masked first_index(const Masked& condition, const Axes& axis, ReduceOptions options) {
  return detail::composite("first_index", condition, [&] { return index_of(End::first, condition, axis, options); });
}

Var last_index(const Var& condition, const Axes& axis, ReduceOptions options) {
  return detail::composite("last_index", condition, [&] { return index_of(End::last, condition, axis, options); });
}
Masked last_index(const Masked& condition, const Axes& axis, ReduceOptions options) {
  return detail::composite("last_index", condition, [&] { return index_of(End::last, condition, axis, options); });
}

namespace detail {

template <class X>
X PairStatistics<X>::cosine_similarity(const X& a, const X& b, const Axes& axes, ReduceOptions options) {
  const auto [u, v] = directions(a, b, axes);
  return dot(u, v, axes, options);
}

template <class X> X PairStatistics<X>::angle(const X& a, const X& b, const Axes& axes, ReduceOptions options) {
  const auto [u, v] = directions(a, b, axes);
  // The directions of parallel vectors differ by rounding, up to this. Such a gap points nowhere in particular, and
  // would give a gradient of full size.
  const double noise = 4 * detail::traits_of(a.dtype()).epsilon;
  const auto diagonal = [&](const X& difference) {
    const X gap = length(difference, axes, options);
    return where(less_equal(gap, noise), 0, gap);
  };
  // The diagonals of the rhombus on u and v keep their accuracy near 0 and pi, where acos loses half of its digits.
  const X has_angle = logical_and(any(u, axes, options), any(v, axes, options));
  return 2 * atan2(where(has_angle, diagonal(u - v), 0), where(has_angle, diagonal(u + v), 1));
}

template <class X>
X PairStatistics<X>::jaccard_distance(const X& a, const X& b, const Axes& axes, ReduceOptions options) {
  if (a.dtype() == b.dtype() && !is_floating(a.dtype())) {
    return jaccard_distance(cast(a, DType::f32), cast(b, DType::f32), axes, options);
  }
  // The maximum less the minimum is |a - b|, and this form does not cancel.
  return unless_zero(sum(maximum(a, b), axes, options),
                     [&](const X& total) { return norm1(a - b, axes, options) / total; });
}

template struct PairStatistics<Var>;
template struct PairStatistics<Masked>;

}  // namespace detail
}  // namespace lacuna
