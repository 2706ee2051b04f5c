#include "core/src/pool.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/heap.hpp"

namespace lacuna::test {

TEST_CASE("a warm step through layers, a loss and an optimizer makes no heap call" *
          doctest::skip(!detail::pool_reuses_blocks)) {
  Experiment experiment;
  const Masked inputs = mask_nan(Tensor::from<float>({1, 2, NAN, 4, 0, 6, -1, NAN, 3}, {3, 3}));
  auto step = compile([&](const Masked& x) {
    const Masked prediction = experiment.predict(x, nn::Mode::training);
    Var loss = nn::mse_loss(prediction, ones(prediction.shape()));
    experiment.optimizer.step(backward(loss));
    return loss;
  });
  for (int i = 0; i < 3; ++i) step(inputs);
  const std::int64_t before = heap_use().calls;
  for (int i = 0; i < 100; ++i) step(inputs);
  CHECK(heap_use().calls == before);
}

}  // namespace lacuna::test
