#pragma once

#include "lacuna/autodiff/masked.hpp"

/// @file
/// Decompositions of matrices of f32 or f64, and what is computed from them. The leading axes are a batch, and k is the
/// smaller of m and n. Any rank is accepted. A matrix that holds a NaN or an infinity gives NaN.
/// docs/reference/linear-algebra.md says what the gradients are where values repeat or rank is lost.
namespace lacuna {

/// What `eigh` gives.
struct Eigh {
  Var values;   ///< [..., n], ascending.
  Var vectors;  ///< [..., n, n]. Column i belongs to value i, and its largest entry is positive.
};

/// The eigenvalues and orthonormal eigenvectors of the symmetric part of a [..., n, n].
Eigh eigh(const Var& a);

/// What `svd` gives.
struct Svd {
  Var u;   ///< [..., m, k], with orthonormal columns.
  Var s;   ///< [..., k], descending.
  Var vt;  ///< [..., k, n], with orthonormal rows, of which each has its largest entry positive.
};

/// The reduced singular value decomposition of a [..., m, n], which is `matmul(u, matmul(diag(s), vt))`.
Svd svd(const Var& a);

/// What `qr` gives.
struct Qr {
  Var q;  ///< [..., m, k], with orthonormal columns.
  Var r;  ///< [..., k, n], upper triangular, with no negative number on its diagonal.
};

/// The reduced QR decomposition of a [..., m, n], which is `matmul(q, r)`.
Qr qr(const Var& a);

/// The determinant of a [..., n, n], in the shape [...]. It has all of its derivatives at a singular matrix too.
Var det(const Var& a);

/// What `slogdet` gives. The determinant is `sign * exp(log_abs)`.
struct Slogdet {
  Var sign;     ///< [...]: 1, -1, or 0 if the determinant is 0.
  Var log_abs;  ///< [...]: the logarithm of the determinant's magnitude.
};

/// The determinant of a [..., n, n] in a form that cannot overflow. At a singular matrix the gradient is NaN.
Slogdet slogdet(const Var& a);

/// The x that brings `matmul(a, x)` nearest to b, and of several such the shortest. a is [..., m, n], and b is
/// [..., m, columns] or one vector [m]. Their leading axes broadcast.
Var lstsq(const Var& a, const Var& b);

/// Each column of b is fitted to its own valid rows, whatever a holds in the others. One with none gives zeros.
Var lstsq(const Var& a, const Masked& b);

/// The matrix exponential of a [..., n, n].
Var expm(const Var& a);

}  // namespace lacuna
