#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/csv.hpp>
#include <lacuna/interop/reshape.hpp>
#include <lacuna/interop/schema.hpp>
#include <lacuna/lacuna.hpp>

#include "core/src/files.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

TEST_CASE("the code of docs/how-to/tables.md fills a table, and pivots and groups another") {
  using namespace lacuna;
  const test::ScratchFolder scratch;
  const std::filesystem::path& folder = scratch.path();
  detail::write_file(folder / "air.csv", "station;ozone;wind\r\nnorth;1,5;-200\r\neast;-200,0;4\r\nnorth;3,5;8\r\n");
  detail::write_file(folder / "ward.csv",
                     "patient,day,at,test,result\nb,02/01/1970,00.01,pulse,70\na,01/01/1970,00.00,heat,37\n");

#include "tables.inc"

  CHECK(table.columns == std::vector<std::string>{"ozone", "wind"});
  CHECK(station.fill(-1).value().to_vector<int>() == std::vector{1, 0, 1});
  CHECK(detail::read_file(folder / "filled.csv") ==
        "station;ozone;wind\r\nnorth;1,5;6\r\neast;2,5;4\r\nnorth;3,5;8\r\n");
  CHECK(later.text_columns.at(0).labels == table.text_columns.at(0).labels);
  CHECK(when.fill(-1).value().to_vector<double>() == std::vector{86'460e6, 0.0});
  CHECK(batch.shape() == Shape{2, 1, 2});
  CHECK(detail::read_file(folder / "wide.csv") ==
        "day,patient,heat,pulse\n1970-01-01 00:00:00,a,37,\n1970-01-02 00:01:00,b,,70\n");
}

#endif
