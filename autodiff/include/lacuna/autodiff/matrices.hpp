#pragma once

#include "lacuna/autodiff/masked.hpp"

/// @file
/// Diagonals, and products of vectors. Vectors lie along the last axis and matrices along the last two; the leading
/// axes are a batch. The main diagonal has offset 0, and positive offsets lie above it.
namespace lacuna {

/// Square matrices with x [..., n] on a diagonal and valid zeros elsewhere. To read a diagonal, use `diagonal`.
Var diag(const Var& x, int offset = 0);
Masked diag(const Masked& x, int offset = 0);

/// One diagonal of x [..., rows, columns], which is empty if the offset lies outside.
Var diagonal(const Var& x, int offset = 0);
Masked diagonal(const Masked& x, int offset = 0);

/// The sum of a diagonal, in the shape [...]. Hidden terms are left out.
Var trace(const Var& x, int offset = 0);
Masked trace(const Masked& x, int offset = 0);

namespace detail {
Var outer_product(const Var& a, const Var& b);
Masked outer_product(const Masked& a, const Masked& b);
Var cross_product(const Var& a, const Var& b);
Masked cross_product(const Masked& a, const Masked& b);
}  // namespace detail

/// Each entry of a [..., m] times each of b [..., n], as [..., m, n]. An entry is valid if both factors are.
template <Value A, Value B> Result<A, B> outer(const A& a, const B& b) {
  return detail::outer_product(detail::as<Result<A, B>>(a), detail::as<Result<A, B>>(b));
}

/// The cross product of vectors [..., 3]. A component is valid if the four entries that make it are.
template <Value A, Value B> Result<A, B> cross(const A& a, const B& b) {
  return detail::cross_product(detail::as<Result<A, B>>(a), detail::as<Result<A, B>>(b));
}

}  // namespace lacuna
