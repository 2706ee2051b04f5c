#include "lacuna/autodiff/backward.hpp"
#include "tests/harness/ways.hpp"

namespace lacuna::test {

NamedTensors run_eagerly(const Computation& computation, const NamedTensors& feeds) {
  NamedTensors results;
  for (const auto& [name, result] : computation({feeds.begin(), feeds.end()})) results[name] = result.value();
  return results;
}

NamedVars gradients_of(const Var& loss, const NamedVars& leaves) {
  const Gradients all = loss.is_tracked() ? backward(loss, {.differentiable = true}) : Gradients();
  NamedVars gradients;
  for (const auto& [name, leaf] : leaves) gradients[name] = all[leaf];
  return gradients;
}

}  // namespace lacuna::test
