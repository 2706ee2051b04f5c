// The loss of a linear model on readings with gaps, and its gradient. No NaN gets into either.

#include <cmath>
#include <lacuna/lacuna.hpp>

using namespace lacuna;

int main() {
  // Four samples of two features. The third has no feature, and the second no target.
  const Var readings = track(Tensor::from<float>({1, 2, 3, 4, NAN, NAN, 5, NAN}, {4, 2}));
  const Masked features = mask_nan(readings).rename({"sample", "feature"});
  const Masked targets = mask_nan(Tensor::from<float>({1, NAN, 2, 4}, {4}));
  const Var weights = track(Tensor::from<float>({0.5, 1}, {2}));

  // A sum leaves hidden terms out, and a difference is valid where both sides are.
  const Masked predictions = sum(features * weights, "feature");
  const Masked errors = predictions - targets;
  const Masked loss = mean(square(errors));
  const Gradients gradients = backward(loss);

  fmt::print("features\n{}\n", features);
  fmt::print("predictions  {}\n", predictions);
  fmt::print("targets      {}\n", targets);
  fmt::print("loss         {}, from {} of {} samples\n\n", loss, count(errors), errors.size());
  fmt::print("gradient of the weights\n{}\n", gradients[weights]);
  fmt::print("gradient of the readings, which is 0 wherever they had no say\n{}\n", gradients[readings]);
}
