#include <zlib.h>

#include "lacuna/interop/csv.hpp"
#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

std::string utf16(std::u16string_view text, std::endian order) {
  std::string bytes;
  for (const char16_t unit : u'\uFEFF' + std::u16string(text)) {
    const auto low = static_cast<char>(unit & 0xFF);
    const auto high = static_cast<char>(unit >> 8);
    bytes += order == std::endian::little ? std::string{low, high} : std::string{high, low};
  }
  return bytes;
}

void write_gzipped(const std::filesystem::path& path, std::string_view text) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzfwrite(text.data(), 1, text.size(), file);
  gzclose(file);
}

TEST_CASE("csv: pipes, spaces, aligned columns, single quotes and ARFF read as commas do") {
  const std::string wind = "@attribute\twind\tinteger\n@DATA\n";
  for (const std::string& text : Names{
           "city|rain|wind\nOslo, N|1.5|-3\nLima, S||1200\n",
           "Weather\n\ncity | rain | wind\nOslo | 1,5 | -3\nLima | | 1200\n",
           "city rain wind\nOslo 1.5 -3\nLima  1200\n",
           "city rain wind\nOslo 1,5 -3\nLima NA 1200\n",
           "The weather in May\n  city  rain   wind \r\n\"Old Oslo\"   1.5\t-3\r\n  Lima     ?   1200\r\n",
           "'city','rain','wind'\n'Oslo, ''N''',1.5,-3\n'Lima',,1200\n",
           "city,rain,wind\n'Oslo, N',1.5,-3\nLima,?,1200\n",
           "city  rain wind\n'Old Oslo' 1.5 -3\n'Lima' NA 1200\n",
           "% A\n@RELATION w\n@Attribute city{1,2}\n@attribute 'rain' REAL % mm\n" + wind +
               "1, 1.5, -3 % A\n% B\n\n2,?,1200\n",
           "@relation w\n@attribute city string\n@attribute rain real\n" + wind +
               "'O\\'slo' 1.5 -3\n\"Total\" ? 1200\n",
       }) {
    CAPTURE(text);
    const Table table = read(text);
    CHECK(table.columns == Names{"rain", "wind"});
    CHECK(entries(table.values) == Entries{1.5, -3, gap, 1200});
    REQUIRE(table.text_columns.size() == 1);
    CHECK(table.text_columns[0].name == "city");
  }
  CHECK(numbers("# x y\n1 2\n3  4\n", {.header_line = 0}) == Entries{1, 2, 3, 4});
}

TEST_CASE("csv: pipes, spaces and apostrophes within cells are text") {
  CHECK(labels("genres\nA|B\nC|D\n") == Names{"A|B", "C|D"});
  CHECK(labels("full name\nAda L\nAlan T\n") == Names{"Ada L", "Alan T"});
  CHECK(labels("a|b,n\nx|y,1\n") == Names{"x|y"});
  CHECK(labels("name,n\n'tis,1\nsailors',2\n") == Names{"'tis", "sailors'"});
  CHECK(labels("name,n\n'a',1\n", {.quote = '"'}) == Names{"'a'"});
  CHECK(numbers("Some title\nday, n\nx, 1\ny, 2\n") == Entries{1, 2});
  CHECK(numbers("all people\n1 200\n950\n3 615\n") == Entries{1200, 950, 3615});
  CHECK(numbers("a b c\n1  3\n 5 6\n", {.separator = ' '}) == Entries{1, gap, 3, gap, 5, 6});
}

TEST_CASE("csv: spaces that can be read in two ways are an error") {
  const std::string text = "crates kilos\n1 200\n3 615\n";
  CHECK_FAILS("set the option separator", read(text));
  CHECK(numbers(text, {.separator = ' '}) == Entries{1, 200, 3, 615});
  CHECK(numbers(text, {.separator = ','}) == Entries{1200, 3615});
  CHECK_FAILS("set the option separator", read("1,5 2,5\n3,5 4,5\n", {.header_line = 0}));
  CHECK_FAILS("quote names that hold spaces", labels("mean depth  flow\n1  2\n3  4\n"));
  const std::string tabs = "a\tb\n1\t2\n3\t\t4\n";
  CHECK(numbers(tabs, {.separator = ' '}) == Entries{1, 2, 3, 4});
  CHECK_FAILS("set separator to a space", read("1\t2\n3\t\t4\n5\t6\n", {.header_line = 0}));
  CHECK_FAILS("line 3 has 2 cells, and the table 3; between aligned columns a gap must be written",
              read("a    b    c\n1    2    3\n4         6\n10   8    9\n", {.ragged_rows = true}));
}

