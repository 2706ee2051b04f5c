#if __has_include(<lacuna/interop/numpy.hpp>)

#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/tensorboard.hpp>

#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/how-to/interop.md reads an array and logs a fit") {
  const lacuna::test::PageRun run("how-to/interop.md");

#include "interop.body.inc"

  run.finish();
  CHECK(large.at("x").shape() == Shape{3});

  nn::ParameterStore store;
  const nn::Linear line(store.root(), 1, 1);
  nn::Adam adam(store.parameters());
  nn::fit(store, adam, nn::Dataset(ones({2, 1})), [&](const Var& rows) { return mean(square(line(rows))); },
          {.listeners = {log}, .progress = nullptr});
  CHECK(std::filesystem::equivalent(board.path().parent_path(), "runs/first"));
  CHECK(detail::read_file(board.path()).find("loss") != std::string::npos);
}

#endif
