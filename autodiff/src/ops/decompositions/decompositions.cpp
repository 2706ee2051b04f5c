#include "lacuna/autodiff/decompositions.hpp"

#include <limits>

#include "autodiff/src/ops/decompositions/gradients.hpp"
#include "autodiff/src/ops/linalg/matrix_shapes.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/linalg.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "ops/src/decompositions/decompositions.hpp"

namespace lacuna {
namespace detail {
namespace {

// For matrices [..., m, n], of which k is the smaller extent.
struct Rectangles {
  explicit Rectangles(const TensorView& a) : dtype(a.dtype()) {
    std::tie(m, n) = rows_and_columns(a);
    k = m == any_size || n == any_size ? any_size : std::min(m, n);
    batch = batch_of(a);
  }

  Spec numbers(const Dims& item) const { return {dtype, batched(batch, item)}; }
  Spec flags(const Dims& item) const { return {DType::boolean, batched(batch, item)}; }

  DType dtype;
  Shape batch;
  std::int64_t m = 0, n = 0, k = 0;
};

Rectangles squares_of(const TensorView& a) {
  order_of(a);
  return Rectangles(a);
}

constexpr Op eigh_op{
    .name = "eigh",
    .saves = Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          const Rectangles a = squares_of(call[0]);
          results = {a.numbers({a.n}), a.numbers({a.n, a.n})};
        },
    .kernel = [](const Call& call, Outputs out) { kernels::eigh(call[0], *out[0], *out[1]); },
    .signature = "(..., n, n)",
    .gradient = eigh_gradient,
};

constexpr Op svd_op{
    .name = "svd",
    .saves = Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          const Rectangles a(call[0]);
          results = {a.numbers({a.m, a.k}), a.numbers({a.k}), a.numbers({a.n, a.k}), a.flags({a.k})};
        },
    .kernel = [](const Call& call, Outputs out) { kernels::svd(call[0], *out[0], *out[1], *out[2], *out[3]); },
    .signature = "(..., m, n)",
    .gradient = svd_gradient,
};

constexpr Op qr_op{
    .name = "qr",
    .saves = Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          const Rectangles a(call[0]);
          results = {a.numbers({a.m, a.k}), a.numbers({a.k, a.n}), a.flags({a.k})};
        },
    .kernel = [](const Call& call, Outputs out) { kernels::qr(call[0], *out[0], *out[1], *out[2]); },
    .signature = "(..., m, n)",
    .gradient = qr_gradient,
};

void infer_cofactors(const Call& call, Specs& results) {
  const std::int64_t n = order_of(call[0]);
  Shape batch;
  for (const TensorView* input : call.inputs) {
    require_same_dtype(call[0].dtype(), input->dtype());
    if (!extents_agree(order_of(*input), n)) fail("the matrices must have one order");
    batch = broadcast_shapes(batch, batch_of(*input));
  }
  results.push_back({call[0].dtype(), batched(batch, {n, n})});
}

// A derivative of the determinant is symmetric in its directions, and the upstream is one more of them.
void cofactors_gradient(Backward& rule) {
  for (int wanted = 0; wanted < rule.input_count(); ++wanted) {
    if (!rule.needs(wanted)) continue;
    Inputs inputs{rule.input(0), rule.upstream()};
    for (int i = 1; i < rule.input_count(); ++i) {
      if (i != wanted) inputs.push_back(rule.input(i));
    }
    rule.give(wanted, apply(rule.op(), inputs));
  }
}

// (a, directions...). The gradient of det(a), differentiated along each direction.
constexpr Op cofactors_op{
    .name = "cofactors",
    .inputs = {1, Arity::unlimited},
    .saves = Saves::inputs,
    .infer = infer_cofactors,
    .kernel = [](const Call& call, Outputs out) { kernels::cofactors(call[0], call.inputs.subspan(1), *out[0]); },
    .signature = "(..., n, n)",
    .gradient = cofactors_gradient,
};

Var over_matrix(const Var& x) { return unsqueeze(x, {-2, -1}); }

constexpr Op det_op{
    .name = "det",
    .saves = Saves::inputs,
    .infer = [](const Call& call, Specs& results) { results.push_back(squares_of(call[0]).numbers({})); },
    .kernel = [](const Call& call, Outputs out) { kernels::det(call[0], *out[0]); },
    .signature = "(..., n, n)",
    .gradient =
        [](Backward& rule) { rule.give(0, chain(over_matrix(rule.upstream()), apply(cofactors_op, {rule.input()}))); },
};

// A singular matrix is no error here, so that a batch can hold one whose result is not used.
void slogdet_gradient(Backward& rule) {
  if (!rule.upstream(1).has_value()) return;
  const Var& a = rule.input();
  const Var singular = over_matrix(rule.output(2));
  const Var slopes = transpose(inverse(where(singular, eye(extent(a, -1), a.dtype()), a)));
  rule.give(0, chain(over_matrix(rule.upstream(1)), where(singular, std::numeric_limits<double>::quiet_NaN(), slopes)));
}

// Gives (sign, log_abs, singular).
constexpr Op slogdet_op{
    .name = "slogdet",
    .saves = Saves::inputs | Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          const Rectangles a = squares_of(call[0]);
          results = {a.numbers({}), a.numbers({}), a.flags({})};
        },
    .kernel = [](const Call& call, Outputs out) { kernels::slogdet(call[0], *out[0], *out[1], *out[2]); },
    .signature = "(..., n, n)",
    .gradient = slogdet_gradient,
};

