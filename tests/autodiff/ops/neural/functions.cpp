// Where a test says so, its numbers come from PyTorch 2.10 in float64, or from ONNX Runtime in float32.
#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "tests/autodiff/ops/neural/values.hpp"

namespace lacuna::test {
namespace {

Var labels(const std::vector<double>& values) { return tensor_of(values, {values.size()}, DType::i32); }

RecurrentWeights recurrent_weights(int gates) {
  return {wave({gates * 2, 2}, 0.3), wave({gates * 2, 2}, 0.5), wave({gates * 2}, 0.9), wave({gates * 2}, 1.3)};
}

TEST_CASE("softmax works along any axis, by number or by name") {
  const Var x = log(reals({1, 3, 3, 5}, {2, 2}));
  CHECK(error_of(softmax(x), {0.25, 0.75, 0.375, 0.625}) < 1e-15);
  CHECK(error_of(exp(log_softmax(x, 0)), {0.25, 0.375, 0.75, 0.625}) < 1e-15);
  const Masked named = softmax(Masked(x).rename({"class", "sample"}), "class");
  CHECK(difference(named.zero_filled(), softmax(x, 0)) == 0);
  CHECK(named.axis_names()[0] == "class");
}

TEST_CASE("softmax neither overflows nor lets a hidden entry outrank hugely negative ones") {
  CHECK(error_of(softmax(reals({1e300, 1e300, -infinite})), {0.5, 0.5, 0}) == 0);
  CHECK(error_of(log_softmax(reals({0, -2000, -infinite})), {0, -2000, -infinite}) == 0);
  const Masked x(reals({-1e300, 5, -1e300}), flags({1, 0, 1}, {3}));
  CHECK(error_of(softmax(x).zero_filled(), {0.5, 0, 0.5}) == 0);
  CHECK(error_of(softmax(x).valid(), {1, 0, 1}) == 0);
}

TEST_CASE("a valid NaN spoils its own row of a softmax and no other") {
  const Var x = reals({1, not_a_number, 0, 0}, {2, 2});
  CHECK(error_of(is_nan(softmax(x)), {1, 1, 0, 0}) == 0);
  CHECK(error_of(is_nan(log_softmax(x)), {1, 1, 0, 0}) == 0);
  CHECK(error_of(is_nan(softmax_cross_entropy(x, labels({0, 0}))), {1, 0}) == 0);
}

TEST_CASE("long float32 rows do not drift") {
  const Var x = concat({zeros({1}), full({2'000'000}, -2.3)});
  CHECK(sum(cast(softmax(x), DType::f64)).item() == doctest::Approx(1).epsilon(1e-6));
  const Var keys = x(Slice{0, 100'000}, new_axis);
  CHECK(attention(ones({1, 1}), keys, ones_like(keys)).item() == doctest::Approx(1).epsilon(1e-5));
}

TEST_CASE("cross-entropy checks valid labels and no hidden one") {
  const Var logits = track(log(reals({1, 3, 3, 5}, {2, 2})));
  CHECK(error_of(softmax_cross_entropy(logits, labels({1, 0})), {-std::log(0.75), -std::log(0.375)}) < 1e-15);
  CHECK_FAILS("the label 2 is out of range for 2 classes", softmax_cross_entropy(logits, labels({0, 2})));
  CHECK_FAILS("the label -100 is out of range", softmax_cross_entropy(logits, labels({-100, 0})));

  const Masked losses = softmax_cross_entropy(logits, Masked(labels({1, -100}), flags({1, 0}, {2})));
  CHECK(error_of(losses.valid(), {1, 0}) == 0);
  CHECK(error_of(grad(sum(losses), logits), {0.25, -0.25, 0, 0}) < 1e-15);
}

TEST_CASE("cross-entropy leaves hidden classes out, and hides a sample whose own class is hidden") {
  const Masked logits(log(reals({1, 3, 9, 1, 3, 9}, {2, 3})), flags({1, 1, 0}, {3}));
  const Masked losses = softmax_cross_entropy(logits, labels({0, 2}));
  CHECK(error_of(losses.fill(-1), {std::log(4), -1}) < 1e-15);
}

TEST_CASE("the norms agree with PyTorch") {
  CHECK(error_of(rms_norm(wave({2, 3}, 0.7), wave({3}, 0.3)),
                 {0.225870432, 0.660157520, 0.802229719, 0.171901138, -0.343933507, -1.185523918}) < 1e-8);
  const Var normalised = layer_norm(wave({1, 2, 2}, 0.7), wave({2, 2}, 0.3), wave({2, 2}, 0.5), {.first_axis = 1});
  CHECK(difference(normalised, reals({0.404392907, 1.477727638, 1.492720847, -0.493551189}, {1, 2, 2})) < 1e-8);
}

TEST_CASE("layer norm takes two passes, over the valid entries") {
  const std::vector<double> expected{-1.341635, -0.447212, 0.447212, 1.341635};
  CHECK(error_of(layer_norm(tensor_of({10000, 10001, 10002, 10003}, {4})), expected) < 1e-6);
  const Masked gappy = mask_nan(tensor_of({not_a_number, 10000, 10001, 10002, 10003}, {5}));
  CHECK(error_of(layer_norm(gappy)(Slice{1}).zero_filled(), expected) < 1e-6);
}

TEST_CASE("a hidden row does no harm to a norm's weight, even with no epsilon") {
  const Var weight = track(reals({1, 1}));
  const Masked x = mask_nan(reals({1, 3, not_a_number, not_a_number}, {2, 2}));
  CHECK(error_of(grad(sum(layer_norm(x, weight, {}, {.epsilon = 0})), weight), {-1, 1}) == 0);
}

TEST_CASE("causal attention agrees with PyTorch, and with its own weights") {
  const Var query = wave({3, 2}, 0.7);
  const Var key = wave({4, 2}, 0.3);
  const Var value = wave({4, 2}, 0.5);
  const std::vector<double> expected{0.479425539, 0.841470985, 0.787689321, 0.881829349, 0.667500090, 0.667975562};
  CHECK(error_of(attention(query, key, value, {.causal = true}), expected) < 1e-8);
  CHECK(error_of(matmul(attention_weights(query, key, {.causal = true}), value).zero_filled(), expected) < 1e-8);
  CHECK(difference(attention(query, key, value, {.scale = 0})(0), mean(value, 0)) < 1e-15);
}

TEST_CASE("padded keys are as good as absent") {
  const Var x = wave({4, 3}, 0.7);
  const Masked padded(x, flags({1, 1, 0, 0}, {4, 1}));
  const Var expected = attention(x, x(Slice{0, 2}), x(Slice{0, 2}));
  CHECK(difference(attention(x, padded, x).zero_filled(), expected) < 1e-15);
  CHECK(difference(attention(x, x, padded).zero_filled(), expected) < 1e-15);
  CHECK(difference(attention(x, x, x, {.mask = flags({1, 1, 0, 0}, {4})}), expected) < 1e-15);
}

TEST_CASE("a query that sees no key is hidden and poisons no shared weight") {
  const Var weight = track(wave({2, 2}, 0.3));
  const Var queries = linear(wave({2, 3, 2}, 0.9), weight);
  const Masked keys = linear(mask_nan(stack({wave({3, 2}, 0.7), full({3, 2}, not_a_number, DType::f64)})), weight);
  const Masked attended = attention(queries, keys, keys);
  CHECK(error_of(attended.valid()(ellipsis, 0), {1, 1, 1, 0, 0, 0}) == 0);
  const Var alone = attention(queries(0), keys(0).zero_filled(), keys(0).zero_filled());
  const Var expected = grad(sum(alone), weight, {.keep_graph = true});
  CHECK(difference(grad(sum(attended), weight), expected) < 1e-14);

  const Masked late(wave({3, 1}, 0.7), flags({0, 1, 1}, {3, 1}));
  CHECK(error_of(attention(wave({3, 1}, 0.9), late, late, {.causal = true}).valid(), {0, 1, 1}) == 0);
  const Var nothing = zeros({0, 1}, DType::f64);
  CHECK(error_of(attention(late, nothing, nothing).valid(), {0, 0, 0}) == 0);
  CHECK(error_of(attention(wave({2, 1}, 0.9), nothing, nothing), {0, 0}) == 0);
}

TEST_CASE("the recurrences agree with PyTorch and ONNX Runtime") {
  const Var x = wave({1, 3, 2}, 0.7);
  const Var state = wave({1, 2}, 1.1);
  const auto forward = gru(x, recurrent_weights(3), {.initial_state = state});
  CHECK(error_of(forward.outputs, {0.668361725, -0.393876920, 0.401905702, -0.413251593, -0.535687440, 0.102554039}) <
        1e-8);
  CHECK(difference(forward.state, forward.outputs(Slice{}, -1)) == 0);

  const auto reversed =
      gru(x, recurrent_weights(3), {.initial_state = state, .reverse = true, .linear_before_reset = false});
  CHECK(error_of(reversed.outputs, {-0.2380914, -0.0480951, -0.2514924, 0.0822715, -0.4092628, -0.0640470}) < 1e-6);
  CHECK(difference(reversed.state, reversed.outputs(Slice{}, 0)) == 0);

  const auto memory = lstm(x, recurrent_weights(4), {.initial_state = state, .initial_cell = wave({1, 2}, 1.9)});
  CHECK(error_of(memory.outputs, {-0.046240981, -0.373746908, -0.007518828, -0.063162706, -0.401327070, 0.223962141}) <
        1e-8);
  CHECK(error_of(memory.cell, {-0.564614009, 0.307280044}) < 1e-8);
}

TEST_CASE("a hidden step carries the state through, in either direction") {
  const Var x = wave({1, 5, 2}, 0.7);
  const Masked gappy(x, flags({0, 1, 0, 1, 0}, {5, 1}));
  const Slice kept{1, 5, 2};
  for (const bool reverse : {false, true}) {
    const auto with_gaps = lstm(gappy, recurrent_weights(4), {.reverse = reverse});
    const auto without = lstm(x(Slice{}, kept), recurrent_weights(4), {.reverse = reverse});
    CHECK(error_of(with_gaps.outputs.valid()(0, Slice{}, 0), {0, 1, 0, 1, 0}) == 0);
    CHECK(difference(with_gaps.outputs(Slice{}, kept).zero_filled(), without.outputs) == 0);
    CHECK(difference(with_gaps.cell, without.cell) == 0);
    CHECK(difference(gru(gappy, recurrent_weights(3), {.reverse = reverse}).state,
                     gru(x(Slice{}, kept), recurrent_weights(3), {.reverse = reverse}).state) == 0);
  }
}

TEST_CASE("a sequence of no steps leaves the state as it was") {
  const Var state = track(wave({1, 2}, 1.1));
  const auto result = gru(zeros({1, 0, 2}, DType::f64), recurrent_weights(3), {.initial_state = state});
  CHECK(result.outputs.shape() == Shape{1, 0, 2});
  CHECK(difference(result.state, state) == 0);
  CHECK(error_of(grad(sum(result.state), state), {1, 1}) == 0);
}

TEST_CASE("the neural functions name what is wrong with their arguments") {
  const Var x = wave({2, 3}, 1);
  CHECK_FAILS("softmax(f64[2, 3]): axis 2 is out of range", softmax(x, 2));
  CHECK_FAILS("needs one fixed axis", log_softmax(x, {0, 1}));
  CHECK_FAILS("needs f32 or f64", softmax(labels({1})));
  CHECK_FAILS("integer labels", softmax_cross_entropy(x, reals({0, 1})));
  CHECK_FAILS("integer labels", softmax_cross_entropy(x, labels({0, 1, 2})));
  CHECK_FAILS("at least one class", softmax_cross_entropy(x(Slice{}, Slice{0, 0}), labels({0, 0})));
  CHECK_FAILS("the weight must be f64[3], not f64[2]", layer_norm(x, reals({1, 1})));
  CHECK_FAILS("epsilon is -1", rms_norm(x, {}, {.epsilon = -1}));
  CHECK_FAILS("queries are 3 wide and keys 2", attention(x, transpose(x), transpose(x)));
  CHECK_FAILS("there are 2 keys and 3 values", attention(x, x, transpose(x)));
  CHECK_FAILS("not boolean", attention(x, x, x, {.mask = reals({0, 1})}));
  CHECK_FAILS("the mask does not fit", attention(x, x, x, {.mask = flags({1, 1, 1}, {3})}));
  CHECK_FAILS("[batch, time, features]", gru(x, recurrent_weights(3)));
  CHECK_FAILS("weight_hh must be f64[8, 2], not f64[6, 2]", lstm(wave({1, 3, 2}, 1), recurrent_weights(3)));
  CHECK_FAILS("initial_cell must be f64[1, 2]", lstm(wave({1, 3, 2}, 1), recurrent_weights(4), {.initial_cell = x}));
}

TEST_CASE("the norms and their derivatives do not depend on the size of a row") {
  using Norm = Var (*)(const Var&);
  const Norm norms[] = {[](const Var& x) { return layer_norm(mask_nan(x), {}, {}, {.epsilon = 0}).fill(0); },
                        [](const Var& x) { return rms_norm(mask_nan(x), {}, {.epsilon = 0}).fill(0); }};
  const std::pair<DType, double> sizes[] = {
      {DType::f32, 1e19}, {DType::f32, 1e38}, {DType::f32, 1e-30}, {DType::f64, 5e307}, {DType::f64, 1e-200}};
  for (const Norm norm : norms) {
    for (const auto& [dtype, magnitude] : sizes) {
      const double size = magnitude;  // Clang 14 cannot capture a binding.
      const Var x = cast(reals({3, 3, not_a_number, -3, 1, 2, 0, -1}, {2, 4}), dtype);
      const Var seed = cast(wave({2, 4}, 1), dtype);
      const auto expected = vjp(norm, x, seed);
      const auto actual = vjp(norm, x * size, seed);
      CAPTURE(size);
      CHECK(difference(actual.value, expected.value) < 1e-6);
      CHECK(difference(actual.derivative * size, expected.derivative) < 1e-5);
      if (size == 1e19)
        CHECK(difference(jvp(norm, x * size, seed * size).derivative, jvp(norm, x, seed).derivative) < 1e-5);
    }
  }
  CHECK(elements(layer_norm(cast(reals({3e19, -3e19, 3e38, 3e38}, {2, 2}), DType::f32), {}, {})) ==
        std::vector<double>{1, -1, 0, 0});
}

}  // namespace
}  // namespace lacuna::test
