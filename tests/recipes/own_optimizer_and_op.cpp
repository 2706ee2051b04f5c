// An optimizer and an op of your own. Both work in compiled steps, and the optimizer in checkpoints.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <lacuna/lacuna.hpp>

#include "tests/support/scratch_folder.hpp"

using namespace lacuna;

namespace {

/// Signum (Bernstein et al., 2018), which steps by the sign of a smoothed gradient.
nn::Optimizer::Update signum(nn::Optimizer::Slot& slot) {
  Parameter weight = slot.parameter();
  State momentum = slot.moment("momentum");
  return [=, decay = slot.weight_decay()](const Var& gradient, const Var& rate) mutable {
    momentum.assign(0.9 * momentum + 0.1 * gradient);
    weight.assign(weight - cast(rate, weight.dtype()) * (sign(momentum) + decay * weight));
  };
}

/// The inverse hyperbolic sine of f64 values.
CustomFunction make_asinh() {
  return custom_op({
      .name = "asinh",
      .result =
          [](std::span<const TensorType> inputs) {
            if (inputs.size() != 1 || inputs[0].dtype != DType::f64) throw Error("it takes one f64 value");
            return inputs[0];
          },
      .kernel =
          [](std::span<const TensorView> inputs, const TensorRef& out) {
            const auto* x = inputs[0].data<double>();
            std::transform(x, x + out.size(), out.data<double>(), [](double value) { return std::asinh(value); });
          },
      // In Var ops, so that it has derivatives of its own.
      .gradient =
          [](const GradientCall& call) { return std::vector{call.upstream * rsqrt(square(call.inputs[0]) + 1)}; },
  });
}

struct GainFit {
  nn::ParameterStore store{{.dtype = DType::f64}};
  Parameter gain = store.root().parameter("gain", {}, nn::init::constant(1));
  nn::Optimizer optimizer{store.parameters(), {.learning_rate = 0.05, .schedule = nn::cosine_decay(200)}, signum};

  void fit(const nn::FitOptions& options) {
    const CustomFunction asinh = make_asinh();
    const Var x = cast(arange(-8, 8), DType::f64);
    const auto objective = [&](const Var& input, const Var& target) {
      return nn::mse_loss(asinh(gain * input), target);
    };
    nn::fit(store, optimizer, nn::Dataset(x, asinh(3 * x)), objective, options);
  }
};

}  // namespace

TEST_CASE("an op of your own has right derivatives, and refuses what its kernel cannot take") {
  const CustomFunction asinh = make_asinh();
  const Var x = Tensor::from<double>({-2, 0, 0.5}, {3});
  CHECK(asinh(x)(2).item() == std::asinh(0.5));
  CHECK_NOTHROW(check_gradients([&](const Var& input) { return asinh(input); }, x, {.order = 2}));
  CHECK_THROWS_WITH_AS(asinh(ones({3})), doctest::Contains("asinh"), Error);
}

TEST_CASE("an optimizer of your own follows a schedule, and resumes to the same bits") {
  GainFit unbroken;
  unbroken.fit({.epochs = 200, .progress = nullptr});
  CHECK(unbroken.gain.value().item() == doctest::Approx(3).epsilon(0.01));

  const test::ScratchFolder folder;
  const auto path = folder / "run.safetensors";
  GainFit().fit({.epochs = 60, .listeners = {nn::checkpoints(path, {.every_epochs = 0})}, .progress = nullptr});
  GainFit resumed;
  resumed.fit({.epochs = 200, .resume_from = path, .progress = nullptr});
  CHECK(resumed.gain.value().item() == unbroken.gain.value().item());
}
