#pragma once

#include "ops/src/linalg/matrices.hpp"

// Orthogonal factors of one finite matrix. They are put together from Eigen's reflections, rotations and tridiagonal
// solver, because its decomposition classes take their memory from the heap, which a compiled function may not.
namespace lacuna::kernels {

/// Overwrites the symmetric a [n, n], and gives its ascending eigenvalues [n, 1] and their vectors.
void factor_eigh(const Dense& a, const Dense& values, const Dense& vectors);

// In these two, what is left of a column once it has cancelled to `noise` times its length counts as exactly 0.

/// Overwrites a [m, n], and gives q [m, k] and r [k, n], whose diagonal is not negative. Where that is 0, so is the
/// rest of the row among the first k columns.
void factor_qr(const Dense& a, double noise, const Dense& q, const Dense& r);

/// Overwrites a [m, k], which is not wide and is scaled to about 1, and gives u [m, k], descending s [k, 1] and v [k,
/// k].
void factor_svd(const Dense& a, double noise, const Dense& u, const Dense& s, const Dense& v);

}  // namespace lacuna::kernels
