#include <type_traits>

#include "tests/docs/page_run.hpp"
#include "tests/support/compare.hpp"

TEST_CASE("the program of docs/from-pytorch.md finds the two weights") {
  const lacuna::test::PageRun run("from-pytorch.md");

#include "from-pytorch.body.inc"

  CHECK(run.finish() == "2.00 -1.00\n");
}

namespace from_pytorch {

using namespace lacuna;
using test::check_close;
using test::check_values;

TEST_CASE("the names for arrays in docs/from-pytorch.md mean what PyTorch's do") {
  const Var x = Tensor::from<float>({1, 2, 3, 4}, {2, 2});
  const Var ids = Tensor::from<std::int64_t>({1, 0}, {2});
  Rng rng(1);
  CHECK(normal(rng, {2, 3}).shape() == zeros({2, 3}).shape());
  CHECK(cast(x, DType::f64).dtype() == DType::f64);
  CHECK(x.shape()[0] == 2);
  CHECK(x.size() == 4);
  CHECK(x.value().to_vector<float>() == std::vector<float>{1, 2, 3, 4});
  CHECK(x(0, Slice{1}).item() == 2);
  check_values(x(Slice{}, 0), {1, 3});
  CHECK(x(ellipsis, new_axis).shape() == Shape{2, 2, 1});
  check_values(take(x, ids), {3, 4, 1, 2});
  check_values(take_along_axis(x, unsqueeze(ids, 1), 1), {2, 3});
  check_values(update_slice(x, {0}, zeros({2})), {0, 0, 3, 4});
  CHECK(reshape(flatten(x), {-1, 2}).shape() == Shape{2, 2});
  check_values(permute(x, {1, 0}), {1, 3, 2, 4});
  check_values(concat({x, x}, 1), {1, 2, 1, 2, 3, 4, 3, 4});
  check_values(matmul(x, x), {7, 10, 15, 22});
  check_values(pow(x, 2), {1, 4, 9, 16});
  check_close(sum(x, 1, {.keep_dims = true}), Tensor::from<float>({3, 7}, {2, 1}));
  check_values(mean(mask_nan(update_slice(x, {0, 0}, NAN)), 0).fill(NAN), {3, 3});
  check_values(clip(x - 2, 0, 1), {0, 0, 1, 1});
  check_values(x > 0 && !(x > 2), {1, 1, 0, 0});
}

TEST_CASE("the names for derivatives and transforms in docs/from-pytorch.md mean what PyTorch's do") {
  const auto f = [](const Var& v) { return sum(v * v * v); };
  const Var x = track(Tensor::from<float>({1, 2}, {2}));
  check_values(backward(f(x))[x], {3, 12});
  check_values(grad(sum(grad(f(x), x, {.differentiable = true})), x), {6, 12});
  check_values(value_and_grad(f, x).derivative, {3, 12});
  check_values(jacobian(f, x), {3, 12});
  check_values(hessian(f, x), {6, 0, 0, 12});
  check_values(jvp(f, x, ones({2})).derivative, {15});
  check_values(compile(f)(detach(x)), {9});
  check_values(vmap(f)(x), {1, 8});
  check_values(backward(recompute(f)(x))[x], {3, 12});
  const NoGrad no_grad;
  CHECK_FALSE(f(x).is_tracked());
  const DetectNonFinite detect;
  CHECK_FAILS("sqrt", sqrt(-x));
}

TEST_CASE("the names for models and training in docs/from-pytorch.md make a training loop") {
  nn::ParameterStore store;
  const nn::Scope scope = store.root();
  const nn::Linear head(scope / "head", 3, 3);
  Parameter w = scope.parameter("w", {3}, nn::init::constant(0));
  scope.buffer("seen", Tensor::zeros({}));
  w.set_frozen(true);
  const test::ScratchFolder folder;
  store.save(folder / "first.safetensors");
  const NamedTensors snapshot = store.state_dict();

  const Var x = eye(3), y = arange(3);
  const double before = nn::cross_entropy(head(x), y).item();
  nn::AdamW optimizer(store.parameters(),
                      {.learning_rate = 0.01, .schedule = nn::cosine_decay(10), .clip = {.norm = 1}});
  for (int epoch = 0; epoch < 10; ++epoch) {
    for (const nn::Dataset& batch : nn::Batches(nn::Dataset(x, y), {.size = 64}, epoch))
      optimizer.step(backward(nn::cross_entropy(head(batch.plain(0)) + w, batch.plain(1))));
  }
  CHECK(nn::cross_entropy(head(x), y).item() < before);
  check_values(w, {0, 0, 0});
  store.load(folder / "first.safetensors");
  check_close(head.weight, snapshot.at("head.weight"));
  check_values(nn::pad_sequences(std::vector{ones({2}), ones({1})}).fill(0), {1, 1, 1, 0});
}

TEST_CASE("habit misleads where docs/from-pytorch.md says that it does") {
  const Var x = Tensor::from<float>({1, 2, 3, 4}, {4});
  check_values(Masked(x, x > 2).fill(0), {0, 0, 3, 4});
  check_values(masked_fill(x, x > 2, 0), {1, 2, 0, 0});
  CHECK_FAILS("hide its label", nn::cross_entropy(x, full({}, -100, DType::i64)));
  const nn::ParameterStore store;
  const nn::Embedding tokens(store.root() / "tokens", 4, 2);
  check_close(tokens(full({}, -1, DType::i64)), tokens.weight(3));

  const Var used = track(zeros({})), unused = track(zeros({}));
  const Gradients gradients = backward(where(used > 0, sqrt(used), 0));
  check_values(gradients[used], {0});
  check_values(gradients[unused], {0});
  CHECK(gradients.contains(used));
  CHECK_FALSE(gradients.contains(unused));

  Var rebound = x;
  rebound += 1;
  check_values(rebound - x, {1, 1, 1, 1});
  static_assert(!std::is_assignable_v<decltype(x(0)), Var>);
  static_assert(std::is_same_v<decltype(x.value() + x.value()), Var>);
  CHECK_FAILS("f64", x + cast(x, DType::f64));
  CHECK_FAILS("i64", arange(3) * 0.5);
  check_values(arange(4) / 2, {0, 0, 1, 1});
  CHECK_FAILS("record", compile([](const Var& v) { return v * v(0).item(); })(x));

  check_values(variance(x), {1.25});
  check_values(variance(x, 0, {.correction = 1}), {5.0 / 3});
  check_values(median(x), {2.5});
  CHECK(split(arange(6), 2).size() == 2);
  check_values(sum(full({2}, 200, DType::u8)), {144});
  check_values(sum(full({2}, 200, DType::u8), all_axes, {.dtype = DType::i64}), {400});
  CHECK(pad(ones({1, 1, 1}), {{1, 0}, {2, 2}}).shape() == Shape{1, 2, 5});
  check_values(avg_pool2d(ones({1, 2, 2}), 2, {.padding = 1}), {1, 1, 1, 1});
  check_values(avg_pool2d(ones({1, 2, 2}), 2, {.padding = 1, .count_padding = true}), {0.25, 0.25, 0.25, 0.25});
  check_values(nn::cross_entropy(zeros({2, 5, 3}), zeros({2, 5}, DType::i64)), {std::log(3.0)});
  CHECK_FAILS("mse_loss", nn::mse_loss(unsqueeze(x, 1), x));

  CHECK(nn::TransformerBlock(store.root(), 8, 2).linear1.weight.shape() == Shape{32, 8});
  CHECK(nn::TransformerBlockOptions().dropout == 0);
  CHECK(nn::BatchOptions().shuffle);
  CHECK(nn::PlateauOptions().patience == 3);
}

}  // namespace from_pytorch
