// Whole jobs, written the obvious way, give the right answer or say why not.
#include <cmath>
#include <cstdio>
#include <string>

#include "expect.hpp"

using namespace lacuna;

namespace {

// Two targets with different gaps. For a weight w the loss is the mean of (w - a)² over {1, 3, 8}, plus twice the mean
// of |w - b| over {10}, plus w².
const nn::Dataset two_targets(mask_nan(Tensor::from<float>({1, 3, not_a_number, 8}, {4})),
                              mask_nan(Tensor::from<float>({not_a_number, not_a_number, 10, not_a_number}, {4})));

struct TwoHeads {
  nn::ParameterStore store;
  Parameter w = store.root().parameter("w", {}, nn::init::constant(0));

  nn::Objective objective() const {
    return [w = w](const Masked& a, const Masked& b) {
      const Var guess = w * ones_like(a);
      return nn::mse_loss(guess, a) + 2 * nn::l1_loss(guess, b) + square(w);
    };
  }
};

std::string contents(std::FILE* file) {
  std::string text;
  std::rewind(file);
  for (int c = std::fgetc(file); c != EOF; c = std::fgetc(file)) text.push_back(static_cast<char>(c));
  return text;
}

}  // namespace

TEST_CASE("a sum of losses scores the same at any batch size") {
  const TwoHeads model;
  for (const std::int64_t size : {1, 2, 3, 4}) {
    CHECK(nn::evaluate(two_targets, model.objective(), {.batch_size = size}).at("loss") ==
          doctest::Approx(74.0 / 3 + 20));
  }
}

TEST_CASE("a sum of losses takes the same step in any number of micro-batches") {
  for (const int parts : {1, 2, 4}) {
    TwoHeads model;
    nn::Sgd sgd(model.store.parameters(), {.learning_rate = 0.1});
    nn::fit(model.store, sgd, two_targets, model.objective(),
            {.batches = {.size = 4, .shuffle = false}, .micro_batches = parts, .progress = nullptr});
    expect(model.w, {1});
  }
}

TEST_CASE("a sum of losses is still a Var") {
  const Var x = Tensor::from<float>({1, 3}, {2});
  auto total = nn::mse_loss(x, zeros({2})) + nn::l1_loss(x, zeros({2}));
  total = total * 2;
  CHECK(total.value().item() == 14);
}

TEST_CASE("targets that a hidden prediction leaves unscored are counted and reported") {
  const Masked inputs = mask_nan(Tensor::from<float>({1, not_a_number, not_a_number, 4}, {4}));
  const Masked targets = mask_nan(Tensor::from<float>({1, 2, not_a_number, 4}, {4}));
  expect(nn::mse_loss(inputs, targets).unscored(), {1});
  expect(nn::mse_loss(inputs, ones({4})).unscored(), {0});  // A plain target under padding is no mistake.

  nn::ParameterStore store;
  const Parameter w = store.root().parameter("w", {}, nn::init::constant(0));
  const Parameter forgotten = store.root().parameter("forgotten", {}, nn::init::constant(0));
  nn::Sgd sgd(store.parameters(), {.learning_rate = 0.01});
  std::FILE* log = std::tmpfile();
  const auto objective = [&](const Masked& x, const Masked& y) { return nn::mse_loss(w * x, y); };
  nn::fit(store, sgd, nn::Dataset(inputs, targets), objective, {.epochs = 2, .progress = log});
  const std::string said = contents(log);
  std::fclose(log);
  CHECK(said.find("1 of 3") != std::string::npos);
  CHECK(said.find("forgotten") != std::string::npos);
}
