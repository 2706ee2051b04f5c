#pragma once

#include <span>

#include "lacuna/core/tensor_ref.hpp"

// Matrices of any rank, whose leading axes broadcast to those of the results, which are contiguous. A matrix that is
// not finite gives NaN. For a [..., m, n], k is the smaller of m and n.
namespace lacuna::kernels {

/// Of the symmetric part of a: ascending `values` [..., n], and `vectors` as columns.
void eigh(const TensorView& a, const TensorRef& values, const TensorRef& vectors);

// In these two, the boolean `lost` [..., k] marks the singular values, or the entries of r's diagonal, that are 0 to
// working precision. Unless a is all zeros they are given as distinct tiny numbers: the gradient that reaches a factor
// of a product such as q r is a multiple of the other factor, and an exact 0 would erase it.

/// u [..., m, k], descending s [..., k], and v [..., n, k].
void svd(const TensorView& a, const TensorRef& u, const TensorRef& s, const TensorRef& v, const TensorRef& lost);

/// q [..., m, k] and r [..., k, n]. Where a column is lost, that of q is orthogonal to the first k columns of a.
void qr(const TensorView& a, const TensorRef& q, const TensorRef& r, const TensorRef& lost);

/// The pseudo-inverse of a, or its transpose, times b.
void lstsq(const TensorView& a, const TensorView& b, bool transposed, const TensorRef& out);

/// `out` is [...].
void det(const TensorView& a, const TensorRef& out);

/// All three results are [...]. The boolean `singular` marks the matrices that `invert` would refuse.
void slogdet(const TensorView& a, const TensorRef& sign, const TensorRef& log_abs, const TensorRef& singular);

/// The cofactors of a, differentiated once along each of `directions`, which are [..., n, n] too.
void cofactors(const TensorView& a, std::span<const TensorView* const> directions, const TensorRef& out);

void expm(const TensorView& a, const TensorRef& out);

}  // namespace lacuna::kernels
