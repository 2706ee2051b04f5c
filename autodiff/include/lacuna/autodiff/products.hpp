#pragma once

#include "lacuna/autodiff/masked.hpp"

namespace lacuna {

/// Options for `matmul`, `linear` and `einsum`.
struct MatmulOptions {
  /// What a sum of products does with hidden terms.
  Missing missing = Missing::skip;
};

namespace detail {
Masked masked_matmul(const Masked& a, const Masked& b, MatmulOptions options);
}

/// a [..., m, k] times b [..., k, n], as in NumPy: the leading axes broadcast, and a vector is a row on the left and
/// a column on the right.
Var matmul(const Var& a, const Var& b, MatmulOptions options = {});

/// A hidden term is a zero, so an infinite valid partner still gives NaN.
template <Value A, Value B>
requires std::same_as<Result<A, B>, Masked> Masked matmul(const A& a, const B& b, MatmulOptions options = {}) {
  return detail::masked_matmul(detail::as<Masked>(a), detail::as<Masked>(b), options);
}

/// x [..., in] times the transpose of weight [out, in], plus bias [out] if it has a value.
Var linear(const Var& x, const Var& weight, const Var& bias = {});
Masked linear(const Masked& x, const Var& weight, const Var& bias = {}, MatmulOptions options = {});

}  // namespace lacuna
