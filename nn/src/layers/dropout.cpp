#include "lacuna/nn/layers/dropout.hpp"

#include "nn/src/layers/building.hpp"

namespace lacuna::nn {

Dropout::Dropout(const Scope& scope, double probability)
    : probability_(detail::checked(detail::require_share, scope, "the dropout probability", probability)),
      rng_(scope.rng("rng")) {}

bool Dropout::is_active(OptionalMode mode) const {
  if (probability_ == 0) return false;
  if (!mode) {
    detail::fail("the dropout of {:?} needs a mode: pass nn::Mode::training or nn::Mode::evaluation",
                 rng_.state().name());
  }
  return *mode == Mode::training;
}

Var Dropout::factors(const Integers& shape, DType dtype) const {
  Rng generator = rng_;
  const double kept = 1 - probability_;
  return where(bernoulli(generator, shape, kept), Tensor::full({}, kept > 0 ? 1 / kept : 0, dtype), 0);
}

}  // namespace lacuna::nn
