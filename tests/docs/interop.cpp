#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/csv.hpp>
#include <lacuna/interop/numpy.hpp>
#include <lacuna/interop/schema.hpp>
#include <lacuna/interop/tensorboard.hpp>
#include <lacuna/lacuna.hpp>

#include "core/src/files.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/interop.md fills a table, logs a fit and reads an array") {
  using namespace lacuna;
  const test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  detail::write_file(folder / "air.csv", "station;ozone;wind\r\nnorth;1,5;-200\r\neast;-200,0;4\r\nnorth;3,5;8\r\n");
  interop::save_npy(folder / "large.npy", test::tensor_of({1, 2, 3}, {3}));

#include "interop.inc"

  CHECK(table.columns == std::vector<std::string>{"ozone", "wind"});
  CHECK(station.fill(-1).value().to_vector<int>() == std::vector{1, 0, 1});
  CHECK(detail::read_file(folder / "filled.csv") ==
        "station;ozone;wind\r\nnorth;1,5;6\r\neast;2,5;4\r\nnorth;3,5;8\r\n");
  CHECK(later.text_columns.at(0).labels == table.text_columns.at(0).labels);
  test::check_values(large, {1, 2, 3});

  nn::ParameterStore store;
  const nn::Linear line(store.root(), 2, 1);
  nn::Adam adam(store.parameters());
  nn::fit(store, adam, nn::Dataset(filled), [&](const Var& rows) { return mean(square(line(rows))); },
          {.epochs = 1, .listeners = {log}, .progress = nullptr});
  CHECK(board.path().parent_path() == folder / "runs/first");
  CHECK(detail::read_file(board.path()).find("loss") != std::string::npos);
}

#endif
