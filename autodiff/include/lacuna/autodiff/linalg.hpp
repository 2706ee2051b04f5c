#pragma once

#include "lacuna/autodiff/var.hpp"

/// @file
/// Square matrices a [..., n, n] of f32 or f64, whose leading axes broadcast. A matrix that is singular to working
/// precision is an error. One that holds a NaN or an infinity gives NaN.
namespace lacuna {

/// The x for which `matmul(a, x)` is b, which is [..., n, k] or one vector [n].
Var solve(const Var& a, const Var& b);

/// The part of a matrix that is read: on and below its diagonal, or on and above it.
enum class Triangle : std::uint8_t { lower, upper };

/// Options for `solve_triangular`.
struct TriangularOptions {
  /// Take the diagonal to be ones, and do not read it.
  bool unit_diagonal = false;
};

/// As `solve`, reading only one triangle of a. Only a zero on the diagonal makes it singular.
Var solve_triangular(const Var& a, const Var& b, Triangle triangle, TriangularOptions options = {});

/// The inverse. To multiply by it, `solve` is faster and more accurate.
Var inverse(const Var& a);

/// The lower triangular l for which `matmul(l, transpose(l))` is the symmetric part of a, which must be positive
/// definite.
Var cholesky(const Var& a);

/// The logarithm of the determinant's magnitude, in the shape [...].
Var log_determinant(const Var& a);

}  // namespace lacuna
