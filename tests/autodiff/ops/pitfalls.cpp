// Faults that users have reported against other frameworks, each with the value that is right.
#include <numbers>

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/spatial.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "lacuna/core/safetensors.hpp"
#include "lacuna/nn/losses.hpp"
#include "lacuna/ops/buffers.hpp"
#include "tests/autodiff/ops/entries.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("a sample whose keys are all hidden does not poison shared weights") {
  const Masked tokens = gappy({1, 2, 3, -1, hidden, hidden, hidden, hidden}, {2, 2, 2});
  const Var queries = grid({1, 0, 0.5, 1}, {2, 1, 2});
  const auto attend = [](const Var& query, const Masked& x) {
    return [=](const Var& weight) { return attention(query * weight, x * weight, x * weight); };
  };
  const Var weight = list({0.5, 0.25});
  CHECK(entries(attend(queries, tokens)(weight).valid()) == Entries{1, 1, 0, 0});
  CHECK(entries(all(is_finite(attend(queries, tokens)(weight).zero_filled()))) == Entries{1});
  const Entries gradient = slopes(attend(queries, tokens), weight);
  CHECK(std::isfinite(*gradient.values[0] + *gradient.values[1]));
  CHECK(gradient == slopes(attend(queries(0), tokens(0)), weight));
}

TEST_CASE("with every label hidden, cross-entropy has loss 0, weight 0 and gradient 0") {
  const Var logits = track(grid({1, 2, 3, 5}, {2, 2}));
  const Masked labels(list({-100, 99}, DType::i64), list({0, 0}, DType::boolean));
  const nn::Loss loss = nn::cross_entropy(logits, labels);
  CHECK(entries(Var(loss)) == Entries{0});
  CHECK(entries(loss.weight()) == Entries{0});
  CHECK(entries(grad(loss, logits)) == Entries{0, 0, 0, 0});
}

TEST_CASE("f32 does not drift along an outer axis") {
  const Var tenths = Tensor::full({2'000'000, 2}, 0.1);
  CHECK(entries(mean(tenths, 0)) == Entries{0.1, 0.1});
  CHECK(entries(mean(Masked(tenths, list({1, 0}, DType::boolean)), 0)) == Entries{0.1, hidden});
  CHECK(entries(cumsum(tenths, 0)(-1)) == Entries{200'000, 200'000});
  // So too where a broadcast is summed back.
  CHECK(slopes([&](const Var& x) { return x * tenths; }, list({1, 1})) == Entries{200'000, 200'000});
}

TEST_CASE("a variance survives a large offset") {
  const Var x = list({10'000, 10'001, 10'002, 10'003});
  const double unit = 0.5 / std::sqrt(1.25 + 1e-5);
  CHECK(entries(variance(x)) == Entries{1.25});
  CHECK(entries(layer_norm(x)) == Entries{-3 * unit, -unit, unit, 3 * unit});
}

// The op table runs every op on views.
TEST_CASE("a view is saved as its copy is") {
  const Var x = counting({2, 3}, DType::f32);
  const ScratchFolder folder;
  for (const Var& view : {transpose(x), flip(x, 1), x(1), broadcast_to(x, {2, 2, 3})}) {
    save_safetensors(folder / "view", {{"x", view.value()}});
    CHECK(entries(Var(load_safetensors(folder / "view").tensors.at("x"))) == entries(view));
  }
}

TEST_CASE("an output may overlap an input") {
  Tensor x = tensor_of({2, 4, 4, 8}, {2, 2});
  const TensorRef all = x.mutable_ref();
  ops::divide(all, all(ellipsis, Slice{0, 1}), all);
  CHECK(entries(Var(x)) == Entries{1, 2, 1, 2});
}

TEST_CASE("a scatter to repeated indices gives the same bits on any number of threads") {
  const Var indices = random_tensor({20'000}, DType::i64, 1, 0, 5);
  const Var updates = random_tensor({20'000, 64}, DType::f32, 2);
  const auto scattered = [&] {
    const Var table = track(Tensor::zeros({5, 64}));
    return stack({scatter_add(table, indices, updates), grad(dot(take(table, indices), updates), table)}).value();
  };
  const Tensor expected = with_threads(1, scattered);
  for (int run = 0; run < 3; ++run) CHECK(same_bits(with_threads(2, scattered), expected));
}

TEST_CASE("parallel limbs have angle 0 and gradient 0, while acos keeps its infinite slope") {
  const Var limbs = random_tensor({500, 3}, DType::f32, 3);
  const Var lengths = random_tensor({500, 1}, DType::f32, 4, 0.1, 10);
  for (const int sign : {1, -1}) {
    const Var others = track(sign * lengths * limbs);
    const Var angles = angle(limbs, others, -1);
    CHECK(entries(max(angles)) == Entries{sign == 1 ? 0 : std::numbers::pi});
    CHECK(entries(min(angles)) == entries(max(angles)));
    CHECK(entries(norm_max(grad(sum(angles), others))) == Entries{0});
  }
  CHECK(slopes(acos<Var>, list({1})) == Entries{-inf});
}

TEST_CASE("a cotangent of zero still has a derivative") {
  const VarFunction function = [](const Var& x) { return sum(square(tanh(x))); };
  const VarFunction gradient = [&](const Var& x) { return value_and_grad(function, x).derivative; };
  CHECK(entries(hessian(function, list({0}))) == Entries{2});
  CHECK(entries(jvp(gradient, list({0}), list({1})).derivative) == Entries{2});
}

TEST_CASE("no sentinel stands for a hidden value") {
  const double lowest = std::numeric_limits<float>::lowest();
  const Masked x = gappy({lowest, hidden, lowest});
  CHECK(entries(max(x)) == Entries{lowest});
  CHECK(entries(logsumexp(x)) == Entries{lowest});
  CHECK(entries(softmax(x)) == Entries{0.5, hidden, 0.5});
  CHECK(entries(argmax(x(Slice{1}), 0)) == Entries{1});
  CHECK(entries(max_pool1d(x, 3, {.valid_where = ValidWhere::any})) == Entries{lowest});
}

TEST_CASE("validity does not creep into padding") {
  const auto smooth = [](const Masked& x) { return conv1d(x, grid({1, 1, 1}, {1, 1, 3}), {}, {.padding = 1}); };
  CHECK(entries(smooth(smooth(gappy({1, 2, 3, hidden, hidden}, {1, 5})))) == Entries{9, 14, 11, hidden, hidden});
}

}  // namespace
}  // namespace lacuna::test
