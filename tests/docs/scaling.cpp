#if __has_include(<lacuna/mpi.hpp>)

#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>
#include <lacuna/mpi.hpp>

// It starts MPI, so it is skipped here and tests/nn/mpi runs it under mpirun.
TEST_CASE("the code of docs/how-to/scaling.md trains on all ranks" * doctest::skip()) {
  using namespace lacuna;
  nn::ParameterStore store;
  const Parameter centre = store.root().parameter("centre", {}, nn::init::constant(0));
  nn::Sgd optimizer(store.parameters(), {.learning_rate = 0.5});
  const auto objective = [&](const Masked& x) { return nn::reduce_loss(square(x - centre)); };
  // One batch with one valid entry, which a single step reaches only if the other ranks count for nothing.
  const Var numbers = arange(0.0, 256.0);
  const nn::Dataset data(Masked(numbers, equal(numbers, 2)));
  const nn::Dataset test(Tensor::from<float>({1, 2, 2, 5}, {4}));

#include "scaling.inc"

  CHECK(centre.value().item() == 2);
  CHECK(scores.at("loss") == 2.5);
}

#endif
