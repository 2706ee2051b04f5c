// A filter that learns inside a loop with a deadline: one compiled call a tick, on buffers that the host owns.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <lacuna/lacuna.hpp>
#include <random>

using namespace lacuna;

TEST_CASE("a compiled step learns from a host's buffers, and outlives lost and wild readings") {
  nn::ParameterStore store;
  const Parameter taps = store.root().parameter("taps", {3}, nn::init::constant(0));
  nn::Sgd sgd(store.parameters(), {.learning_rate = 0.1});

  int recordings = 0;
  auto step = compile([&](const Var& inputs, const Var& reading) {
    ++recordings;
    Var estimate = dot(taps, inputs);
    const nn::Loss loss = nn::mse_loss(estimate, mask_nan(reading));
    require_finite(loss);  // A call that throws changes no cell.
    sgd.step(backward(loss));
    return estimate;
  });

  std::array<float, 3> inputs{};
  float reading = 0;
  const auto tick = [&] {
    // Borrowing copies nothing, and the step's result never refers to the buffers.
    return step(Tensor::borrow({inputs.data(), {3}}), Tensor::borrow({&reading, {}})).item<float>();
  };

  // Plan before the first deadline. Unlike a call, this changes no cell.
  step.profile(zeros({3}), zeros({}));
  CHECK(sgd.steps() == 0);

  std::minstd_rand sensor(1);
  int refused = 0;
  float error = 1;
  for (int t = 0; t < 500; ++t) {
    inputs = {static_cast<float>(sensor() % 2001) / 1000 - 1, inputs[0], inputs[1]};
    const float truth = 0.5f * inputs[0] - inputs[1] + 0.25f * inputs[2];
    reading = t == 100 ? INFINITY : t % 7 == 0 ? NAN : truth;
    try {
      error = tick() - truth;
    } catch (const NonFiniteError&) {
      ++refused;
    }
  }

  CHECK(recordings == 1);
  CHECK(refused == 1);
  CHECK(sgd.steps() == 499);
  CHECK(std::abs(error) < 1e-4);
  CHECK(abs_max(taps - Tensor::from<float>({0.5, -1, 0.25}, {3})).item() < 1e-4);
}
