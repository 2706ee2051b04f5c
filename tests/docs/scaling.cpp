#if __has_include(<lacuna/mpi.hpp>)

#include <lacuna/mpi.hpp>

#include "tests/docs/page_run.hpp"

// It starts MPI, so it is skipped here and tests/nn/mpi runs it under mpirun.
TEST_CASE("the code of docs/how-to/scaling.md trains on all ranks" * doctest::skip()) {
  const lacuna::test::PageRun run("how-to/scaling.md");

#include "scaling.body.inc"

  const std::string printed = run.finish();
  CHECK(scores.at("loss") < 0.2);
  CHECK(scores.at("loss") == doctest::Approx(nn::evaluate(data, objective).at("loss")));
  CHECK(printed.empty() == (mpi::world().rank() != 0));
}

#endif
