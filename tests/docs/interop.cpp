#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/tensorboard.hpp>
#include <lacuna/lacuna.hpp>

#include "core/src/files.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/how-to/interop.md logs a fit and reads an array") {
  using namespace lacuna;
  const test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  interop::save_npy(folder / "large.npy", test::tensor_of({1, 2, 3}, {3}));

#include "interop.inc"

  test::check_values(large, {1, 2, 3});

  nn::ParameterStore store;
  const nn::Linear line(store.root(), 2, 1);
  nn::Adam adam(store.parameters());
  nn::fit(store, adam, nn::Dataset(Var(test::tensor_of({1, 2, 3, 4}, {2, 2}, DType::f32))),
          [&](const Var& rows) { return mean(square(line(rows))); },
          {.epochs = 1, .listeners = {log}, .progress = nullptr});
  CHECK(board.path().parent_path() == folder / "runs/first");
  CHECK(detail::read_file(board.path()).find("loss") != std::string::npos);
}

#endif
