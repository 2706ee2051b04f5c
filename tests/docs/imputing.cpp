#if __has_include(<lacuna/interop/csv.hpp>)

#include <lacuna/interop/csv.hpp>

#include "tests/docs/page_run.hpp"

TEST_CASE("the code of docs/how-to/imputing.md fills a daily wave, by an imputer and by a layer") {
  const lacuna::test::PageRun run("how-to/imputing.md");

#include "imputing.body.inc"

  run.finish();
  const Var hours = arange(200.0);
  const Var wave = stack({sin(0.2618 * hours), 2 * sin(0.2618 * hours)}, 1);
  const Masked written = interop::load_csv("waves.filled.csv", csv).values;
  CHECK(count(written).item() == 400);
  CHECK(max(abs(written - wave)).item() < 0.3);
  CHECK(count(filled.high - filled.low).item() == 400 - count(table.values).item());
  CHECK(sum(abs(whole - wave)).item() < 0.5 * sum(abs(table.values.zero_filled() - wave)).item());
}

#endif
