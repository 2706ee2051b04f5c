#include "ops/src/linalg/factor.hpp"

#include "ops/src/linalg/own_eigen.hpp"

// Only after own_eigen.hpp.
#include <Eigen/Cholesky>
#include <Eigen/LU>

namespace lacuna::kernels {
namespace {

using Writable = Eigen::Map<Eigen::MatrixXd>;
using ReadOnly = Eigen::Map<const Eigen::MatrixXd>;

}  // namespace

void factor_lu(double* a, std::int64_t n, int* swaps) {
  // This is what PartialPivLU runs. That class would take its permutation from the heap, even in place.
  int swap_count = 0;
  Eigen::internal::partial_lu_impl<double, Eigen::ColMajor, int>::blocked_lu(n, n, a, n, swaps, swap_count);
}

bool factor_cholesky(double* a, std::int64_t n) {
  Writable matrix(a, n, n);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(matrix).info() == Eigen::Success;
}

void solve_unit_lower(const double* a, std::int64_t n, double* b, std::int64_t k) {
  ReadOnly(a, n, n).triangularView<Eigen::UnitLower>().solveInPlace(Writable(b, n, k));
}

void solve_upper(const double* a, std::int64_t n, double* b, std::int64_t k) {
  ReadOnly(a, n, n).triangularView<Eigen::Upper>().solveInPlace(Writable(b, n, k));
}

}  // namespace lacuna::kernels
