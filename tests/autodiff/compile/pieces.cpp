// A compiled function as one piece of a larger program.
#include <lacuna/lacuna.hpp>

#include "tests/support/compare.hpp"

namespace lacuna::test {

TEST_CASE("an unused result of a compiled piece passes nothing back") {
  const Parameter p("p", tensor_of({1, 1}, {2}));
  const Parameter q("q", tensor_of({2, 3}, {2}));
  auto heads = compile(
      [&](const Var& x) {
        return std::tuple{sum(p * p), matmul(x, p * q)};
      },
      {.differentiable = true});
  for (const bool differentiable : {false, true}) {
    const Gradients first =
        backward(std::get<0>(heads(tensor_of({nan, 1}, {1, 2}))), {.differentiable = differentiable});
    check_values(first[p], {2, 2});
    CHECK_FALSE(first.contains(q));
  }
  const auto [penalty, product] = heads(tensor_of({4, 1}, {1, 2}));
  check_values(backward(penalty + sum(product))[p], {10, 5});
}

TEST_CASE("a compiled piece refuses a parameter's value that was read outside it") {
  const Parameter p("p", Tensor::full({}, 2));
  auto scaled = compile([read = Var(p)](const Var& x) { return x * read; }, {.differentiable = true});
  CHECK_FAILS("captures a tracked Var", scaled(ones({2})));
}

TEST_CASE("gradients flow through a differentiable compiled function, from each of its calls") {
  const auto gradients = [](bool compiles) {
    nn::ParameterStore store({.dtype = DType::f64});
    const nn::Linear layer(store.root() / "layer", 3, 3);
    const nn::BatchNorm norm(store.root() / "norm", 3);
    const nn::Dropout dropout(store.root() / "dropout", 0.3);
    const auto encode = [&](const Masked& x) {
      const Masked features = dropout(tanh(norm(layer(x), nn::Mode::training)), nn::Mode::training);
      return std::tuple{features, square(x), argmax(features, 1)};
    };
    auto compiled = compile(encode, {.differentiable = true});
    const auto encoder = [&](const Masked& x) { return std::get<0>(compiles ? compiled(x) : encode(x)); };

    const Var x = track(random_tensor({40, 3}, DType::f64, 1));
    const Masked input(x, less(x, 0.7));
    const Masked loss = sum(sin(encoder(2 * encoder(input))) + encoder(detach(input)));
    // The gradients are of the weights that the calls saw.
    Parameter(layer.weight).assign(2 * layer.weight);
    const Gradients found = backward(loss);
    return concat({flatten(found[x]), flatten(found[layer.weight]), found[*norm.bias], Var(norm.running_mean)});
  };
  check_close(gradients(true), gradients(false), 1e-10);
}

TEST_CASE("a differentiable compiled function follows freezing and NoGrad, and outlives its plans") {
  Parameter w("w", Tensor::full({}, 3));
  const Var x = track(Tensor::full({}, 2));
  Var y;
  {
    auto scaled = compile([&](const Var& given) { return w * given; }, {.differentiable = true});
    y = scaled(x);
    w.set_frozen(true);
    CHECK(!scaled(detach(x)).is_tracked());
    w.set_frozen(false);
    CHECK(scaled(detach(x)).is_tracked());
    const NoGrad constant;
    CHECK(!scaled(x).is_tracked());
  }
  const Gradients gradients = backward(y);
  check_values(stack({gradients[x], gradients[w]}), {3, 2});
  CHECK_FAILS("captures a tracked Var",
              compile([&](const Var& given) { return 2 * x * given; }, {.differentiable = true})(x));
  CHECK_FAILS("{.differentiable = true}", compile([](const Var& given) { return given; })(x));
}

TEST_CASE("a differentiable compiled function trains in fit, and gives a sum of losses that adds up") {
  nn::ParameterStore store;
  const Parameter w = store.root().parameter("w", {}, nn::init::constant(0));
  auto loss = compile([&](const Masked& y) { return 2 * nn::mse_loss(w * ones_like(y), y) + square(w - 1); },
                      {.differentiable = true});
  const nn::Dataset data(mask_nan(tensor_of({1, nan, 3, 8}, {4})));
  nn::Accumulator sums;
  for (const nn::Dataset& batch : nn::Batches(data, {.size = 2})) sums.backward(loss(batch.masked(0)));
  check_values(sums.gradients()[w], {-18});

  nn::Sgd sgd(store.parameters(), {.learning_rate = 0.1});
  CHECK(nn::fit(store, sgd, data, [&](const Masked& y) { return loss(y); }, {.progress = nullptr})[0].notices.empty());
  check_values(w, {1.8});
}

TEST_CASE("plans share the constants that each of them folded") {
  const Var table = random_tensor({500, 4}, DType::f32, 1);
  auto rows_for = compile([&](const Var& x) { return (2 * table)(Slice{0, x.shape()[0]}); });
  const Var three = rows_for(ones({3}));
  const Var five = rows_for(ones({5}));
  CHECK(three.value().data<float>() == five.value().data<float>());
  check_close(five, 2 * table(Slice{0, 5}));

  auto scaled = compile([&](const Var& x) { return x.shape()[0] * table; });
  for (const std::int64_t size : {3, 5}) check_close(scaled(ones({size})), size * table);
}

TEST_CASE("a run of small ops is one step, loops included") {
  auto filter = compile([](const Var& x, const Var& matrix) {
    const Var turned = matmul(matrix, concat({x(Slice{1}), sum(x)(new_axis)}));
    return softmax(iterate([&](const Var& state) { return sin(state) * x; }, turned, 1000)) + matrix(0);
  });
  CHECK(filter.profile(ones({4}), ones({4, 4})).steps.size() == 1);
}

}  // namespace lacuna::test
