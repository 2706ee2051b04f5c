#include "lacuna/interop/schema.hpp"
#include "lacuna/lacuna.hpp"
#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

using Microseconds = std::vector<std::int64_t>;

constexpr std::int64_t second = 1'000'000;
constexpr std::int64_t hour = 3600 * second;
constexpr std::int64_t day = 24 * hour;
// From `date -u -d 2004-03-10 +%s`.
constexpr std::int64_t march_10 = 1'078'876'800 * second;
constexpr std::int64_t no_time = -1;

Microseconds microseconds(const Masked& times) { return times.fill(no_time).value().to_vector<std::int64_t>(); }

Microseconds times(const Names& cells, const std::string& format = "") {
  std::string text = "t;x\n";
  for (const std::string& cell : cells) text += cell + ";1\n";
  return microseconds(read(text, {.times = {{.column = "t", .format = format}}}).column("t"));
}

TEST_CASE("times: ISO 8601 is exact to the microsecond") {
  CHECK(times({"2004-03-10", "2004-03", "", "NA", "2004-W11-3"}) ==
        Microseconds{march_10, march_10 - 9 * day, no_time, no_time, march_10});
  for (const char* six : {"2004-03-10T18:00:00", "2004-03-10 18:00", "2004-03-10T18", "2004-03-10T18:00:00Z",
                          "20040310T180000Z", "2004-03-10T23:30:00+05:30", "2004-03-10 17:30:00.000-0030",
                          "2004-03-11T02:00+08", "2004-03-10 18:00:00 UTC"}) {
    CAPTURE(six);
    CHECK(times({six}) == Microseconds{march_10 + 18 * hour});
  }
  CHECK(times({"2004-03-10 00:00:00.000001", "2004-03-10T00:00:00,25", "2004-03-10T00:00:59.999999900Z"}) ==
        Microseconds{march_10 + 1, march_10 + 250'000, march_10 + 60 * second});
  CHECK(times({"2004-03-09T24:00:00", "1969-12-31 23:59:59.5", "0001-01-01"}) ==
        Microseconds{march_10, -500'000, -719'162 * day});
  CHECK(times({"08:30", "23:00:01"}) == Microseconds{8 * hour + 1800 * second, 23 * hour + second});
}

TEST_CASE("times: other forms need no format if the column leaves no doubt") {
  for (const char* date : {"2004/03/10", "2004.3.10", "10 Mar 2004", "10-MAR-2004", "March 10, 2004", "10Mar2004",
                           "Wed, 10 Mar 2004 00:00:00 GMT", "2004/3/10 12:00 AM"}) {
    CAPTURE(date);
    CHECK(times({date}) == Microseconds{march_10});
  }
  CHECK(times({"10/03/2004", "25/03/2004"}) == Microseconds{march_10, march_10 + 15 * day});
  CHECK(times({"3/10/2004 1:00 PM", "3/25/2004"}) == Microseconds{march_10 + 13 * hour, march_10 + 15 * day});
  CHECK(times({"03.03.2004"}) == Microseconds{march_10 - 7 * day});

  CHECK_FAILS(R"(line 3, column 1 ("t"): "10/03/2004" may have its day or its month first; give the option times)",
              times({"03/03/2004", "10/03/2004"}));
  CHECK_FAILS(R"(in another order than "25/03/2004" on line 2)", times({"25/03/2004", "03/26/2004"}));
  CHECK_FAILS("is not written as", times({"25/03/2004", "04-03-2004"}));
  CHECK_FAILS("give the option times a format", times({"25/03/04"}));
}

TEST_CASE("times: an impossible one is an error that gives its line") {
  for (const char* wrong :
       {"2003-02-29", "2004-13-01", "2004-03-00", "2004-03-10x", "2004-03-10 24:00:01", "2004-03-10 10:60",
        "2004-03-10T", "2004-03-10 10:00 EST", "2004-03-10T10:00+25:00", "2004-03-10 13:00 PM", "soon", "17"}) {
    CAPTURE(wrong);
    CHECK_FAILS("line 3, column 1", times({"2004-03-10", wrong}));
  }
  for (const char* wrong : {"31/04/2004", "10/03/2004 x", "10/03/04", "10/03/20045", "10/03"}) {
    CAPTURE(wrong);
    CHECK_FAILS("line 2, column 1", times({wrong}, "%d/%m/%Y"));
  }
  CHECK_FAILS("whose field %q is not read", times({"1"}, "%q"));
  CHECK_FAILS("has no field", times({"1"}, "dd/mm/yyyy"));
  CHECK_FAILS("0 columns of that name", read("a,b\n1,2\n", {.times = {{"t"}}}));
  CHECK_FAILS("no column for it", read("a,b\n1,2\n", {.times = {{.column = "", .clock = "a"}}}));
}

TEST_CASE("times: a stated format is strftime's") {
  CHECK(times({"10/03/04"}, "%d/%m/%y") == Microseconds{march_10});
  CHECK(times({"3/10/2004"}, "%-m/%-d/%Y") == Microseconds{march_10});
  CHECK(times({"2004 070"}, "%Y %j") == Microseconds{march_10});
  CHECK(times({"1971"}, "%Y") == Microseconds{365 * day});
  CHECK(times({"10.03.2004 00:00:00.25"}, "%d.%m.%Y %H:%M:%S.%f") == Microseconds{march_10 + 250'000});
  CHECK(times({"2004-03-10 01+0100", "2004-03-10 01+01:00", "2004-03-10 00Z"}, "%F %H%z") == Microseconds(3, march_10));
}

TEST_CASE("times: numbers are seconds, unless they are dates") {
  CHECK(times({"1700000000.000001", "-1.5", "0", "1.7e9", "0.29999999999999993"}) ==
        Microseconds{1'700'000'000'000'001, -1'500'000, 0, 1'700'000'000 * second, 300'000});
  CHECK(times({"0,5", "1,250"}) == Microseconds{500'000, 1'250'000});
  CHECK(times({"20040310", "20040311.0"}) == Microseconds{march_10, march_10 + day});
  CHECK(times({"200403101800"}) == Microseconds{march_10 + 18 * hour});
  CHECK(times({"20040310"}, "%s") == Microseconds{20'040'310 * second});
  CHECK(times({"1700000000001"}, "ms") == Microseconds{1'700'000'000'001'000});
  CHECK(times({"1700000000000001000"}, "ns") == Microseconds{1'700'000'000'000'001});
  CHECK_FAILS("line 4", times({"20040228", "20040229", "20040230"}));
  CHECK_FAILS("line 4", times({"20040228", "20040229", "2004031"}));
  CHECK_FAILS("may be a date or seconds", times({"2004031018"}));
  CHECK_FAILS("may be a date or seconds", times({"25032004"}));
  CHECK_FAILS("may be a year or seconds", times({"1999", "2004"}));
  CHECK(times({"1970", "1971"}, "%Y") == Microseconds{0, 365 * day});
  CHECK_FAILS("may be a spreadsheet's number for a day", times({"45376", "", "45377.5"}));
  CHECK(times({"45376"}, "%s") == Microseconds{45'376 * second});
  CHECK(times({"2004", "45376"}) == Microseconds{2004 * second, 45'376 * second});
  CHECK_FAILS("too large to be seconds", times({"1700000000001"}));
  CHECK_FAILS("line 3", times({"5", "2004-03-10"}));
  CHECK_FAILS("set the option decimal", times({"1.250"}));
}

TEST_CASE("times: two columns become one, which is neither numbers nor text") {
  const std::string text = "Date;Time;x\n10/03/2004;18.00.00;2,5\n11/03/2004;;3\n";
  const Table table = read(text, {.times = {{"Date", "Time", "%d/%m/%Y %H.%M.%S"}}});
  CHECK(table.columns == Names{"x"});
  CHECK(table.text_columns.empty());
  REQUIRE(table.time_columns.size() == 1);
  CHECK(table.time_columns[0].name == "Date");
  CHECK(microseconds(table.time_columns[0].microseconds) == Microseconds{march_10 + 18 * hour, no_time});
  CHECK(read(text).text_columns.size() == 2);
}

TEST_CASE("times: a Table still binds to three names, and is made of three parts") {
  auto [values, columns, text] = read("a,b\n1,x\n");
  const Table table{values, columns, text};
  const auto& [same_values, same_columns, same_text] = table;
  static_assert(std::same_as<decltype(values), Masked> && std::same_as<decltype(same_columns), const Names>);
  const bool refers_to_members =
      &same_values == &table.values && &same_columns == &table.columns && &same_text == &table.text_columns;
  CHECK(refers_to_members);
  CHECK(table.columns == Names{"a"});
}

TEST_CASE("booleans: they are numbers on request") {
  const std::string text = "open,paid,mood,x\nTrue,yes,yes,1\nFALSE,,maybe,2\nNA,No,no,3\n";
  const Table table = read(text, {.booleans = true});
  CHECK(table.columns == Names{"open", "paid", "x"});
  CHECK(entries(table.values) == Entries{1, 1, 1, 0, gap, 2, gap, 0, 3});
  CHECK(read(text).columns == Names{"x"});
  CHECK(read(text, {.text_columns = {"paid"}, .booleans = true}).columns == Names{"open", "x"});
  CHECK(filled("a,b,c\nTrue,NO,y\n,,z\n", tensor_of({0, 0, 0.4, 0.5}, {2, 2}), {.booleans = true}) ==
        "a,b,c\nTrue,NO,y\nFalse,YES,z\n");
}

TEST_CASE("times: a saved schema carries them and booleans, and the caller's take their place") {
  const ScratchFolder folder;
  const CsvOptions options{.times = {{"d", "c", "%d/%m/%Y %H"}}, .booleans = true};
  interop::save_schema(folder / "s.safetensors",
                       interop::load_schema(ScratchFile("d,c,on\n01/01/2004,1,yes\n"), options));
  const interop::Schema schema = interop::load_schema(folder / "s.safetensors");
  const Table later = read("on,c,d\nfalse,18,10/03/2004\n", {.like = schema});
  CHECK(entries(later.values) == Entries{0});
  CHECK(microseconds(later.column("d")) == Microseconds{march_10 + 18 * hour});

  const Table other = read("on,when\n1,2004-03-10\n", {.like = schema, .times = {{"when"}}});
  REQUIRE(other.time_columns.size() == 1);
  CHECK(microseconds(other.column("when")) == Microseconds{march_10});
  CHECK_FAILS("the schema has it as numbers", read("on,x\n1,2\n", {.like = schema, .times = {{"on"}}}));
}

}  // namespace
}  // namespace lacuna::test
