#pragma once

#include <cstdint>

// Eigen's solvers. They work in f64 on column-major memory, whatever the tensors' dtype and strides, so that each
// algorithm is compiled once.
namespace lacuna::kernels {

/// Overwrites a [n, n] with its LU factors, for which row i was swapped with row `swaps[i]`, in order.
void factor_lu(double* a, std::int64_t n, int* swaps);

/// Overwrites the lower triangle of a [n, n] with its Cholesky factor. False if a is not positive definite.
bool factor_cholesky(double* a, std::int64_t n);

// Each overwrites b [n, k] with the solution for one triangle of a [n, n].
void solve_unit_lower(const double* a, std::int64_t n, double* b, std::int64_t k);
void solve_upper(const double* a, std::int64_t n, double* b, std::int64_t k);

}  // namespace lacuna::kernels