// The largest entry of each matrix, as a constant that is safe to divide by.
Var magnitude_of(const Var& x) {
  const Var size = max(abs(detach(x)), {-2, -1}, {.keep_dims = true});
  return where(greater(size, traits_of(x.dtype()).least_normal), size, 1);
}

struct LeastSquares {
  /// Solve with the transpose of a. A gradient does so and not transpose a itself, so that it finds the same rank.
  bool transposed = false;
  Fields fields() { return {{"transposed", &transposed}}; }
};

// The derivative of the pseudo-inverse at constant rank (Golub and Pereyra, 1973).
void lstsq_gradient(Backward& rule) {
  const bool transposed = rule.attributes().as<LeastSquares>().transposed;
  const auto solved = [&](const Var& b, bool turned) {
    return apply(rule.op(), {rule.input(0), b}, LeastSquares{turned != transposed});
  };
  const Var of_b = solved(rule.upstream(), true);
  rule.give(1, of_b);
  if (!rule.needs(0)) return;
  const Var a = transposed ? transpose(rule.input(0)) : rule.input(0);
  const Var x = rule.output();
  const Var residual = rule.input(1) - matmul(a, x);
  const Var in_null_space = rule.upstream() - matmul(transpose(a), of_b);
  // Two solutions in a row divide by the scale of a twice, which could overflow or vanish.
  const Var unit = magnitude_of(a);
  const Var of_a = matmul(residual / unit, transpose(solved(of_b * unit, false))) - matmul(of_b, transpose(x)) +
                   matmul(solved(x, true), transpose(in_null_space));
  rule.give(0, transposed ? transpose(of_a) : of_a);
}

constexpr Op lstsq_op{
    .name = "lstsq",
    .inputs = {2},
    .attributes = defaults<LeastSquares>,
    .saves = Saves::inputs | Saves::outputs,
    .infer =
        [](const Call& call, Specs& results) {
          auto [equations, unknowns] = rows_and_columns(call[0]);
          if (call.attributes.as<LeastSquares>().transposed) std::swap(equations, unknowns);
          results.push_back(solution_spec(call[0], call[1], equations, unknowns));
        },
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::lstsq(call[0], call[1], call.attributes.as<LeastSquares>().transposed, *out[0]);
        },
    .signature = "(..., m, n), (..., m, k)",
    .gradient = lstsq_gradient,
};

// It is the upper right quarter of the exponential of [[a', g], [0, a']].
void expm_gradient(Backward& rule) {
  const Var turned = transpose(rule.input());
  // Any constant cancels. This one keeps the size of g from deciding how often the kernel squares.
  const Var unit = magnitude_of(rule.upstream());
  const Var blocks =
      concat({concat({turned, rule.upstream() / unit}, -1), concat({zeros_like(turned), turned}, -1)}, -2);
  rule.give(0, split(split(expm(blocks), 2, -2)[0], 2, -1)[1] * unit);
}

constexpr Op expm_op{
    .name = "expm",
    .saves = Saves::inputs,
    .infer = infer_square,
    .kernel = [](const Call& call, Outputs out) { kernels::expm(call[0], *out[0]); },
    .signature = "(..., n, n)",
    .gradient = expm_gradient,
};

// A row of zeros on both sides says nothing, and leaves the shapes as they are.
Var fit_valid_rows(const Var& a, const Masked& b) {
  if (b.rank() == 1) return squeeze(fit_valid_rows(a, unsqueeze(b, -1)), -1);
  // `where` would stretch a matrix of one row to those of b. A split checks that the counts are equal, on each run.
  if (!extents_agree(a.shape().dims()[a.rank() - 2], b.shape().dims()[b.rank() - 2])) {
    fail("the right side {} needs one row for each row of the matrix {}", b.shape(), a.shape());
  }
  const Var rows = split(a, Integers(extent(b, -2)), -2)[0];
  const Var& valid = small_mask(b);
  if (valid.shape().dims().back() == 1) return lstsq(where(valid, rows, 0), b.zero_filled());
  // The columns join the batch.
  const auto apart = [](const Var& x) { return unsqueeze(transpose(x), -1); };
  return transpose(squeeze(lstsq(where(apart(valid), unsqueeze(rows, -3), 0), apart(b.zero_filled())), -1));
}

}  // namespace

OpList decomposition_ops() {
  return {&eigh_op, &svd_op, &qr_op, &det_op, &cofactors_op, &slogdet_op, &lstsq_op, &expm_op};
}

}  // namespace detail

Eigh eigh(const Var& a) {
  const detail::VarList parts = detail::apply_all(detail::eigh_op, {a});
  return {parts[0], parts[1]};
}

Svd svd(const Var& a) {
  const detail::VarList parts = detail::apply_all(detail::svd_op, {a});
  return {parts[0], parts[1], transpose(parts[2])};
}

Qr qr(const Var& a) {
  const detail::VarList parts = detail::apply_all(detail::qr_op, {a});
  return {parts[0], parts[1]};
}

Var det(const Var& a) { return detail::apply(detail::det_op, {a}); }

Slogdet slogdet(const Var& a) {
  const detail::VarList parts = detail::apply_all(detail::slogdet_op, {a});
  return {parts[0], parts[1]};
}

Var lstsq(const Var& a, const Var& b) { return detail::solution(detail::lstsq_op, a, b, detail::LeastSquares{}); }

Var lstsq(const Var& a, const Masked& b) {
  if (!detail::has_mask(b) || a.rank() < 2 || b.rank() < 1) return lstsq(a, detail::raw_values(b));
  return detail::composite("lstsq", a, b, [&] { return detail::fit_valid_rows(a, b); });
}

Var expm(const Var& a) { return detail::apply(detail::expm_op, {a}); }

}  // namespace lacuna
