#include "lacuna/nn/losses.hpp"

#include "lacuna/autodiff/graph.hpp"
#include "lacuna/nn/layers.hpp"
#include "tests/nn/layers/catalogue.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using namespace nn;

Tensor list(const std::vector<double>& values, DType dtype = DType::f32) {
  return tensor_of(values, {values.size()}, dtype);
}

TEST_CASE("each reduction has its value, total and weight, and a zero weight drops even a NaN") {
  const Masked terms(list({1, 2, nan, 4, 5}), list({1, 1, 1, 0, 1}, DType::boolean));
  const auto check = [&](Reduction reduction, const std::vector<double>& value, double weight) {
    const Loss loss = reduce_loss(terms, {.weights = list({2, 0.5, 0, 7, 1}), .reduction = reduction});
    check_values(loss, value);
    check_values(loss.total(), {8});
    check_values(loss.weight(), {weight});
  };
  check(Reduction::none, {2, 1, 0, 0, 5}, 3.5);
  check(Reduction::sum, {8}, 3.5);
  check(Reduction::mean, {8 / 3.5}, 3.5);
  check(Reduction::mean_nonzero, {8.0 / 3}, 3);
  CHECK(std::isnan(reduce_loss(terms).item()));
  CHECK(fmt::format("{}", reduce_loss(list({1, 2}))) == "1.5");
}

TEST_CASE("a mean is differentiable in its weights") {
  const Var weights = track(list({1, 3}));
  check_values(backward(reduce_loss(list({2, 6}), {.weights = weights}))[weights], {-0.75, 0.25});
}

TEST_CASE("a hidden logit takes its class out of the softmax and of the smoothing") {
  const Masked logits = mask_nan(tensor_of({1, nan, 3, 2, nan, 0}, {2, 3}));
  const Loss found = cross_entropy(logits, list({2, 1}, DType::i32), {.label_smoothing = 0.3});
  check_close(found, cross_entropy(tensor_of({1, 3}, {1, 2}), list({1}, DType::i64), {.label_smoothing = 0.3}), 1e-6);
  CHECK(found.weight().item() == 1);
}

TEST_CASE("losses stay exact at the extremes") {
  const auto each = Reduction::none;
  const Var confident = binary_cross_entropy_with_logits(list({20, infinity, -infinity, -1000}),
                                                         list({1, 1, 0, 1}, DType::boolean), {.reduction = each});
  check_values(confident * list({1e9, 1, 1, 1}), {2.0611536, 0, 0, 1000});
  check_values(cross_entropy(list({0, -infinity}), list({1, 0})), {0});
  check_values(huber_loss(list({1e30}), list({0})), {1e30});
  check_values(poisson_nll_loss(list({-infinity}), list({0}, DType::i32)), {0});
  CHECK(std::isnan(hinge_loss(list({1}), list({nan})).item()));

  const Var target = track(list({1, 0}));
  const Loss divergence = kl_div_loss(list({-1, -3}), target);
  check_values(divergence, {1});
  check_values(backward(divergence)[target], {2, 3});
}

TEST_CASE("accuracy counts the valid rows") {
  const Masked labels(list({1, 1, 99, 0}, DType::u8), list({1, 1, 0, 1}, DType::boolean));
  const Loss share = accuracy(tensor_of({0, 1, 1, 0, 0, 1, 5, 4}, {4, 2}), labels);
  check_values(share.total(), {2});
  check_values(share.weight(), {3});
}

TEST_CASE("a recorded accuracy checks its labels without a softmax") {
  const Graph graph = Graph::record([](Recorder& recorder) {
    const Var scores = recorder.placeholder("x", DType::f32, {1, any_size});
    recorder.output("share", accuracy(scores, recorder.placeholder("labels", DType::i64, {1})));
  });
  CHECK(graph.summary().find("softmax") == std::string::npos);
  check_values(graph(tensor_of({0, 1, 2}, {1, 3}), list({2}, DType::i64)), {1});
  CHECK_FAILS("the label 2 is out of range for 2 classes", graph(tensor_of({0, 1}, {1, 2}), list({2}, DType::i64)));
}

TEST_CASE("an accumulator divides once, and does not drift") {
  Accumulator epoch;
  epoch.add(reduce_loss(list({4})));
  epoch.add(reduce_loss(list({0, 0, 0})));
  epoch.add(reduce_loss(mask_nan(list({nan}))));
  CHECK(epoch.loss().item() == 1);

  Accumulator long_epoch;
  long_epoch.add({Tensor::full({}, 1 << 24), Tensor::full({}, 1)});
  for (int batch = 0; batch < 4; ++batch) long_epoch.add(reduce_loss(list({1})));
  CHECK(long_epoch.loss().total().item() == (1 << 24) + 4);
}

