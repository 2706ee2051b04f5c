// Logits that are far apart or infinite.
#include "autodiff/src/ops/table.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/autodiff/ops/entries.hpp"
#include "tests/support/instruction_sets.hpp"

namespace lacuna::test {
namespace {

// The share of the lesser of [20, 0], and the slope of either share.
const double tiny = std::exp(-20.0);

// In units of `tiny`, since beside 1 it would pass for 0.
template <class X> Entries in_tinies(const X& x) { return entries(x / tiny); }

Var gradient_at(const VarFunction& f, const Var& x) { return value_and_grad(f, x).derivative; }

Var first_class() { return zeros({}, DType::i64); }

// Attention whose scores are the keys, over the values [1, 0, 0, ...].
Var first_weight(const Var& scores) {
  const Var values = unsqueeze(one_hot(first_class(), scores.size()), -1);
  return sum(attention(ones({1, 1}), unsqueeze(scores, -1), values));
}

TEST_CASE("a confident prediction keeps its loss and both orders of slope") {
  const std::vector<VarFunction> losses{
      [](const Var& x) -> Var { return nn::cross_entropy(x, first_class()); },
      [](const Var& x) -> Var {
        return nn::cross_entropy(x, list({1, 0}));
      },
      [](const Var& x) -> Var {
        return nn::cross_entropy(pad_hidden(Masked(x), {{0, 40}}), first_class());
      },
      [](const Var& x) { return -log_softmax(x)(0); },
      [](const Var& x) { return logsumexp(x - x(0)); },
  };
  on_each_instruction_set([&] {
    for (const VarFunction& loss : losses) {
      CAPTURE(&loss - losses.data());
      CHECK(in_tinies(loss(list({20, 0}))) == Entries{1});
      CHECK(in_tinies(hessian(loss, list({20, 0}))) == Entries{1, -1, -1, 1});
      // The last subtracts two slopes of its own, which round to the same.
      if (&loss != &losses.back()) CHECK(in_tinies(gradient_at(loss, list({20, 0}))) == Entries{-1, 1});
    }
  });
}

TEST_CASE("a share that has rounded to 1 keeps its slope") {
  on_each_instruction_set([] {
    CHECK(in_tinies(gradient_at([](const Var& x) { return softmax(x)(0); }, list({20, 0}))) == Entries{1, -1});
    CHECK(in_tinies(gradient_at(first_weight, list({20, 0}))) == Entries{1, -1});
  });
}

TEST_CASE("the largest of many close terms has its own small slope in logsumexp") {
  const Var x = concat({list({0.5}), zeros({99'999})});
  const Var slope = gradient_at([](const Var& terms) { return logsumexp(terms); }, x)(0);
  CHECK(entries(slope * (99'999 * std::exp(-0.5) + 1)) == Entries{1});
}

TEST_CASE("the slopes of tanh and sigmoid vanish where their results round to an end") {
  const auto flat = [](const VarFunction& f, double x, DType dtype) {
    return gradient_at(f, list({x}, dtype)).item() == 0;
  };
  const auto check_end = [&](const VarFunction& f, DType dtype, double sloped, double level) {
    CHECK_FALSE(flat(f, sloped, dtype));
    CHECK(flat(f, level, dtype));
  };
  on_each_instruction_set([&] {
    check_end([](const Var& x) { return tanh(x); }, DType::f32, 8, 10);
    check_end([](const Var& x) { return tanh(x); }, DType::f64, -18, -20);
    check_end([](const Var& x) { return sigmoid(x); }, DType::f32, 16, 18);
    check_end([](const Var& x) { return sigmoid(x); }, DType::f64, 36, 38);
  });
}

TEST_CASE("infinite logits share all of the weight") {
  const double half = std::log(0.5);
  const Var one = list({inf, 0});
  const Var two = list({inf, 1e30, -inf, inf});
  const auto total = [](const Var& x) { return logsumexp(x); };
  const auto loss = [](const Var& x) { return softmax_cross_entropy(x, first_class()); };
  on_each_instruction_set([&] {
    CHECK(entries(total(one)) == Entries{inf});
    CHECK(slopes(total, one) == Entries{1, 0});
    CHECK(slopes(total, two) == Entries{0.5, 0, 0, 0.5});
    CHECK(slopes(total, one, 2) == Entries{0, 0});
    CHECK(entries(softmax(one)) == Entries{1, 0});
    CHECK(entries(softmax(two)) == Entries{0.5, 0, 0, 0.5});
    CHECK(entries(log_softmax(two)) == Entries{half, -inf, -inf, half});
    CHECK(entries(loss(one)) == Entries{0});
    CHECK(slopes(loss, one) == Entries{0, 0});
    CHECK(slopes(loss, two) == Entries{-0.5, 0, 0, 0.5});
    CHECK(entries(loss(flip(one, 0))) == Entries{inf});
    CHECK(slopes(loss, flip(one, 0)) == Entries{-1, 1});
    CHECK(entries(Var(nn::cross_entropy(two, list({0.5, 0, 0, 0.5})))) == Entries{-half});
    CHECK(entries(first_weight(two)) == Entries{0.5});
    CHECK(slopes(first_weight, two) == Entries{0.25, 0, 0, -0.25});
  });
}

TEST_CASE("an infinite logit takes no weight if it is hidden, and does not hide a NaN") {
  const Masked x(list({inf, inf, 0}), flags({0, 1, 1}));
  CHECK(entries(softmax(x)) == Entries{hidden, 1, 0});
  CHECK(entries(log_softmax(x)) == Entries{hidden, 0, -inf});
  CHECK(entries(logsumexp(x)) == Entries{inf});
  CHECK(entries(logsumexp(x, 0, {.missing = Missing::propagate})) == Entries{hidden});
  CHECK(entries(softmax(list({inf, nan}))) == Entries{nan, nan});
  CHECK(entries(logsumexp(list({inf, nan}))) == Entries{nan});
}

TEST_CASE("the composed forms of softmax treat infinite logits as the kernels do") {
  const auto composed = [](std::string_view name, const std::vector<Var>& inputs) {
    return (*std::ranges::find(detail::all_ops(), name, &detail::Op::name))->composed(inputs, {})[0];
  };
  const Var x = list({inf, 3, inf, inf});
  const Var valid = flags({1, 1, 0, 1});
  CHECK(entries(composed("softmax", {x, valid})) == Entries{0.5, 0, 0, 0.5});
  CHECK(entries(composed("log_softmax", {x, valid})) == Entries{std::log(0.5), -inf, 0, std::log(0.5)});
  CHECK(entries(composed("softmax_cross_entropy_backward", {ones({}), x, first_class(), valid})) ==
        Entries{-0.5, 0, 0, 0.5});
}

TEST_CASE("each infinite logit is drawn as often as another") {
  Rng rng(3);
  const Var drawn = categorical(rng, broadcast_to(list({inf, 9, inf}), {1000, 3}));
  CHECK(entries(count_nonzero(equal(drawn, 1))) == Entries{0});
  CHECK(std::abs(count_nonzero(drawn).item() - 500) < 80);
}

}  // namespace
}  // namespace lacuna::test
