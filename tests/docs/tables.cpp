#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/csv.hpp>
#include <lacuna/interop/reshape.hpp>
#include <lacuna/interop/schema.hpp>

#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/how-to/tables.md fills a table, and pivots and groups another") {
  const lacuna::test::PageRun run("how-to/tables.md");

#include "tables.body.inc"

  run.finish();
  CHECK(table.columns == std::vector<std::string>{"ozone", "wind"});
  CHECK(station.fill(-1).value().to_vector<int>() == std::vector{1, 0, 1});
  CHECK(detail::read_file("filled.csv") == "station,ozone,wind\nnorth,1.5,6\neast,2.5,4\nnorth,3.5,8\n");
  CHECK(later.text_columns.at(0).labels == table.text_columns.at(0).labels);
  CHECK(when.fill(-1).value().to_vector<double>() == std::vector{86'460e6, 0.0});
  CHECK(batch.shape() == Shape{2, 1, 2});
  CHECK(detail::read_file("wide.csv") ==
        "day,patient,heat,pulse\n1970-01-01 00:00:00,a,37,\n1970-01-02 00:01:00,b,,70\n");
}

#endif
