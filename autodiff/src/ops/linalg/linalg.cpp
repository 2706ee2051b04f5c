#include "lacuna/autodiff/linalg.hpp"

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/linalg/matrix_shapes.hpp"
#include "autodiff/src/ops/linalg/triangular.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/linalg/linalg.hpp"

namespace lacuna {
namespace detail {
namespace {

void infer_solution(const Call& call, Specs& results) {
  const std::int64_t n = order_of(call[0]);
  results.push_back(solution_spec(call[0], call[1], n, n));
}

constexpr Op solve_op{
    .name = "solve",
    .inputs = {2},
    .saves = Saves::inputs | Saves::outputs,
    .infer = infer_solution,
    .kernel = [](const Call& call, Outputs out) { kernels::solve(call[0], call[1], *out[0]); },
    .signature = "(..., n, n), (..., n, k)",
    .gradient =
        [](Backward& rule) {
          const Var of_b = solve(transpose(rule.input(0)), rule.upstream());
          if (rule.needs(0)) rule.give(0, -matmul(of_b, transpose(rule.output())));
          rule.give(1, of_b);
        },
};

void triangular_gradient(Backward& rule) {
  const auto [upper, unit_diagonal] = rule.attributes().as<TriangularSystem>();
  const Var of_b = solve_triangular(transpose(rule.input(0)), rule.upstream(),
                                    upper ? Triangle::lower : Triangle::upper, {.unit_diagonal = unit_diagonal});
  rule.give(1, of_b);
  if (!rule.needs(0)) return;
  const Var of_whole = -matmul(of_b, transpose(rule.output()));
  const int first_diagonal = unit_diagonal ? 1 : 0;
  rule.give(0, upper ? triu(of_whole, first_diagonal) : tril(of_whole, -first_diagonal));
}

constexpr Op triangular_op{
    .name = "solve_triangular",
    .inputs = {2},
    .attributes = defaults<TriangularSystem>,
    .saves = Saves::inputs | Saves::outputs,
    .infer = infer_solution,
    .kernel =
        [](const Call& call, Outputs out) {
          const auto [upper, unit_diagonal] = call.attributes.as<TriangularSystem>();
          kernels::solve_triangular(call[0], call[1], upper, unit_diagonal, *out[0]);
        },
    .signature = "(..., n, n), (..., n, k)",
    .gradient = triangular_gradient,
};

constexpr Op inverse_op{
    .name = "inverse",
    .saves = Saves::outputs,
    .infer = infer_square,
    .kernel = [](const Call& call, Outputs out) { kernels::invert(call[0], *out[0]); },
    .signature = "(..., n, n)",
    .gradient =
        [](Backward& rule) {
          const Var turned = transpose(rule.output());
          rule.give(0, -matmul(turned, matmul(rule.upstream(), turned)));
        },
};

// With u the transposed factor, and s the symmetric matrix whose lower triangle is that of u g / 2, it is
// inverse(u) s transpose(inverse(u)).
void cholesky_gradient(Backward& rule) {
  const Var u = transpose(rule.output());
  const Var half = matmul(u, tril(rule.upstream())) / 2;
  const Var s = tril(half) + transpose(tril(half, -1));
  rule.give(0, solve_triangular(u, transpose(solve_triangular(u, s, Triangle::upper)), Triangle::upper));
}

constexpr Op cholesky_op{
    .name = "cholesky",
    .saves = Saves::outputs,
    .infer = infer_square,
    .kernel = [](const Call& call, Outputs out) { kernels::cholesky(call[0], *out[0]); },
    .signature = "(..., n, n)",
    .gradient = cholesky_gradient,
};

constexpr Op log_determinant_op{
    .name = "log_determinant",
    .saves = Saves::inputs,
    .infer =
        [](const Call& call, Specs& results) {
          order_of(call[0]);
          results.push_back({call[0].dtype(), batch_of(call[0])});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::log_determinant(call[0], *out[0]); },
    .signature = "(..., n, n)",
    .gradient =
        [](Backward& rule) {
          rule.give(0, chain(unsqueeze(rule.upstream(), {-2, -1}), transpose(inverse(rule.input()))));
        },
};

}  // namespace

OpList linalg_ops() { return {&solve_op, &triangular_op, &inverse_op, &cholesky_op, &log_determinant_op}; }

}  // namespace detail

Var solve(const Var& a, const Var& b) { return detail::solution(detail::solve_op, a, b, {}); }

Var solve_triangular(const Var& a, const Var& b, Triangle triangle, TriangularOptions options) {
  return detail::solution(detail::triangular_op, a, b,
                          detail::TriangularSystem{triangle == Triangle::upper, options.unit_diagonal});
}

Var inverse(const Var& a) { return detail::apply(detail::inverse_op, {a}); }
Var cholesky(const Var& a) { return detail::apply(detail::cholesky_op, {a}); }
Var log_determinant(const Var& a) { return detail::apply(detail::log_determinant_op, {a}); }

}  // namespace lacuna
