// ONNX has no solver, so these are loops over a matrix's columns. The decompositions that iterate until they converge
// have no such form.
#include <cmath>

#include "autodiff/src/ops/control/control.hpp"
#include "autodiff/src/ops/linalg/triangular.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;

enum class Pivoting : std::uint8_t { none, by_rows };

struct Eliminated {
  Var solution;
  /// [n, ...], each negated if rows were swapped for it.
  Var pivots;
};

// Gauss-Jordan elimination of a [..., n, n] beside b [..., n, k], which have the same leading axes.
Eliminated eliminated(const Var& a, const Var& b, Pivoting pivoting) {
  const Var order = extent(a, -1);
  const Var numbers = arange(order);
  const Var rows = unsqueeze(numbers, -1);
  const auto clear_column = [&](std::span<const Var> given) {
    Var system = given[0];
    const Var k = given[1](new_axis);
    Var chosen = k;
    if (pivoting == Pivoting::by_rows) {
      chosen = argmax(where(less(rows, k), -1, abs(take(system, k, -1))), -2, {.keep_dims = true});
      system = take_along_axis(system, where(equal(rows, k), chosen, where(equal(rows, chosen), k, rows)), -2);
    }
    const Var row = take(system, k, -2);
    const Var pivot = take(row, k, -1);
    const Var scaled = row / where(equal(pivot, 0), 1, pivot);
    return VarList{where(equal(rows, k), scaled, system - take(system, k, -1) * scaled),
                   squeeze(where(equal(chosen, k), pivot, -pivot), {-2, -1})};
  };
  const VarList results = detail::apply_scan({{concat({a, b}, -1)}, {numbers}, {}}, clear_column);
  // A runtime cannot be made to say that a matrix is singular.
  const Var is_singular = unsqueeze(max(equal(results[1], 0), 0), {-2, -1});
  return {where(is_singular, NAN, take(results[0], order + arange(extent(b, -1)), -1)), results[1]};
}

Var solution_of(const Var& a, const Var& b, Pivoting pivoting) {
  // Adding zeros broadcasts the leading axes of each to those of the other.
  const auto zeros_for = [](const Var& x) { return sum(zeros_like(x), {-2, -1}, {.keep_dims = true}); };
  return eliminated(a + zeros_for(b), b + zeros_for(a), pivoting).solution;
}

Var identity_like(const Var& a) {
  const Var numbers = arange(extent(a, -1));
  return cast(equal(unsqueeze(numbers, -1), numbers), a.dtype());
}

Var triangular_solution(S step) {
  const auto [upper, unit_diagonal] = step.attributes.as<detail::TriangularSystem>();
  const int first = unit_diagonal ? 1 : 0;
  const Var triangle = upper ? triu(step[0], first) : tril(step[0], -first);
  return solution_of(unit_diagonal ? triangle + identity_like(triangle) : triangle, step[1], Pivoting::none);
}

Var pivots_of(const Var& a) { return eliminated(a, a(ellipsis, Slice{0, 1}), Pivoting::by_rows).pivots; }

Var log_magnitude(const Var& pivots) { return sum(log(abs(pivots)), 0); }

VarList signed_log_determinant(S step) {
  const Var pivots = pivots_of(step[0]);
  return {prod(sign(pivots), 0), log_magnitude(pivots), max(equal(pivots, 0), 0)};
}

Var cholesky_factor(S step) {
  const Var numbers = arange(extent(step[0], -1));
  const auto take_column = [&](std::span<const Var> given) {
    const Var column = take(given[0], given[1], -1);
    const Var factor = where(less(numbers, given[1]), 0, column / sqrt(take(column, given[1](new_axis), -1)));
    return VarList{given[0] - unsqueeze(factor, -1) * unsqueeze(factor, -2), factor};
  };
  const Var columns = detail::apply_scan({{(step[0] + transpose(step[0])) / 2}, {numbers}, {}}, take_column)[1];
  return squeeze(transpose(unsqueeze(columns, -1), 0, -1), 0);
}

}  // namespace

Converters linear_algebra_converters() {
  return {
      {"solve", [](S s) { return solution_of(s[0], s[1], Pivoting::by_rows); }},
      {"solve_triangular", triangular_solution},
      {"inverse", [](S s) { return solution_of(s[0], identity_like(s[0]), Pivoting::by_rows); }},
      {"cholesky", cholesky_factor},
      {"det", [](S s) { return prod(pivots_of(s[0]), 0); }},
      {"log_determinant", [](S s) { return log_magnitude(pivots_of(s[0])); }},
      {"slogdet", signed_log_determinant},
  };
}

}  // namespace lacuna::interop::onnx_export
