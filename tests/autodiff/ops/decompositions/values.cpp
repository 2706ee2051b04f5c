// The results of the decompositions.
#include <numbers>

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/autodiff/ops/decompositions/samples.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

// All that an op gives, as one list.
Var everything(std::string_view op, const Var& a) {
  const auto joined = [](std::vector<Var> parts) {
    for (Var& part : parts) part = reshape(part, {-1});
    return concat(parts);
  };
  if (op == "eigh") {
    const Eigh parts = eigh(a);
    return joined({parts.values, parts.vectors});
  }
  if (op == "svd") {
    const Svd parts = svd(a);
    return joined({parts.u, parts.s, parts.vt});
  }
  if (op == "qr") {
    const Qr parts = qr(a);
    return joined({parts.q, parts.r});
  }
  if (op == "slogdet") {
    const Slogdet parts = slogdet(a);
    return joined({parts.sign, parts.log_abs});
  }
  if (op == "lstsq") return joined({lstsq(a(ellipsis, Slice{2}), a(ellipsis, Slice{0, 2}))});
  return joined({op == "det" ? det(a) : expm(a)});
}

const std::vector<std::string> op_names{"eigh", "svd", "qr", "det", "slogdet", "lstsq", "expm"};

TEST_CASE("decompositions and their first two derivatives are JAX's") {
  const NamedTensors jax = load_safetensors("tests/autodiff/ops/decompositions/fixtures/jax.safetensors").tensors;
  int cases = 0;
  for (const auto& entry : jax) {
    if (!entry.first.ends_with(".a")) continue;
    const std::string prefix = entry.first.substr(0, entry.first.size() - 1);
    CAPTURE(prefix);
    const auto op = [&](const Var& a) { return everything(prefix.substr(0, prefix.find('.')), a); };
    const auto loss = [&](const Var& a) { return sum(op(a) * jax.at(prefix + "weights")); };
    check_close(op(entry.second), jax.at(prefix + "y"), 1e-13);
    check_close(gradient_at(entry.second, loss), jax.at(prefix + "gradient"));
    check_close(hvp(loss, entry.second, jax.at(prefix + "direction")), jax.at(prefix + "second"), 1e-11);
    ++cases;
  }
  CHECK(cases == 12);
}

TEST_CASE("decompositions have third derivatives") {
  for (const std::string& name : op_names) {
    CAPTURE(name);
    const auto op = [&](const Var& a) { return everything(name, a); };
    CHECK_NOTHROW(check_gradients(op, drawn({3, 3}, 4) + diag(reals({2, 4, 6})), {.order = 3}));
  }
}

void check_factors(const Var& a, double scale, double tolerance) {
  const Var identity = eye(std::min(a.shape()[0], a.shape()[1]), a.dtype());
  const Svd singular = svd(a * scale);
  const Qr triangular = qr(a * scale);
  for (const Var& basis : {singular.u, transpose(singular.vt), triangular.q}) {
    check_close(matmul(transpose(basis), basis), identity, tolerance);
  }
  check_close(matmul(singular.u * (singular.s / scale), singular.vt), a, tolerance);
  check_close(matmul(triangular.q, triu(triangular.r) / scale), a, tolerance);
  CHECK(all(greater_equal(singular.s(Slice{0, -1}), singular.s(Slice{1}))).item<bool>());
  CHECK(all(greater_equal(diagonal(triangular.r), 0)).item<bool>());

  const Var symmetric = matmul(a, transpose(a)) / a.shape()[1];
  const Eigh eigen = eigh(symmetric * scale);
  check_close(matmul(transpose(eigen.vectors), eigen.vectors), eye(a.shape()[0], a.dtype()), tolerance);
  check_close(matmul(eigen.vectors * (eigen.values / scale), transpose(eigen.vectors)), symmetric, tolerance);
}

TEST_CASE("factors are orthonormal and give the matrix back, at any rank and scale") {
  for (const Shape& shape : {Shape{1, 1}, Shape{1, 4}, Shape{4, 1}, Shape{6, 6}, Shape{30, 17}, Shape{17, 30}}) {
    for (const std::int64_t rank : {0, 1, 3, 30}) {
      CAPTURE(shape);
      CAPTURE(rank);
      for (const double scale : {1.0, 1e-300, 1e300}) check_factors(of_rank(rank, shape[0], shape[1]), scale, 1e-13);
      for (const double scale : {1.0, 1e-30, 1e30})
        check_factors(of_rank(rank, shape[0], shape[1], DType::f32), scale, 1e-5);
    }
  }
}

TEST_CASE("signs are fixed, and rounding does not settle a tie") {
  const double half = std::sqrt(0.5);
  check_close(eigh(reals({2, 1, 1, 2}, {2, 2})).vectors, reals({half, half, -half, half}, {2, 2}));
  check_close(svd(reals({-2, -1, -1, -2}, {2, 2})).vt, reals({half, half, half, -half}, {2, 2}));
  CHECK(listed(qr(reals({-3}, {1, 1})).q) == List{-1});
}