TEST_CASE("csv: ARFF has its own labels, and says what it cannot read") {
  const std::string header = "@relation r\n@attribute 'a {b}' {NA,'x, y'}\n@attribute n numeric\n";
  const Table table = read(header + "@data\nNA,1\n?,2\n'x, y',3\n", {.categories = true});
  CHECK(table.text_columns[0].labels == Names{"NA", "x, y"});
  CHECK(entries(table.column("a {b}")) == Entries{0, gap, 1});
  CHECK_FAILS("has no line @data", read(header));
  CHECK_FAILS("line 5, column 1: ARFF's sparse rows", read(header + "@data\n{0 NA, 1 3}\n"));
  CHECK_FAILS("line 5, column 1: a quote is opened", read(header + "@data\n'x,3\n"));
  CHECK_FAILS("\"x\" is not a number", read(header + "@data\nNA,x\n"));
  CHECK_FAILS("line 4: the attribute \"bag\" has the type", read(header + "@attribute bag relational\n@data\n"));
}

TEST_CASE("csv: the rows of a tall header are joined") {
  const Names joined{"h mean", "h max", "m mean", "m max"};
  CHECK(read(",h,h,m,m\n,mean,max,mean,max\nash,1,2,3,4\n").columns == joined);
  CHECK(read("tree,h,,m,\n,mean,max,mean,max\nash,1,2,3,4\n").columns == joined);
  CHECK(read(",h,,m,\n,mean,max,mean,max\nash,1,2,3,4\n").columns == joined);
  CHECK(read(",,h,h\n,,mean,max\nsite,tree,,\n1,2,3,4\n").columns == Names{"site", "tree", "h mean", "h max"});
  CHECK(read(",n,n\n,2019,2020\nash,1,2\n").columns == Names{"n 2019", "n 2020"});
  CHECK(read("a,b\nm,kg\n1,2\n", {.header_rows = 2}).columns == Names{"a m", "b kg"});
  CHECK_FAILS("or header_rows", read("a,b\nm,kg\n1,2\n"));
  CHECK_FAILS("header_rows is 3, but the table has 2 in all", read("a,b\n1,2\n", {.header_rows = 3}));
  CHECK(labels("a,a,n\nx,y,\nz,w,1\n") == Names{"x", "z"});

  const std::string prices = "Price,Close,High\nTicker,AAX,AAX\nDate,,\n2021-03-01,1,2\n";
  CHECK(read(prices).columns == Names{"Close AAX", "High AAX"});
  CHECK(read(prices).text_columns[0].name == "Date");
  CHECK(warnings(prices).empty());
  CHECK(numbers("Close,Price\n\nAAX,Ticker\n,Date\n1,2021-03-01\n") == Entries{1});
  CHECK(warnings("P,h,h,n\nT,a,b,m\nDate,,,x\n2021-03-01,1,2,y\n").at(0).message.ends_with("header_rows to 3"));
  const std::string trees = ",h,h\n,mean,max\ntree,,\nash,1,2\n";
  CHECK(warnings(trees).at(0).column == "tree");
  CHECK(numbers(trees, {.first_line = 3, .header_rows = 2}) == Entries{gap, gap, 1, 2});
}

TEST_CASE("csv: a column of mixed codes is text, and a measurement with words in it is an error") {
  const std::string text = "ticket,n\n230114,1\nPC 17599,2\n88120,3\nA/5 21171,4\n85123A,5\n61903,6\n";
  CHECK(read(text, {.on_warning = [](const CsvWarning&) {}}).columns == Names{"n"});
  CHECK(warnings(text).at(0).cells == 3);
  CHECK(warnings(text, {.text_columns = {"ticket"}}).empty());
  for (const char* cells :
       {"1.5\nE1\nE2\nE3\n", "1\n5K\n10K\n2M\n", "1\nabout 4\nover 5\nunder 6\n", "1\nE1\nE1\nE1\n"}) {
    CHECK_FAILS("is not a number", read(std::string("a\n") + cells));
  }
}

TEST_CASE("csv: whole numbers that the dtype rounds get a warning") {
  const std::string text = "id,exact,real\n16777217,16777218,16777217.5\n5,1e30,inf\n-400120031,16777216,1\n";
  const std::vector<CsvWarning> found = warnings(text);
  REQUIRE(found.size() == 1);
  CHECK(found[0].column == "id");
  CHECK(found[0].cells == 2);
  CHECK(found[0].message.find("set the option dtype to f64") != std::string::npos);
  CHECK(warnings(text, {.dtype = DType::f64}).empty());
  CHECK(warnings("id\n9007199254740994\n", {.dtype = DType::f64}).empty());
  CHECK(warnings("id\n9007199254740993\n", {.dtype = DType::f64}).at(0).message.ends_with("option text_columns"));
}

