// Gradients where values repeat or rank is lost.
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "tests/autodiff/ops/decompositions/samples.hpp"

namespace lacuna::test {
namespace {

Var projector(const Var& columns) { return matmul(columns, transpose(columns)); }
Var weighted(const Var& x) { return sum(x * drawn(x.shape(), 7, x.dtype())); }

// Holds reverse mode to central differences, and forward mode to reverse mode.
void check_both_modes(const VarFunction& f, const Var& a) {
  CHECK_NOTHROW(check_gradients(f, a));
  const Var direction = drawn(a.shape(), 8);
  check_close(weighted(jvp(f, a, direction).derivative),
              sum(gradient_at(a, [&](const Var& x) { return weighted(f(x)); }) * direction));
}

TEST_CASE("a symmetric function of repeated values has its gradient") {
  for (const Var& a : {2 * unit_matrix(3), with_eigenvalues({2, 2, 5}), with_eigenvalues({0, 0, 1})}) {
    check_close(gradient_at(a, [](const Var& x) { return sum(square(eigh(x).values)); }), 2 * a);
    check_close(gradient_at(a, [](const Var& x) { return sum(exp(eigh(x).values)); }), expm(a));
    check_close(gradient_at(a, [](const Var& x) { return norm2(svd(x).s); }), a / norm2(a));
  }
}

TEST_CASE("the nuclear norm's gradient is the polar factor, without the singular values that are 0") {
  const Var u = orthonormal(5, 3, 1);
  const Var vt = transpose(orthonormal(4, 3, 2));
  const auto nuclear = [](const Var& a) { return sum(svd(a).s); };
  check_close(gradient_at(matmul(u * reals({2, 2, 1}), vt), nuclear), matmul(u, vt));
  check_close(gradient_at(3 * u, nuclear), u);
  CHECK(listed(gradient_at(zeros({2, 2}), nuclear)) == List{0, 0, 0, 0});
}

TEST_CASE("what reads only the span of repeated vectors has its gradient") {
  const auto lowest_two = [](const Var& a) { return projector(eigh(a).vectors(ellipsis, Slice{0, 2})); };
  for (const Var& a : {diag(reals({1, 1, 3, 3})), with_eigenvalues({1, 1, 3, 3}), with_eigenvalues({0, 0, 1, 2})}) {
    check_both_modes(lowest_two, a);
    const auto loss = [&](const Var& x) { return weighted(lowest_two(x)); };
    check_close(gradient_at(cast(a, DType::f32), loss), gradient_at(a, loss), 1e-5);
  }
  // Too far apart to tie, and near enough to magnify rounding.
  CHECK_NOTHROW(check_gradients(lowest_two, with_eigenvalues({1, 1 + 1e-11, 3, 3 + 1e-11})));

  const auto polar = [](const Var& a) {
    const Svd parts = svd(a);
    return matmul(parts.u, parts.vt);
  };
  for (const Var& a : {unit_matrix(3), orthonormal(4, 3, 1), transpose(orthonormal(4, 3, 1))})
    check_both_modes(polar, a);
  check_both_modes([](const Var& a) { return projector(transpose(svd(a).vt(Slice{2}))); }, of_rank(2, 5, 4));
}

TEST_CASE("a simple value and its vector have gradients, whatever the others are") {
  const auto eigenpair = [](const Var& a) {
    const Eigh parts = eigh(a);
    return parts.vectors(ellipsis, -1) * parts.values(-1);
  };
  check_both_modes(eigenpair, with_eigenvalues({0, 0, 2, 2, 5}));
  const auto best_of_rank_one = [](const Var& a) {
    const Svd parts = svd(a);
    return parts.s(0) * outer(parts.u(ellipsis, 0), parts.vt(0));
  };
  for (const Var& a : {of_rank(1, 5, 3), of_rank(2, 3, 5), diag(reals({3, 1, 1}))})
    check_both_modes(best_of_rank_one, a);
  CHECK_NOTHROW(check_gradients([](const Var& a) { return svd(a).vt(-1); }, of_rank(2, 5, 3)));
}

TEST_CASE("a matrix of lost rank that is put together again has the identity's derivative") {
  std::vector<Var> matrices{ones({4, 3}, DType::f64), diag(reals({2, 0, 0})), reals({0, 1, 2, 0, 3, 4}, {2, 3}),
                            reals({0, 1, 0, 2, 0, 3}, {3, 2}), reals({1, 1, 0, 2, 2, 1, 3, 3, 5, 4, 4, 2}, {4, 3})};
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const std::int64_t rank : {1, 3}) {
      for (const Shape& shape : {Shape{5, 5}, Shape{7, 4}, Shape{4, 7}}) {
        matrices.push_back(of_rank(rank, shape[0], shape[1], dtype));
      }
    }
  }
  for (const Var& a : matrices) {
    CAPTURE(to_string(a));
    const Var change = drawn(a.shape(), 9, a.dtype());
    const double tolerance = a.dtype() == DType::f32 ? 1e-4 : 1e-12;
    for (const auto rebuilt : {through_svd, through_qr}) {
      CAPTURE(rebuilt == through_svd);
      check_close(vjp(rebuilt, a, change).derivative, change, tolerance);
      check_close(jvp(rebuilt, a, change).derivative, change, tolerance);
    }
  }
  for (const auto rebuilt : {through_svd, through_qr}) {
    check_close(reshape(jacobian(rebuilt, eye(4, 3, DType::f64) * reals({2, 0, 0})), {12, 12}), unit_matrix(12));
  }
}

