#include "lacuna/nn/layers/dropout.hpp"

#include "nn/src/layers/building.hpp"

namespace lacuna::nn {

Dropout::Dropout(const Scope& scope, double drop_probability)
    : probability(detail::fraction(scope, "the dropout probability", drop_probability)), rng(scope.rng("rng")) {}

bool Dropout::is_active(OptionalMode mode) const {
  if (probability == 0) return false;
  if (!mode) {
    detail::fail("the dropout of {:?} needs a mode: pass nn::Mode::training or nn::Mode::evaluation",
                 rng.state().name());
  }
  return *mode == Mode::training;
}

Var Dropout::factors(const Integers& shape, DType dtype) const {
  Rng generator = rng;
  const double kept = 1 - probability;
  return where(bernoulli(generator, shape, kept), Tensor::full({}, kept > 0 ? 1 / kept : 0, dtype), 0);
}

}  // namespace lacuna::nn
