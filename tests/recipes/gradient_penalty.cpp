// A Wasserstein GAN with a gradient penalty (Gulrajani et al., 2017): two optimizers, and a loss that holds a gradient.
#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

using namespace lacuna;

TEST_CASE("a GAN with a gradient penalty learns a distribution's mean and spread") {
  constexpr int batch = 128;
  constexpr int rounds = 400;
  nn::ParameterStore store({.seed = 1});
  const nn::Scope generator_scope = store.root() / "generator";
  const nn::Scope critic_scope = store.root() / "critic";
  const nn::Linear generator(generator_scope, 2, 2);
  const nn::Sequential critic{nn::Linear(critic_scope / 0, 2, 32), nn::Activation::silu,
                              nn::Linear(critic_scope / 2, 32, 1)};
  // An optimizer moves its own parameters alone, so neither network needs freezing.
  nn::Adam generator_adam(generator_scope.parameters(),
                          {.learning_rate = 0.02, .beta1 = 0, .beta2 = 0.9, .schedule = nn::cosine_decay(rounds)});
  nn::Adam critic_adam(
      critic_scope.parameters(),
      {.learning_rate = 0.02, .beta1 = 0, .beta2 = 0.9, .schedule = nn::cosine_decay(5 * rounds, 0.3)});
  Rng rng = store.root().rng("noise");  // A compiled step draws afresh on every call.

  auto train_critic = compile([&](const Var& real) {
    const Var fake = detach(generator(normal(rng, {batch, 2})));
    const Var between = track(real + uniform(rng, {batch, 1}) * (fake - real));
    const Var slopes = norm2(grad(sum(critic(between)), between, {.differentiable = true}), -1);
    critic_adam.step(backward(mean(critic(fake)) - mean(critic(real)) + mean(square(slopes - 1))));
    return mean(slopes);
  });
  auto train_generator = compile([&] {
    generator_adam.step(backward(-mean(critic(generator(normal(rng, {batch, 2}))))));
  });

  Var slope;
  for (int round = 0; round < rounds; ++round) {
    for (int turn = 0; turn < 5; ++turn) slope = train_critic(normal(rng, {batch, 2}, {.mean = 2, .stddev = 1}));
    train_generator();
  }

  const Var samples = generator(normal(rng, {2000, 2}));
  CHECK(abs_max(mean(samples, 0) - 2).item() < 0.25);
  CHECK(abs_max(stddev(samples, 0) - 1).item() < 0.25);
  CHECK(std::abs(slope.item() - 1) < 0.25);  // The penalty holds the critic's slope near 1.
}