TEST_CASE("qr has the gradients that lost rank leaves") {
  const Var a = reals({1, 2, 0, 2, 4, 1, 3, 6, 5, 4, 8, 2}, {4, 3});
  check_both_modes([](const Var& x) { return qr(x).q(ellipsis, 0); }, a);
  check_both_modes([](const Var& x) { return projector(transpose(qr(x).r)); }, a);
}

TEST_CASE("a gradient that does not exist, or that the factors cannot give, is NaN") {
  const auto matrix_function = [](const Var& a) {
    const Eigh parts = eigh(a);
    return matmul(parts.vectors * log(parts.values), transpose(parts.vectors));
  };
  for (const Var& a : {unit_matrix(3), 2 * unit_matrix(3), with_eigenvalues({2, 2, 5})}) {
    CHECK(is_all_nan(gradient_at(a, [&](const Var& x) { return sum(matrix_function(x)); })));
    CHECK(is_all_nan(jvp(matrix_function, a, drawn({3, 3}, 8)).derivative));
    CHECK(is_all_nan(gradient_at(a, [](const Var& x) { return weighted(eigh(x).vectors); })));
    CHECK(is_all_nan(gradient_at(a, [](const Var& x) { return weighted(through_svd(x)); })));
    CHECK(is_all_nan(hvp([](const Var& x) { return sum(square(eigh(x).values)); }, a, drawn({3, 3}, 8))));
  }
  for (const Var& a : {of_rank(2, 5, 3), of_rank(1, 3, 3), zeros({3, 2}, DType::f64)}) {
    CHECK(is_all_nan(gradient_at(a, [](const Var& x) { return weighted(svd(x).u); })));
    CHECK(any(is_nan(gradient_at(a, [](const Var& x) { return weighted(qr(x).q); }))).item<bool>());
    CHECK(is_all_nan(hvp([](const Var& x) { return weighted(through_svd(x)); }, a, drawn(a.shape(), 8))));
  }
  const auto rounded_away = [](const Var& a) {
    const Svd parts = svd(a);
    return weighted(matmul(parts.u * log(1 + parts.s), parts.vt));
  };
  CHECK(is_all_nan(gradient_at(of_rank(2, 5, 3), rounded_away)));
  const auto clipped = [](const Var& a) {
    const Qr parts = qr(a);
    return weighted(matmul(parts.q, triu(parts.r)));
  };
  for (const Var& a :
       {of_rank(2, 6, 4), of_rank(2, 4, 6), reals({0, 1, 2, 0, 3, 4}, {2, 3}), zeros({2, 2}, DType::f64)})
    CHECK(any(is_nan(gradient_at(a, clipped))).item<bool>());
  CHECK_NOTHROW(
      check_gradients([](const Var& a) { return qr(a).r(0); }, reals({1, 2, 0, 1, 2, 4, 1, 7, 3, 6, 5, 2}, {3, 4})));
}

TEST_CASE("forward mode through the factors of a smooth function is right or NaN") {
  const auto gram = [](const Var& a) { return matmul(transpose(a), a); };
  const auto shifted = [&](const Var& a) { return gram(a) - eye(a.shape()[1], a.dtype()); };
  const auto of_gram = [&](const Var& a, const VarFunction& f) {
    const Eigh parts = eigh(gram(a));
    return matmul(parts.vectors * f(parts.values), transpose(parts.vectors));
  };
  const auto itself = [](const Var& a) { return a; };
  const auto less_one = [](const Var& w) { return w - 1; };
  // Each function, by way of factors and without them.
  const std::vector<std::pair<VarFunction, VarFunction>> functions{
      {through_svd, itself},
      {through_qr, itself},
      {[](const Var& a) { return through_svd(a)(0, 1); }, [](const Var& a) { return a(0, 1); }},
      {[](const Var& a) { return through_qr(a)(1, 0); }, [](const Var& a) { return a(1, 0); }},
      {[](const Var& a) {
         const Qr parts = qr(a);
         return matmul(parts.q, triu(parts.r));
       },
       itself},
      {[&](const Var& a) { return gram(qr(a).r); }, gram},
      {[&](const Var& a) {
         const Svd parts = svd(a);
         return gram(unsqueeze(parts.s, 1) * parts.vt);
       },
       gram},
      {[](const Var& a) { return squared_norm(svd(a).s); }, [](const Var& a) { return squared_norm(a); }},
      {[&](const Var& a) { return of_gram(a, less_one); }, shifted},
      {[&](const Var& a) { return of_gram(a, less_one)(0, 1); }, [&](const Var& a) { return shifted(a)(0, 1); }},
  };
  for (const Var& a :
       {unit_matrix(3), with_eigenvalues({2, 2, 5}), with_eigenvalues({0, 0, 1}), diag(reals({1, 1, 3, 3})),
        diag(reals({2, 0, 0})), orthonormal(4, 3, 1), of_rank(1, 5, 3), of_rank(2, 3, 5), of_rank(2, 4, 6),
        ones({4, 3}, DType::f64), reals({0, 1, 2, 0, 3, 4}, {2, 3}), reals({0, 1, 0, 2, 0, 3}, {3, 2}),
        reals({1, 2, 0, 1, 2, 4, 1, 7, 3, 6, 5, 2}, {3, 4}), zeros({2, 2}, DType::f64), zeros({3, 2}, DType::f64)}) {
    CAPTURE(to_string(a));
    const Var change = drawn(a.shape(), 9);
    for (std::size_t i = 0; i < functions.size(); ++i) {
      CAPTURE(i);
      const Var found = jvp(functions[i].first, a, change).derivative;
      const Var expected = jvp(functions[i].second, a, change).derivative;
      CHECK(norm_max(where(is_nan(found), 0, found - expected)).item() < 1e-10);
    }
  }
}

