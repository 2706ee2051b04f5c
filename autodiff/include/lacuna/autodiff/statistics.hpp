#pragma once

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

/// @file
/// Statistics, norms and distances. Axes, options and hidden terms are treated as in reductions.hpp. Two operands
/// broadcast, and a term counts where both are valid. Norms, distances, `stddev` and `angle` have gradient 0 at 0.
namespace lacuna {

/// Options for `variance`, `stddev` and `moments`.
struct VarianceOptions {
  /// Leave the reduced axes in place, with extent 1.
  bool keep_dims = false;
  /// What becomes of the hidden terms of a Masked.
  Missing missing = Missing::skip;
  /// The divisor is the number of terms less this: 0 for a population, 1 for a sample.
  int correction = 0;
};

/// The mean squared deviation, in two passes. With no more terms than the correction it is NaN, or hidden for a Masked.
Var variance(const Var& x, const Axes& axes = all_axes, VarianceOptions options = {});
Masked variance(const Masked& x, const Axes& axes = all_axes, VarianceOptions options = {});

/// The square root of the variance; exactly 0 for equal terms.
Var stddev(const Var& x, const Axes& axes = all_axes, VarianceOptions options = {});
Masked stddev(const Masked& x, const Axes& axes = all_axes, VarianceOptions options = {});

/// What `moments` gives. `X` is Var or Masked.
template <class X> struct Moments {
  /// As `mean` gives it.
  X mean;
  /// As `variance` gives it, in the same shape.
  X variance;
};

/// The mean and the variance, for the cost of the variance.
Moments<Var> moments(const Var& x, const Axes& axes = all_axes, VarianceOptions options = {});
Moments<Masked> moments(const Masked& x, const Axes& axes = all_axes, VarianceOptions options = {});

/// log(sum(exp(x))), without overflow; -inf for no terms. Terms of +inf share the whole gradient equally.
Var logsumexp(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked logsumexp(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// -sum(p * log(p)), in nats. A zero adds nothing and has gradient 0.
template <Value X> Result<X> entropy(const X& p, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("entropy", p, [&] {
    const Result<X> terms = detail::terms_of(p, options.dtype);
    return 0 - sum(terms * log(where(equal(terms, 0), 1, terms)), axes, options);
  });
}

/// sum(|x|).
template <Value X> Result<X> norm1(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("norm1", x, [&] { return sum(abs(detail::terms_of(x, options.dtype)), axes, options); });
}

/// sqrt(sum(x * x)), which neither overflows nor underflows on the way.
Var norm2(const Var& x, const Axes& axes = all_axes, ReduceOptions options = {});
Masked norm2(const Masked& x, const Axes& axes = all_axes, ReduceOptions options = {});

/// max(|x|); 0 for no terms.
template <Value X> Result<X> norm_max(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("norm_max", x,
                           [&] { return maximum(max(abs(detail::terms_of(x, options.dtype)), axes, options), 0); });
}

/// sum(x * x).
template <Value X> Result<X> squared_norm(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("squared_norm", x,
                           [&] { return sum(square(detail::terms_of(x, options.dtype)), axes, options); });
}

/// The same as `norm1`.
template <Value X> Result<X> abs_sum(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("abs_sum", x, [&] { return norm1(x, axes, options); });
}

/// mean(|x|).
template <Value X> Result<X> abs_mean(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("abs_mean", x, [&] { return mean(abs(detail::terms_of(x, options.dtype)), axes, options); });
}

/// min(|x|).
template <Value X> Result<X> abs_min(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("abs_min", x, [&] { return min(abs(detail::terms_of(x, options.dtype)), axes, options); });
}

/// The same as `norm_max`.
template <Value X> Result<X> abs_max(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("abs_max", x, [&] { return norm_max(x, axes, options); });
}

/// The number of terms that are not zero or false, as i64.
template <Value X> Result<X> count_nonzero(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("count_nonzero", x, [&] {
    return sum(cast(not_equal(detail::terms_of(x, options.dtype), 0), DType::i64), axes,
               detail::without_dtype(options));
  });
}

/// Whether some term is not zero or false; false for no terms.
template <Value X> Result<X> any(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("any", x, [&] {
    return max(not_equal(detail::terms_of(x, options.dtype), 0), axes, detail::without_dtype(options));
  });
}

/// Whether no term is zero or false; true for no terms.
template <Value X> Result<X> all(const X& x, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("all", x, [&] {
    return min(not_equal(detail::terms_of(x, options.dtype), 0), axes, detail::without_dtype(options));
  });
}

/// The i64 position along one axis of the first term that is not zero or false, or -1 if there is none.
Var first_index(const Var& condition, const Axes& axis, ReduceOptions options = {});
Masked first_index(const Masked& condition, const Axes& axis, ReduceOptions options = {});

/// As `first_index`, for the last.
Var last_index(const Var& condition, const Axes& axis, ReduceOptions options = {});
Masked last_index(const Masked& condition, const Axes& axis, ReduceOptions options = {});

namespace detail {

/// The parts of the functions below that are compiled into the library, for `X` = Var and Masked.
template <class X> struct PairStatistics {
  static X cosine_similarity(const X& a, const X& b, const Axes& axes, ReduceOptions options);
  static X angle(const X& a, const X& b, const Axes& axes, ReduceOptions options);
  static X jaccard_distance(const X& a, const X& b, const Axes& axes, ReduceOptions options);
};

/// Runs `body` as one op, on both operands in the dtype that the options ask for.
template <class A, class B, class Body>
Result<A, B> of_pair(std::string_view name, const A& a, const B& b, ReduceOptions options, const Body& body) {
  return composite(name, a, b, [&] { return body(terms_of(a, options.dtype), terms_of(b, options.dtype)); });
}

}  // namespace detail

/// sum(a * b).
template <Value A, Value B>
Result<A, B> dot(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("dot", a, b, options, [&](const auto& x, const auto& y) { return sum(x * y, axes, options); });
}

/// norm2(a - b).
template <Value A, Value B>
Result<A, B> euclidean_distance(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("euclidean_distance", a, b, options,
                         [&](const auto& x, const auto& y) { return norm2(x - y, axes, options); });
}

/// norm1(a - b).
template <Value A, Value B>
Result<A, B> manhattan_distance(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("manhattan_distance", a, b, options, [&](const auto& x, const auto& y) {
    const Result<A, B> difference = x - y;
    // An unsigned difference would wrap.
    return norm1(difference.dtype() == DType::u8 ? maximum(x, y) - minimum(x, y) : difference, axes, options);
  });
}

/// The fraction of the terms that differ. Booleans and integers give f32.
template <Value A, Value B>
Result<A, B> hamming_distance(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("hamming_distance", a, b, options, [&](const auto& x, const auto& y) {
    return mean(cast(not_equal(x, y), is_floating(x.dtype()) ? x.dtype() : DType::f32), axes,
                detail::without_dtype(options));
  });
}

/// 1 - sum(minimum(a, b)) / sum(maximum(a, b)), for terms that are not negative; 0 if all are zero. Booleans, which
/// stand for sets, and integers give f32.
template <Value A, Value B, class R = Result<A, B>>
R jaccard_distance(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("jaccard_distance", a, b, options, [&](const auto& x, const auto& y) {
    return detail::PairStatistics<R>::jaccard_distance(detail::as<R>(x), detail::as<R>(y), axes,
                                                       detail::without_dtype(options));
  });
}

/// dot(a, b) / (norm2(a) * norm2(b)); 0, with gradient 0, if either vector is zero.
template <Value A, Value B, class R = Result<A, B>>
R cosine_similarity(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("cosine_similarity", a, b, options, [&](const auto& x, const auto& y) {
    return detail::PairStatistics<R>::cosine_similarity(detail::as<R>(x), detail::as<R>(y), axes, options);
  });
}

/// 1 - cosine_similarity(a, b).
template <Value A, Value B>
Result<A, B> cosine_distance(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::composite("cosine_distance", a, b, [&] { return 1 - cosine_similarity(a, b, axes, options); });
}

/// The angle between vectors, in [0, pi]; 0 if either is zero. Vectors that are parallel or opposite but for rounding
/// give exactly 0 or pi, with gradient 0.
template <Value A, Value B, class R = Result<A, B>>
R angle(const A& a, const B& b, const Axes& axes = all_axes, ReduceOptions options = {}) {
  return detail::of_pair("angle", a, b, options, [&](const auto& x, const auto& y) {
    return detail::PairStatistics<R>::angle(detail::as<R>(x), detail::as<R>(y), axes, options);
  });
}

}  // namespace lacuna
