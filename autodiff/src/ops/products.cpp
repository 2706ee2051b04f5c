#include "lacuna/autodiff/products.hpp"

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/gemm/matmul.hpp"
#include "ops/src/linear.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_one_floating_dtype(const Call& call) {
  require_floating(call[0].dtype());
  for (const TensorView* input : call.inputs) require_same_dtype(call[0].dtype(), input->dtype());
}

// A vector as a matrix whose new axis is `axis`; anything else as it is.
Layout as_matrix(const TensorView& x, int axis) {
  return x.rank() == 1 ? unsqueezed(x.layout(), AxisSet{1} << axis) : x.layout();
}
Var as_matrix(const Var& x, int axis) { return x.rank() == 1 ? unsqueeze(x, axis) : x; }

// All leading axes as one.
Var rows_of(const Var& x) { return x.rank() > 2 ? flatten(x, 0, -2) : as_matrix(x, 0); }

void infer_matmul(const Call& call, Specs& results) {
  require_one_floating_dtype(call);
  if (call[0].rank() == 0 || call[1].rank() == 0) fail("a scalar is no matrix; use mul");
  const Shape product = kernels::matmul_shape(as_matrix(call[0], 0).shape(), as_matrix(call[1], 1).shape());
  Dims kept(extents(product, 0, product.rank() - 2));
  if (call[0].rank() > 1) kept.push_back(product.dims()[product.rank() - 2]);
  if (call[1].rank() > 1) kept.push_back(product.dims().back());
  results.push_back({call[0].dtype(), std::move(kept)});
}

void matmul_kernel(const Call& call, Outputs out) {
  if (call[0].rank() > 1 && call[1].rank() > 1) return kernels::matmul(call[0], call[1], nullptr, *out[0]);
  const TensorView a = call[0].with_layout(as_matrix(call[0], 0));
  const TensorView b = call[1].with_layout(as_matrix(call[1], 1));
  kernels::matmul(a, b, nullptr, TensorRef(out[0]->bytes(), a.dtype(), kernels::matmul_shape(a.shape(), b.shape())));
}

void matmul_gradient(Backward& rule) {
  const int a_rank = rule.spec(0).shape.rank();
  const int b_rank = rule.spec(1).shape.rank();
  Var g = rule.upstream();
  if (b_rank == 1) g = unsqueeze(g, -1);
  if (a_rank == 1) g = unsqueeze(g, -2);
  if (rule.needs(0)) rule.give(0, matmul(g, transpose(as_matrix(rule.input(1), 1))));
  if (!rule.needs(1)) return;
  // With one matrix on the right, the sum over the batch is part of the product.
  const Var gradient = b_rank <= 2 ? matmul(transpose(rows_of(rule.input(0))), rows_of(g))
                                   : matmul(transpose(as_matrix(rule.input(0), 0)), g);
  rule.give(1, b_rank == 1 ? squeeze(gradient, -1) : gradient);
}

VarList batched_matmul(BatchedCall& call) {
  const Var& a = call.inputs[0];
  const Var& b = call.inputs[1];
  // With one matrix for all rows it is one large product.
  if (!call.varies[1] && b.rank() <= 2) return {matmul(a, b)};
  if (!call.varies[0] && a.rank() <= 2) {
    const Var turned = a.rank() == 2 ? transpose(a) : a;
    if (call.rank(1) == 1) return {matmul(b, turned)};
    const Var product = matmul(transpose(b), turned);
    return {a.rank() == 2 ? transpose(product) : product};
  }
  Dims of_vectors;
  if (call.rank(0) == 1) of_vectors.push_back(-2), call.inputs[0] = unsqueeze(a, -2);
  if (call.rank(1) == 1) of_vectors.push_back(-1), call.inputs[1] = unsqueeze(b, -1);
  const int rank = std::max(call.rank(0), call.rank(1));
  const Var left = call.lined_up(0, rank);
  const Var right = call.lined_up(1, rank);
  // An outer product, as each sample's gradient of a weight is, can then fuse with what reads it.
  return {squeeze(a.shape().dims().back() == 1 ? left * right : matmul(left, right), of_vectors)};
}

constexpr Op matmul_op{.name = "matmul",
                       .inputs = {2},
                       .traits = Traits::bilinear,
                       .saves = Saves::partners,
                       .infer = infer_matmul,
                       .kernel = matmul_kernel,
                       .batched = batched_matmul,
                       .gradient = matmul_gradient};

void infer_linear(const Call& call, Specs& results) {
  require_one_floating_dtype(call);
  if (call[0].rank() == 0 || call[1].rank() != 2) fail("needs an input [..., in] and a weight [out, in]");
  const Dims& weight = call[1].shape().dims();
  Dims result = call[0].shape().dims();
  if (!extents_agree(result.back(), weight[1]))
    fail("the input has {} features and the weight takes {}", result.back(), weight[1]);
  if (call.count() > 2 && (call[2].rank() != 1 || !extents_agree(call[2].shape().dims()[0], weight[0]))) {
    fail("the bias must have the shape [{}]", weight[0]);
  }
  result.back() = weight[0];
  results.push_back({call[0].dtype(), std::move(result)});
}

void linear_gradient(Backward& rule) {
  if (rule.needs(0)) rule.give(0, matmul(rule.upstream(), rule.input(1)));
  if (rule.needs(1)) rule.give(1, matmul(transpose(rows_of(rule.upstream())), rows_of(rule.input(0))));
  if (rule.input_count() > 2) rule.give(2, rule.upstream());
}

constexpr Op linear_op{
    .name = "linear",
    .inputs = {2, 3},
    .traits = Traits::bilinear,
    .saves = Saves::partners,
    .infer = infer_linear,
    .kernel = [](const Call& call,
                 Outputs out) { kernels::linear(call[0], call[1], call.count() > 2 ? &call[2] : nullptr, *out[0]); },
    .rows_on_weight = [](const Call& call) { return extent_product(call[0].shape(), 0, call[0].rank() - 1); },
    .signature = "(..., k), (n, k), (n)",
    .gradient = linear_gradient,
    .composed =
        [](std::span<const Var> inputs, const Attributes&) {
          const Var product = matmul(inputs[0], transpose(inputs[1]));
          return VarList{inputs.size() > 2 ? product + inputs[2] : product};
        },
};

}  // namespace

OpList product_ops() { return {&matmul_op, &linear_op}; }

}  // namespace detail

Var matmul(const Var& a, const Var& b, MatmulOptions) {
  // The kernel adds a result's terms one by one, which for a lone result leaves all lanes but one idle.
  constexpr std::int64_t long_vector = 512;
  const bool is_long_dot = a.rank() == 1 && a.shape().dims()[0] >= long_vector && a.shape() == b.shape() &&
                           a.dtype() == b.dtype() && is_floating(a.dtype());
  return is_long_dot ? sum(a * b) : detail::apply(detail::matmul_op, {a, b});
}

Var linear(const Var& x, const Var& weight, const Var& bias) {
  return bias.has_value() ? detail::apply(detail::linear_op, {x, weight, bias})
                          : detail::apply(detail::linear_op, {x, weight});
}

}  // namespace lacuna