TEST_CASE("values and a projector have their gradient from two calls, compiled too") {
  const auto loss = [](const Var& a) {
    return sum(square(eigh(a).values)) + weighted(projector(eigh(a).vectors(ellipsis, Slice{0, 2})));
  };
  const Var a = with_eigenvalues({1, 1, 3});
  CHECK_NOTHROW(check_gradients(loss, a));
  auto compiled = compile([&](const Var& x) { return gradient_at(x, loss); });
  check_close(compiled(a), gradient_at(a, loss));
}

TEST_CASE("the NaN of a gradient survives compiling, and DetectNonFinite names its op") {
  const auto gradient = [](const Var& a) {
    return gradient_at(a, [](const Var& x) { return weighted(eigh(x).vectors); });
  };
  auto compiled = compile(gradient);
  CHECK(is_all_nan(compiled(unit_matrix(3))));
  const DetectNonFinite detect;
  CHECK_FAILS("the gradient of eigh", gradient(unit_matrix(3)));
  CHECK_NOTHROW(gradient_at(of_rank(1, 4, 3), [](const Var& x) { return weighted(through_svd(x) + through_qr(x)); }));
}

TEST_CASE("a degenerate matrix whose results are not used has gradient 0") {
  const Var batch = stack({zeros({3, 3}, DType::f64), unit_matrix(3), drawn({3, 3}, 1)});
  const auto loss = [](const Var& a) {
    const Eigh parts = eigh(a);
    return sum(parts.values(2) * parts.vectors(2) + through_svd(a)(2) + through_qr(a)(2) + slogdet(a).log_abs(2));
  };
  const Var gradient = gradient_at(batch, loss);
  CHECK(norm_max(gradient(Slice{0, 2})).item() == 0);
  CHECK(all(is_finite(gradient)).item<bool>());
  CHECK(is_all_nan(gradient_at(batch(0), [](const Var& a) { return slogdet(a).log_abs; })));
}

TEST_CASE("det has every derivative at a singular matrix") {
  check_close(gradient_at(grid({3, 3}) + 1, det), reals({-3, 6, -3, 6, -12, 6, -3, 6, -3}, {3, 3}));
  CHECK(listed(hessian(det, zeros({2, 2}))) == List{0, 0, 0, 1, 0, 0, -1, 0, 0, -1, 0, 0, 1, 0, 0, 0});
  for (const std::int64_t rank : {0, 1, 2, 3}) CHECK_NOTHROW(check_gradients(det, of_rank(rank, 4, 4), {.order = 5}));
  CHECK(listed(diagonal(gradient_at(diag(reals({0x1p900, 0x1p900, 0x1p-900, 0})), det))) == List{0, 0, 0, 0x1p900});
}

TEST_CASE("gradients follow the scale of the matrix and of the upstream") {
  const Var a = drawn({4, 3}, 1);
  const auto directions = [](const Var& x) {
    const Var top = x(Slice{0, 3});
    return weighted(svd(x).u + qr(x).q) + weighted(eigh(top).vectors) +
           weighted(lstsq(x(ellipsis, Slice{1}), x(ellipsis, 0)));
  };
  const auto exponential = [](const Var& x) { return weighted(expm(x(Slice{0, 3}))); };
  for (const double scale : {1e-250, 1e250}) {
    check_close(gradient_at(a * scale, directions) * scale, gradient_at(a, directions));
    check_close(gradient_at(a, [&](const Var& x) { return exponential(x) * scale; }) / scale,
                gradient_at(a, exponential));
  }
}

}  // namespace
}  // namespace lacuna::test
