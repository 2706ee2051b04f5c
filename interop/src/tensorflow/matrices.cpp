// Diagonals and linear algebra.
#include "lacuna/autodiff/matrices.hpp"

#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "lacuna/autodiff/decompositions.hpp"
#include "lacuna/autodiff/linalg.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// The later versions of an op can take a band of diagonals, as the first and the last.
int diagonal_offset(const Node& node, int input) {
  if (!node.has_input(input)) return 0;
  const auto band = node.constant(input, "a diagonal").to_vector<std::int64_t>();
  if (band.empty() || band.front() != band.back()) node.refuse("of a band of diagonals");
  if (band[0] < -(1 << 30) || band[0] > 1 << 30) fail("the diagonal {} is out of range", band[0]);
  return static_cast<int>(band[0]);
}

// `matrices` with `values` [..., length] on a diagonal.
Var with_diagonal(const Node& node, const Var& matrices, const Var& values, int offset) {
  node.reserve({extent(matrices, -2), extent(matrices, -1)}, DType::boolean);
  const Var rows = unsqueeze(arange(extent(matrices, -2)), 1);
  const Var columns = arange(extent(matrices, -1));
  const Var indices = minimum(offset < 0 ? unsqueeze(columns, 0) : rows, extent(values, -1) - 1);
  return where(equal(columns - rows, offset), take(values, indices, -1), matrices);
}

// Inputs 2 and 3 are the extents, of which -1 is the least that will do, and input 4 fills the rest.
Var diagonal_matrices(const Node& node) {
  const int offset = diagonal_offset(node, 1);
  const auto given = [&](int input) {
    return node.has_input(input) ? cast(node.scalar(input), DType::i64) : entry(-1);
  };
  const Var is_square = logical_and(less(given(2), 0), less(given(3), 0));
  const auto side = [&](int input, int beyond) {
    const Var least = extent(node[0], -1) + pick(is_square, entry(std::abs(offset)), entry(std::max(beyond, 0)));
    return pick(less(given(input), 0), least, given(input));
  };
  const Var filling = node.has_input(4) ? as_scalar(node[4]) : zeros({}, node[0].dtype());
  return with_diagonal(node, broadcast_to(filling, list_of({side(2, -offset), side(3, offset)})), node[0], offset);
}

Var diagonal_part(const Node& node) { return diagonal(node[0], diagonal_offset(node, 1)); }
Var diagonal_set(const Node& node) { return with_diagonal(node, node[0], node[1], diagonal_offset(node, 2)); }

Var system_of(const Node& node) { return node.flag("adjoint") ? transpose(node.floating(0)) : node.floating(0); }

Var triangular_solution(const Node& node) {
  const bool is_lower = node.flag("lower", true) != node.flag("adjoint");
  return solve_triangular(system_of(node), node[1], is_lower ? Triangle::lower : Triangle::upper);
}

// Only the lower triangle is read, and yet the gradient is symmetric.
Var cholesky_of_lower(const Node& node) {
  const Var& a = node.floating(0);
  const Var lower = tril(detach(a)) + transpose(tril(detach(a), -1));
  return cholesky(lower + (a - detach(a)));
}

std::vector<Var> signed_log_determinant(const Node& node) {
  const Slogdet parts = slogdet(node.floating(0));
  return {parts.sign, parts.log_abs};
}

// How a band is aligned does not concern a single diagonal.
constexpr Converter matrices_converters[] = {
    {"Cholesky", cholesky_of_lower, {term}},
    {"Cross", [](const Node& node) { return cross(node[0], node[1]); }, {term, term}},
    {"LogMatrixDeterminant", signed_log_determinant, {term}},
    {"MatrixDeterminant", [](const Node& node) { return det(node.floating(0)); }, {term}},
    {"MatrixDiag", diagonal_matrices, {term}},
    {"MatrixDiagPart", diagonal_part, {term}},
    {"MatrixDiagPartV3", diagonal_part, {term, setting, setting}, "align"},
    {"MatrixDiagV3", diagonal_matrices, {term, setting, setting, setting, setting}, "align"},
    {"MatrixInverse", [](const Node& node) { return inverse(system_of(node)); }, {term}, "adjoint"},
    {"MatrixSetDiag", diagonal_set, {term, term}},
    {"MatrixSetDiagV3", diagonal_set, {term, term, setting}, "align"},
    {"MatrixSolve", [](const Node& node) { return solve(system_of(node), node[1]); }, {term, term}, "adjoint"},
    {"MatrixTriangularSolve", triangular_solution, {term, term}, "adjoint lower"},
};

}  // namespace

Family tensorflow_matrices() { return matrices_converters; }

}  // namespace lacuna::interop::importing