TEST_CASE("csv: a word for a gap can be kept as a label") {
  const Table table = read("land,n\nNA,NA\nNO,1\nnull,2\n", {.categories = true, .keep_labels = {"NA"}});
  CHECK(entries(table.column("land")) == Entries{0, 1, gap});
  CHECK(entries(table.column("n")) == Entries{gap, 1, 2});
}

TEST_CASE("csv: UTF-16 is read and filled in either byte order") {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    // The pair of surrogates straddles two pieces of the file.
    const std::u16string top = u"a\t°C\r\n" + std::u16string(32760, u'x') + u"\U0001F327\t";
    CHECK(read(utf16(top + u"4\r\n", order)).columns == Names{"°C"});
    CHECK(filled(utf16(top + u"\r\n", order), tensor_of({7}, {1, 1})) == utf16(top + u"7\r\n", order));
    CHECK_FAILS("broken character", read(utf16(u"a\n1\n", order) + "x"));
  }
}

TEST_CASE("csv: a gzipped table is read, and its copy is gzipped if it is named so") {
  const ScratchFolder folder;
  write_gzipped(folder / "a.csv.gz", "a,b\n1,\n");
  interop::fill_csv(folder / "a.csv.gz", folder / "b.csv", tensor_of({0, 7}, {1, 2}));
  CHECK(detail::read_file(folder / "b.csv") == "a,b\n1,7\n");
  interop::fill_csv(folder / "a.csv.gz", folder / "b.csv.gz", tensor_of({0, 7}, {1, 2}));
  const std::string packed = detail::read_file(folder / "b.csv.gz");
  CHECK(packed.starts_with("\x1F\x8B"));
  CHECK(numbers(packed) == Entries{1, 7});
  CHECK_FAILS("truncated", read(packed.substr(0, packed.size() - 4)));
}

TEST_CASE("csv: filling keeps the spaces of aligned columns and the comments of ARFF") {
  const Tensor values = tensor_of({7, 8, 9, 2.5}, {2, 2});
  CHECK(filled("  a    b\n NA\t  1 \n 22    ?\n", values) == "  a    b\n 7\t  1 \n 22    2.5\n");
  const std::string header = "@relation r\n@attribute a real\n@attribute b real\n@data\n";
  CHECK(filled(header + "?, 1\n% ?\n2, ? % why\n", values) == header + "7, 1\n% ?\n2, 2.5 % why\n");
}

TEST_CASE("csv: years under repeated or merged names are names") {
  for (const std::string top : {"country,sales,sales,cost,cost", "country,sales,,cost,", ",sales,,cost,"}) {
    CAPTURE(top);
    const Table table = read(top + "\n,2020,2021,2020,2021\nA,1,2,3,4\n");
    CHECK(table.columns == Names{"sales 2020", "sales 2021", "cost 2020", "cost 2021"});
    CHECK(entries(table.values) == Entries{1, 2, 3, 4});
  }
  CHECK(numbers("who,born,died\n,1900,1950\nA,1910,1990\n") == Entries{1900, 1950, 1910, 1990});
}

TEST_CASE("csv: a line of dashes under the names is no row") {
  CHECK(labels("| a | b |\n|:--|---|\n| x | y |\n| z | w |\n") == Names{"x", "z"});
  CHECK(numbers(" a | b\n---+---\n 1 | 2.5\n 3 | 4\n") == Entries{1, 2.5, 3, 4});
  CHECK(numbers("a    b\n---- ----\n1    2\n3    4\n") == Entries{1, 2, 3, 4});
  CHECK(numbers("a|b\n--|--\n1|2\n", {.missing = {"--"}}) == Entries{gap, gap, 1, 2});
}

TEST_CASE("csv: a first row of text that looks like data gets a warning") {
  const std::string text = "p,x,s\ne,x,s\ne,b,s\np,x,y\n";
  CHECK(warnings(text, {.categories = true}).size() == 1);
  CHECK(warnings(text, {.categories = true, .header_line = 1}).empty());
  CHECK(warnings("kind,cap,skin\n" + text, {.categories = true}).empty());
}

TEST_CASE("csv: an ARFF type may run on into its range") {
  CHECK(numbers("@relation r\n@attribute a integer[0,5]\n@data\n3\n") == Entries{3});
}

}  // namespace
}  // namespace lacuna::test
