#include "lacuna/interop/reshape.hpp"

#include "lacuna/lacuna.hpp"
#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

using interop::Duplicates;
using interop::group_rows;
using interop::pivot;

Table read_long(const std::string& rows) {
  return read("id,time,variable,value\n" + rows, {.categories = true, .times = {{"time"}}});
}

TEST_CASE("pivot: a long table becomes a wide one, sorted by its keys") {
  const Table wide =
      pivot(read_long("b,2,hr,70\na,5,temp,37\na,1,hr,60\nb,2,temp,\na,5,hr,65\n"), {.keys = {"id", "time"}});
  CHECK(wide.columns == Names{"hr", "temp"});
  CHECK(entries(wide.values) == Entries{60, gap, 65, 37, 70, gap});
  CHECK(entries(wide.column("id")) == Entries{0, 0, 1});
  CHECK(entries(wide.column("time")) == Entries{1e6, 5e6, 2e6});
}

TEST_CASE("pivot: ids and variables may be numbers") {
  const Table wide = pivot(read_long("10,1,20,1\n-2,1,3,2\n-11,1,3,3\n"), {.keys = {"id"}});
  CHECK(wide.columns == Names{"id", "3", "20"});
  CHECK(entries(wide.values) == Entries{-11, 3, gap, -2, 2, gap, 10, gap, 1});
}

TEST_CASE("pivot: duplicates are named, or combined") {
  const Table table = read_long("a,0,hr,\na,0,hr,4\na,0,hr,1\na,0,hr,7\na,0,hr,2\n");
  CHECK_FAILS(R"(indices 0 and 1 both have id "a", time "1970-01-01", variable "hr")",
              pivot(table, {.keys = {"id", "time"}}));
  const auto by = [&](Duplicates rule) {
    return entries(pivot(table, {.keys = {"id"}, .duplicates = rule}).values).at(0);
  };
  CHECK(Entries{by(Duplicates::first), by(Duplicates::last), by(Duplicates::mean), by(Duplicates::sum),
                by(Duplicates::min), by(Duplicates::max)} == Entries{4, 2, 3.5, 14, 1, 7});
}

TEST_CASE("pivot: what cannot be placed is refused") {
  const Table table = read_long("a,1,hr,1\n,1,hr,2\nb,1,bp,3\n");
  CHECK_FAILS(R"("id" is hidden in the row at index 1)", pivot(table, {.keys = {"id"}}));
  CHECK(entries(pivot(table, {.keys = {"id"}, .skip_missing_keys = true}).values) == Entries{gap, 1, 3, gap});
  CHECK_FAILS("max_implied_bytes",
              pivot(table, {.keys = {"id"}, .skip_missing_keys = true, .limits = {.max_implied_bytes = 8}}));
  CHECK_FAILS("keys is empty", pivot(table, {}));
  CHECK_FAILS("named twice", pivot(table, {.keys = {"variable"}}));
  CHECK_FAILS("no numeric column", pivot(table, {.keys = {"time"}, .value = "id"}));
}

TEST_CASE("group_rows: groups are ordered by time and padded") {
  const Table table = read_long("b,9,x,1\na,3,x,2\nb,4,x,\nb,4,x,4\n");
  const interop::Groups groups = group_rows(table, {.by = "id"});
  CHECK(groups.labels == Names{"a", "b"});
  CHECK(groups.values.shape() == Shape{2, 3, 1});
  CHECK(entries(groups.values) == Entries{2, gap, gap, gap, 4, 1});
  CHECK(entries(groups.lengths) == Entries{1, 3});
  CHECK(entries(groups.rows) == Entries{1, gap, gap, 2, 3, 0});
  CHECK(entries(groups.microseconds) == Entries{3e6, gap, gap, 4e6, 4e6, 9e6});
  CHECK(entries(group_rows(table).rows) == Entries{1, 2, 3, 0});
  CHECK_FAILS(R"(padding 2 groups to the 3 rows of "b")",
              group_rows(table, {.by = "id", .limits = {.max_implied_bytes = 8}}));
  CHECK_FAILS("no time column", group_rows(table, {.by = "id", .time = "value"}));
}

TEST_CASE("group_rows: without times, rows keep their order") {
  const interop::Groups groups = group_rows(read("id,x\n10,1\n9,2\n10,3\n"), {.by = "id"});
  CHECK(groups.labels == Names{"9", "10"});
  CHECK(entries(groups.rows) == Entries{1, gap, 0, 2});
  CHECK(entries(groups.microseconds) == Entries(4, gap));
  CHECK(group_rows(read("id\na\nb\n", {.categories = true}), {.by = "id"}).values.shape() == Shape{2, 1, 0});
}

}  // namespace
}  // namespace lacuna::test
