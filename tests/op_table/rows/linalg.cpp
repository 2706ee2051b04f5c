#include "lacuna/autodiff/linalg.hpp"

#include "lacuna/autodiff/elementwise.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

// Input 0 with a heavy diagonal, which keeps it far from singular.
Var dominant(const Vars& x) {
  return x[0] + cast(Tensor::from<double>({5, 0, 0, 0, 5, 0, 0, 0, 5}, {3, 3}), x.precision);
}

Input matrices() { return real({2, 3, 3}, -1, 1); }

Row triangular_row(const std::string& name, Triangle triangle, TriangularOptions options) {
  return {"solve_triangular, " + name, {matrices(), real({2, 3, 2})}, plain([=](const Vars& x) {
            return solve_triangular(dominant(x), x[1], triangle, options);
          })};
}

Row matrix_row(const std::string& name, Var (*function)(const Var&)) {
  return {name, {matrices()}, plain([=](const Vars& x) { return function(dominant(x)); })};
}

const Rows rows({
    {"solve", {matrices(), real({4, 1, 3, 2}).fixed()}, plain([](const Vars& x) { return solve(dominant(x), x[1]); })},
    {"solve, vector", {matrices(), real({3}).fixed()}, plain([](const Vars& x) { return solve(dominant(x), x[1]); })},
    triangular_row("lower", Triangle::lower, {}),
    triangular_row("unit upper", Triangle::upper, {.unit_diagonal = true}),
    matrix_row("inverse", inverse),
    matrix_row("cholesky", cholesky),
    matrix_row("log_determinant", log_determinant),
});

}  // namespace
}  // namespace lacuna::op_table
