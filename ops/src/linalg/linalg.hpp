#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Square matrices a [..., n, n], whose leading axes broadcast to those of `out`, which is contiguous. Each of these
// throws for a matrix that is singular to the precision of its dtype, and gives NaN for one that is not finite.
namespace lacuna::kernels {

/// The x for which a x = b [..., n, k].
void solve(const TensorView& a, const TensorView& b, const TensorRef& out);

/// As `solve`, reading one triangle of a.
void solve_triangular(const TensorView& a, const TensorView& b, bool upper, bool unit_diagonal, const TensorRef& out);

void invert(const TensorView& a, const TensorRef& out);

/// The lower factor of the symmetric part of a.
void cholesky(const TensorView& a, const TensorRef& out);

/// The logarithm of the determinant's magnitude. `out` is [...].
void log_determinant(const TensorView& a, const TensorRef& out);

}  // namespace lacuna::kernels
