#pragma once

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/decompositions.hpp"
#include "lacuna/autodiff/matrices.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "tests/autodiff/ops/literals.hpp"
#include "tests/support/compare.hpp"

// Matrices whose decompositions are known.
namespace lacuna::test {

inline Var drawn(const Shape& shape, unsigned seed, DType dtype = DType::f64) {
  return random_tensor(shape, dtype, seed);
}
inline Var unit_matrix(std::int64_t n) { return eye(n, DType::f64); }
inline Var orthonormal(std::int64_t m, std::int64_t k, unsigned seed) { return qr(drawn({m, k}, seed)).q; }

/// Values that repeat in the list do so only up to rounding in the matrix.
inline Var with_eigenvalues(const List& values) {
  const Var v = orthonormal(std::ssize(values), std::ssize(values), 1);
  return matmul(v * reals(values), transpose(v));
}

inline Var of_rank(std::int64_t rank, std::int64_t m, std::int64_t n, DType dtype = DType::f64) {
  return matmul(drawn({m, rank}, 2, dtype), drawn({rank, n}, 3, dtype));
}

inline Var through_svd(const Var& a) {
  const Svd parts = svd(a);
  return matmul(parts.u, matmul(diag(parts.s), parts.vt));
}

inline Var through_qr(const Var& a) {
  const Qr parts = qr(a);
  return matmul(parts.q, parts.r);
}

inline Var gradient_at(const Var& a, const VarFunction& loss) { return value_and_grad(loss, a).derivative; }
inline bool is_all_nan(const Var& x) { return all(is_nan(x)).item<bool>(); }

}  // namespace lacuna::test