TEST_CASE("small singular values keep their digits, and those of zeros are 0") {
  const Var s = reals({1, 1e-20, 1e-100});
  check_close(svd(orthonormal(5, 3, 1) * s).s / s, ones({3}, DType::f64));
  CHECK(listed(svd(zeros({2, 3})).s) == List{0, 0});
  CHECK(svd(ones({3, 3}, DType::f64)).s(1).item() < 1e-150);
}

TEST_CASE("a determinant overflows only if it must, and its logarithm never does") {
  CHECK(det(diag(reals({0x1p900, 0x1p900, 0x1p-900, -0x1p-900}))).item() == -1);
  CHECK(det(reals({1, 2, 2, 4}, {2, 2})).item() == 0);
  const Slogdet parts = slogdet(diag(reals({-1e300, 1e300, 1, 0}, {2, 2})));
  CHECK(listed(parts.sign) == List{-1, 0});
  CHECK(parts.log_abs(0).item() == doctest::Approx(600 * std::numbers::ln10).epsilon(1e-14));
  CHECK(parts.log_abs(1).item() == -inf);
}

TEST_CASE("expm turns, decays and keeps a slow rate beside a fast one") {
  const double c = std::cos(100), s = std::sin(100);
  check_close(expm(reals({0, -100, 100, 0}, {2, 2})), reals({c, -s, s, c}, {2, 2}), 1e-13);
  CHECK(listed(expm(reals({0, 3, 0, 0}, {2, 2}))) == List{1, 3, 0, 1});
  check_close(expm(reals({-500}, {1, 1})) / std::exp(-500), unit_matrix(1));
  check_close(expm(reals({-1e15, 1e15, 0, -1}, {2, 2})), reals({0, 1, 0, 1}, {2, 2}) / std::numbers::e, 1e-14);
  check_close(expm(reals({1, 1e12, 0, -1}, {2, 2})), reals({std::exp(1), 1e12 * std::sinh(1), 0, std::exp(-1)}, {2, 2}),
              1e-14);
  CHECK(listed(expm(reals({-1e308, 1e308}, {2, 1, 1}))) == List{0, inf});
}

TEST_CASE("a decomposition of a matrix that is not finite is NaN, and the rest of its batch is not") {
  for (const double poison : {nan, inf, -inf}) {
    const Var bad = reals({1, 2, 3, 4, 5, 6, 7, 8, poison}, {3, 3});
    const Var good = drawn({3, 3}, 5);
    for (const std::string& name : op_names) {
      CAPTURE(name);
      CHECK(is_all_nan(everything(name, bad)));
      const Var gradient = gradient_at(stack({bad, good}), [&](const Var& a) { return sum(everything(name, a)); });
      CHECK(is_all_nan(gradient(0)));
      check_close(gradient(1), gradient_at(good, [&](const Var& a) { return sum(everything(name, a)); }));
    }
  }
}

TEST_CASE("empty matrices have decompositions and gradients") {
  for (const std::string& name : op_names) {
    for (const Shape& shape : {Shape{2, 0, 0}, Shape{0, 3}, Shape{3, 0}}) {
      if (shape.rank() == 2 && name != "svd" && name != "qr") continue;
      CHECK(gradient_at(zeros(shape), [&](const Var& a) { return sum(everything(name, a)); }).shape() == shape);
    }
  }
  CHECK(listed(det(zeros({2, 0, 0}))) == List{1, 1});
  CHECK(slogdet(zeros({0, 0})).sign.item() == 1);
  CHECK(svd(zeros({3, 0})).u.shape() == Shape{3, 0});
  CHECK(listed(lstsq(zeros({0, 2}), zeros({0}))) == List{0, 0});
}

TEST_CASE("decompositions give the same bits on any number of threads") {
  const Var a = broadcast_to(drawn({3, 1, 19, 19}, 6), {3, 2, 19, 19});
  for (const std::string& name : op_names) {
    const auto on = [&](int threads) { return with_threads(threads, [&] { return everything(name, a); }); };
    CHECK(same_bits(on(1).value(), on(4).value()));
  }
}

TEST_CASE("decompositions name what is wrong with their arguments") {
  CHECK_FAILS("eigh(f32[2, 3]): needs square matrices", eigh(ones({2, 3})));
  CHECK_FAILS("svd(f32[3]): needs matrices", svd(ones({3})));
  CHECK_FAILS("use cast", det(counting({2, 2})));
  CHECK_FAILS("one row for each row", lstsq(ones({3, 2}), ones({2})));
  CHECK_FAILS("one row for each row", lstsq(ones({1, 2}), mask_nan(ones({3}))));
}

}  // namespace
}  // namespace lacuna::test