TEST_CASE("four micro-batches with unequal valid counts give the whole batch's gradient") {
  const ParameterStore store({.dtype = DType::f64});
  const Sequential model{Gru(store.root() / 0, 4, 3), Linear(store.root() / 1, 3, 4)};
  const std::vector<int> lengths{5, 4, 1, 2, 0, 0, 3, 5};
  const Masked x(sequences(8, 5, 1), first_steps(lengths, 5));
  const Masked y(sequences(8, 5, 2), with_gaps(lengths, 5, 3));
  const Var weights = relu(sequences(8, 5, 4));
  for (const Reduction reduction : {Reduction::mean, Reduction::mean_nonzero, Reduction::sum}) {
    const auto loss_of = [&](const Slice& rows) {
      return mse_loss(model(x(rows)), y(rows), {.weights = weights(rows), .reduction = reduction});
    };
    Accumulator parts;
    for (int first = 0; first < 8; first += 2) parts.backward(loss_of({first, first + 2}));
    const Loss whole = loss_of({});
    const Gradients wanted = backward(whole);
    check_close(parts.loss(), whole);
    for (const Parameter& parameter : store.parameters()) check_close(parts.gradients()[parameter], wanted[parameter]);
  }
}

TEST_CASE("an accumulator refuses what it cannot get right, and keeps what it has") {
  const Var x = track(list({1, 3}));
  Accumulator sums;
  CHECK_FAILS("has had no batch", sums.loss());
  const Loss spent = reduce_loss(square(x));
  sums.backward(spent);
  CHECK_THROWS_AS(sums.backward(spent), Error);
  CHECK_FAILS("different reductions", sums.backward(reduce_loss(x, {.reduction = Reduction::sum})));
  CHECK_FAILS("weights are tracked", sums.backward(reduce_loss(x, {.weights = x})));
  check_values(sums.loss().weight(), {2});
  check_values(sums.gradients()[x], {1, 3});
  sums.add(spent);
  CHECK_FAILS("no gradients for 1 of its batches", sums.gradients());
}

TEST_CASE("losses refuse bad input, and name themselves") {
  const Tensor x = Tensor::zeros({3, 2});
  const Tensor labels = list({0, 1, 2}, DType::i64);
  CHECK_FAILS("mse_loss: the prediction is [3, 1] but the target is [3]",
              mse_loss(Tensor::zeros({3, 1}), list({1, 2, 3})));
  CHECK_FAILS("l1_loss: the inputs are i64", l1_loss(labels, labels));
  CHECK_FAILS("mse_loss: weights: ", mse_loss(x, x, {.weights = Tensor::zeros({4, 3, 2})}));
  CHECK_FAILS("the weights are i64; `cast` them to f32", mse_loss(x, x, {.weights = labels(0)}));
  CHECK_FAILS("huber_loss: delta must be above 0, not 0", huber_loss(x, x, {.delta = 0}));
  CHECK_FAILS("poisson_nll_loss: epsilon must be 0 or more, not -1", poisson_nll_loss(x, x, {.epsilon = -1}));
  CHECK_FAILS("gaussian_nll_loss: variance: ", gaussian_nll_loss(x, x, Tensor::zeros({3})));
  CHECK_FAILS("cross_entropy: ", cross_entropy(x, labels));
  CHECK_FAILS("the labels are f32[3]", cross_entropy(x, list({0, 1, 1})));
  CHECK_FAILS("the labels are i64[3, 1]", accuracy(x, labels.reshape({3, 1})));
  CHECK_FAILS("accuracy: ", accuracy(x, labels));
  CHECK_FAILS("-100", accuracy(x, list({0, -100, 1}, DType::i64)));
  CHECK_FAILS("the label -1 is out of range for 2 classes", accuracy(x, list({1, -1, 1}, DType::i64)));
  CHECK_FAILS("label_smoothing must be from 0 to 1, not -0.5", cross_entropy(x, x, {.label_smoothing = -0.5}));
  CHECK_FAILS("the class weights are [1], but logits [3, 2] need [2]",
              cross_entropy(x, x, {.class_weights = list({1})}));
  CHECK_FAILS("scalars of one floating-point dtype", Loss(x, Tensor::zeros({})));
}

}  // namespace
}  // namespace lacuna::test
