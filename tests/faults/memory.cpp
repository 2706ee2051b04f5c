#include <optional>

#include "lacuna/autodiff/compile.hpp"
#include "nn/src/ranks/sharing.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/heap.hpp"

namespace lacuna::test {
namespace {

// Grants the action one more block at each try until it succeeds, and holds each failure to changing nothing.
void check_survives_exhaustion(const Experiment& experiment, const std::function<void()>& action) {
  const std::vector<Tensor> before = experiment.snapshot();
  int blocks = 0;
  for (;; ++blocks) {
    release_cached_memory();
    try {
      const HeapLimit limit(blocks);
      action();
      break;
    } catch (const Error& error) {
      CHECK(std::string(error.what()).find("out of memory") != std::string::npos);
      CHECK(same_bits(experiment.snapshot(), before));
    }
  }
  CHECK(blocks > 2);
  CHECK(!same_bits(experiment.snapshot(), before));
}

struct Exhaustion {
  Var loss(const Masked& x) const { return mean(square(experiment.predict(x, nn::Mode::training))).fill(0); }

  Experiment experiment;
  Masked inputs = mask_nan(Tensor::from<float>({1, 2, NAN, 4, 0, 6, -1, NAN, 3}, {3, 3}));
};

}  // namespace

TEST_CASE_FIXTURE(Exhaustion, "running out of memory in an eager update changes no weight or moment") {
  const Gradients gradients = backward(loss(inputs));
  check_survives_exhaustion(experiment, [&] { experiment.optimizer.step(gradients); });
}

TEST_CASE_FIXTURE(Exhaustion, "running out of memory while a step is compiled or run changes no cell") {
  auto step = compile([&](const Masked& x) {
    Var value = loss(x);
    experiment.optimizer.step(backward(value));
    return value;
  });
  check_survives_exhaustion(experiment, [&] { step(inputs); });
  check_survives_exhaustion(experiment, [&] { step(inputs); });
}

TEST_CASE_FIXTURE(Exhaustion, "a rank returns to rank 0's generators with no memory to spare") {
  const std::vector<Tensor> before = experiment.snapshot();
  std::optional<detail::RankStreams> streams(std::in_place, experiment.store, 1);
  const std::vector<Tensor> on_rank = experiment.snapshot();
  CHECK(!same_bits(on_rank, before));
  release_cached_memory();
  {
    const HeapLimit no_tensors(0);
    const HeapShortage nothing_else(0);
    streams.reset();
  }
  CHECK(same_bits(experiment.snapshot(), before));
}

}  // namespace lacuna::test
