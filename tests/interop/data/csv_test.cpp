#include "lacuna/interop/csv.hpp"

#include <limits>

#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("csv: a table reads the same however a spreadsheet or a person saved it") {
  for (const std::string text : {
           "city,rain,wind\nOslo,1.5,-3\nLima,,1200\n",
           "city,rain,wind\nOslo,1.5,-3\nLima,,1200",
           "city,rain,wind\r\nOslo,1.5,-3\r\nLima,,1200\r\n",
           "city,rain,wind\rOslo,1.5,-3\nLima,,1200\r\n\r\n",
           "\uFEFF\"city\",\"rain\",\"wind\"\n\"Oslo\",\"1.5\",\"-3\"\n\"Lima\",\"\",\"1200\"",
           "city;rain;wind\nOslo;1,5;-3\nLima;;1200\n",
           "city\train\twind\nOslo\t1,5\t-3\nLima\t\t1200\n",
           "sep=|\ncity|rain|wind\nOslo|1.5|-3\nLima||1200\n",
           "city,rain,wind\nOslo,\"1,5\",-3\nLima,,1200\n",
           " city , rain\u00a0, \"wind \"\nOslo , 1.5 ,\t-3\n   \nLima, , \" 1200\" \n",
           ",city,,rain,wind,,\n,Oslo,,1.5,-3,,\n,,,,,,\n,Lima,,,1200,,\n,,,,,,\n",
           "city,rain,wind\nOslo,1.5,-3,\nLima,,1200,\n",
           "city,rain,wind,\nOslo,1.5,-3\nLima,,1200\n",
           "Weather in 2024,,\n,,\ncity,rain,wind\nOslo,1.5,-3\nLima,,1200\n",
           "Weather, by city\n\ncity;rain;wind\nOslo;1,5;-3\nLima;;1200\n",
           "# Exported: 1 May, 9:00\n# Source: us\ncity,rain,wind\nOslo,1.5,-3\nLima,,1200\n",
           "city,rain,wind\n\"Oslo, \"\"N\"\"\nnorth\",15E-1,\u22123\n5\" Lima,NA,+1.2e3\n",
           "city,rain,wind\nOslo,1.5,-3\nLima,,\"1,200\"\n",
           "city;rain;wind\nOslo;1,5;-3\nLima;;1.200,0\n",
           "city;rain;wind\nOslo;1,5;-3\nLima;;1\u00a0200\n",
       }) {
    CAPTURE(text);
    const Table table = read(text);
    CHECK(table.columns == Names{"rain", "wind"});
    CHECK(table.values.shape() == Shape{2, 2});
    CHECK(entries(table.values) == Entries{1.5, -3, gap, 1200});
    REQUIRE(table.text_columns.size() == 1);
    CHECK(table.text_columns[0].name == "city");
  }
}

TEST_CASE("csv: the usual words and the listed values are missing") {
  CHECK(numbers("a,b,c,d,e,f,g\nNA,N/A,NaN,null,?,n/a,0\n") == Entries{gap, gap, gap, gap, gap, gap, 0});
  CHECK(numbers("a;b\n-200;-200,0\n-2e2;-200,5\n", {.missing = {"-200"}}) == Entries{gap, gap, gap, -200.5});
  CHECK(numbers("a,b\n-99.90,-\n1,2\n", {.missing = {"-99,9", "-"}}) == Entries{gap, gap, 1, 2});
  CHECK(numbers("a;b;c\n9,999;9999;0,5\n", {.missing = {"9,999"}}) == Entries{gap, 9999, 0.5});
  CHECK(numbers("a,b\n -9.0, none\n1,2\n", {.missing = {" -9", " none"}}) == Entries{gap, gap, 1, 2});
  CHECK(numbers("a,b\n1,\n2,\n") == Entries{1, gap, 2, gap});
}

TEST_CASE("csv: values are f32 unless asked, and never overflow silently") {
  constexpr double inf = std::numeric_limits<double>::infinity();
  CHECK(interop::load_csv(ScratchFile("a\n1\n")).values.dtype() == DType::f32);
  CHECK(numbers("a,b,c,d\ninf,-Infinity,1e300,.5\n") == Entries{inf, -inf, 1e300, 0.5});
  CHECK_FAILS("line 2, column 1 (\"a\"): 1e+300 is beyond the range of f32; set the option dtype",
              interop::load_csv(ScratchFile("a\n1e300\n")));
  CHECK_FAILS("\"1e999\" is beyond the range of f64", read("a\n1e999\n"));
}

TEST_CASE("csv: text columns can be read as codes, in the order of their labels") {
  const std::string text = "kind,size\npear,1\nNA,2\napple,3\n pear,4\n-1.0,5\n";
  const Table table = read(text, {.missing = {"-1"}, .text_columns = {"kind"}, .categories = true});
  CHECK(table.text_columns[0].labels == Names{"apple", "pear"});
  CHECK(table.column("kind").dtype() == DType::i64);
  CHECK(entries(table.column("kind")) == Entries{1, gap, 0, 1, gap});
  CHECK(entries(table.column("size")) == Entries{1, 2, 3, 4, 5});
  CHECK_FAILS("0 columns named \"weight\"", table.column("weight"));
  CHECK_FAILS("set the option categories", read("kind,size\npear,1\n").column("kind"));
  CHECK_FAILS("2 columns named \"a\"", read("a,a\n1,2\n").column("a"));
  CHECK(read("a,b\nx,y\n", {.categories = true}).values.shape() == Shape{1, 0});
}

TEST_CASE("csv: dates, times and names with the odd number among them are text") {
  std::string text = "day;hour;film;score\n01/02/2004;18.00.00;1917;1\n";
  for (char c = 'a'; c <= 'j'; ++c) text += fmt::format("2004-02-01;18:00;{};1\n", c);
  CHECK(read(text).columns == Names{"score"});
}

TEST_CASE("csv: a stray word gives its line, its column and the options that settle it") {
  const std::string text = "name,age\n\"two\nlines\",1\n\nBo,about 40\n";
  CHECK_FAILS("line 5, column 2 (\"age\"): \"about 40\" is not a number", read(text));
  CHECK_FAILS("option missing, or the column in text_columns", read(text));
  CHECK(numbers(text, {.missing = {"about 40"}}) == Entries{1, gap});
  CHECK(read(text, {.text_columns = {"age"}, .categories = true}).text_columns.size() == 2);
  CHECK_FAILS("no column has that name", read(text, {.text_columns = {"Age"}}));

  std::string mostly_dashes = "a,b\n1,7\n";
  for (int row = 0; row < 50; ++row) mostly_dashes += "1,-\n";
  CHECK_FAILS("line 3, column 2 (\"b\"): \"-\"", read(mostly_dashes));
}

TEST_CASE("csv: numbers with symbols are neither text nor numbers until the user says") {
  for (const std::string cell : {"5%", "$5", "5 kg", "(5)", "5-", "<0.5"}) {
    CHECK_FAILS("is not a plain number; list its symbol in the option units", read("a,b\n1," + cell));
  }
  CHECK(numbers("a,b,c\n5%,$1.5,2 kg\n", {.units = {"%", "$", "g", "kg"}}) == Entries{5, 1.5, 2});
  CHECK(numbers("a,b,c,d,e\n(5),6-,-$7,($8),-9\n", {.units = {"$"}, .accounting = true}) ==
        Entries{-5, -6, -7, -8, -9});
  CHECK_FAILS("\"(-5)\" is not a plain number", read("a\n(-5)\n", {.accounting = true}));
}

TEST_CASE("csv: a doubtful decimal mark is an error") {
  CHECK_FAILS("line 2, column 2 (\"b\"): \"1.234\" may have three decimals", read("a;b\n1;1.234\n"));
  CHECK_FAILS("set the option decimal", read("a,b\n1,\"1,234\"\n"));
  CHECK(numbers("a,b\n1,1.234\n") == Entries{1, 1.234});
  CHECK(numbers("a;b\n1;1.234\n", {.decimal = '.'}) == Entries{1, 1.234});
  CHECK(numbers("a;b\n1;1.234\n", {.decimal = ','}) == Entries{1, 1234});
  CHECK(numbers("a;b\n0,125;1,234\n") == Entries{0.125, 1.234});
  CHECK(numbers("a;b\n1.234.567;1.234\n") == Entries{1234567, 1234});
  CHECK_FAILS("\"1,5\" needs a decimal comma, but line 3, column 1 (\"a\"): \"2.5\"", read("a;b\n1,5;1\n2.5;1\n"));
  CHECK_FAILS("\"1,5\" does not suit the option decimal", read("a;b\n1,5;1\n", {.decimal = '.'}));
}

TEST_CASE("csv: a column that looks like thousands is in doubt, whatever mark the others have") {
  const std::string text = "a;b\n2,6;983\n2,2;1,360\n";
  CHECK_FAILS("line 3, column 2 (\"b\"): \"1,360\" may have three decimals", read(text));
  CHECK(numbers(text, {.decimal = ','}) == Entries{2.6, 983, 2.2, 1.36});
  CHECK_FAILS("\"1.360\" may have three decimals", read("a\tb\n2.6\t983\n2.2\t1.360\n"));
  CHECK(numbers("a,b\n2.6,983\n2.2,1.360\n") == Entries{2.6, 983, 2.2, 1.36});
  CHECK(numbers("a;b\n1;983\n2;1,360\n3;1,5\n") == Entries{1, 983, 2, 1.36, 3, 1.5});
}

TEST_CASE("csv: a separator is found among others, and a doubtful one is an error") {
  CHECK(read("height, m;mass, kg\n1,5;60,5\n").columns == Names{"height, m", "mass, kg"});
  CHECK(numbers("id,tags\n1,a;b;c\n2,d;e;f\n") == Entries{1, 2});
  CHECK_FAILS("set the option separator", read("a,b;c\nx,y;z\n"));
  CHECK_FAILS("set the option separator", read("a:b\n1:2\n"));
  CHECK(numbers("a:b\n1:2\n", {.separator = ':'}) == Entries{1, 2});
  CHECK_FAILS("one column with decimal commas", read("a\n1,5\n2,5\n"));
  CHECK_FAILS("line 2, column 2: \"5\" lies beyond the header", read("a\n1,5\n2\n3\n"));
  CHECK(numbers("a\n1,5\n2,5\n", {.separator = ';'}) == Entries{1.5, 2.5});
}

TEST_CASE("csv: a doubtful header is an error") {
  const std::string text = "2019,2020\n1,2\n";
  CHECK_FAILS("line 1 should name the columns, but holds numbers; set the option header_line", read(text));
  CHECK(read(text, {.header_line = 1}).columns == Names{"2019", "2020"});
  CHECK(read(text, {.header_line = 0}).columns == Names{"column 1", "column 2"});
  CHECK(numbers(text, {.header_line = 0}) == Entries{2019, 2020, 1, 2});
  CHECK(read(",a\n0,5\n").columns == Names{"column 1", "a"});
  CHECK(numbers("\"An\" odd title\na,b\n1,2\n", {.header_line = 2}) == Entries{1, 2});
  CHECK_FAILS("nothing is on that line", read("\na,b\n1,2\n", {.header_line = 1}));
}

TEST_CASE("csv: rows of units and totals are not taken for data") {
  const std::string units = "a,b\nm,kg\n1,2\n";
  CHECK_FAILS("set header_line or first_line", read(units));
  CHECK(numbers(units, {.first_line = 3}) == Entries{1, 2});
  const std::string totals = "item,cost\nx,1\ny,2\nTotal,3\n";
  CHECK_FAILS("line 4, column 1 (\"item\"): \"Total\" seems to start a row of totals; set the option last_line",
              read(totals));
  CHECK(numbers(totals, {.last_line = 3}) == Entries{1, 2});
  CHECK(numbers(totals, {.last_line = 4}) == Entries{1, 2, 3});
  for (const char* rest : {"Source: us,\n", "Count,2\n", ",\nYear,2024\n"}) {
    CHECK_FAILS("\"Total\" seems to start a row of totals", read(totals + rest));
  }
  std::string words = totals;
  for (int row = 0; row < 10; ++row) words += "word,1\n";
  CHECK(numbers(words).size() == 13);
  CHECK(numbers("statistic,value\nsum,1\nmean,2\n") == Entries{1, 2});
  CHECK_FAILS("\"Total\" seems to start a row of totals; set the option last_line to 3 to leave it out, or to 7 to",
              read(totals + "Average,1.5\n,\nSource: us,\n"));
}

TEST_CASE("csv: a label further up does not hide a row of totals") {
  const auto rows = [](int count, const std::string& text = "word,1\n") {
    std::string all;
    for (int row = 0; row < count; ++row) all += text;
    return all;
  };
  for (const char* above : {"Total,1\n", "x,1\nTotal,1\n", "x,1\nMean,1\n", "sum,1\nmean,1\n"}) {
    CHECK_FAILS("\"Total\" seems to start a row of totals", read("item,cost\n" + (above + rows(30)) + "Total,31\n"));
  }
  CHECK_FAILS("line 9, column 1", read("item,cost\nx,1\nSum,1\n" + rows(5) + "Total,7\n" + rows(6)));
  const std::string groups = "statistic,value\n" + rows(4, "count,1\nmean,1\nmax,1\n");
  CHECK(numbers(groups).size() == 12);
  CHECK_FAILS("\"Grand total\" seems to start", read(groups + "Grand total,12\n"));
}

TEST_CASE("csv: notes below a table are not taken for rows of gaps") {
  const std::string text = "item,cost\nx,1\ny,2\n,\nSource: us,\nPrices in May,\n";
  CHECK_FAILS("line 5, column 1 (\"item\"): \"Source: us\" seems to start a note below the table", read(text));
  CHECK(numbers(text, {.last_line = 4}) == Entries{1, 2});
  CHECK(numbers(text, {.last_line = 6}) == Entries{1, 2, gap, gap});
  CHECK(numbers("item,cost\nx,1\n,\ny,\nz,3\nw,\n") == Entries{1, gap, 3, gap});
}

TEST_CASE("csv: a title above a single column asks for the header's line") {
  const std::string text = "Rain in May\n\nmm\n1\n2\n";
  CHECK_FAILS("set header_line or first_line", read(text));
  CHECK(numbers(text, {.header_line = 3}) == Entries{1, 2});
}

TEST_CASE("csv: an empty line in a single column may be a gap") {
  const std::string text = "a\n1\n\n2\n\n";
  CHECK_FAILS("line 3 is empty", read(text));
  CHECK(numbers(text, {.keep_empty_rows = true}) == Entries{1, gap, 2});
  CHECK(numbers(text, {.keep_empty_rows = false}) == Entries{1, 2});
}

TEST_CASE("csv: damage is an error") {
  CHECK_FAILS("line 4, column 3 (\"c\"): the row has 2 cells, and the table 3", read("a,b,c\n1,2,3\n4,5,6\n7,8"));
  CHECK(numbers("a,b,c\n1,2,3\n7,8", {.ragged_rows = true}) == Entries{1, 2, 3, 7, 8, gap});
  // An unquoted decimal comma has pushed the cells along.
  CHECK_FAILS("line 2, column 4: the row has 4 cells", read("a,b,c\n1,5,2,\n4,5,6\n"));
  CHECK_FAILS("line 3, column 2: a quote is opened and never closed", read("a,b\n1,x\n2,\"y\n3,z\n"));
  CHECK_FAILS("line 2, column 2: text follows the quote", read("a,b\n1,\"x\"y\n2,\"z\"\n"));
  CHECK_FAILS("the file is empty", read(""));
  CHECK_FAILS("no rows", read("a,b\n"));
  CHECK_FAILS("save it as CSV in UTF-8", read("\xFF\xFEz"));
  CHECK_FAILS("save it as CSV in UTF-8", read("PK\3\4"));
  CHECK_FAILS("loading no/such.csv: cannot open", interop::load_csv("no/such.csv"));
  CHECK_FAILS("the option decimal is", read("a\n1\n", {.decimal = 'x'}));
}

TEST_CASE("csv: limits are kept") {
  const std::string text = "a,b,c\n1,2,3\n4,5,6\n";
  CHECK_FAILS("3 columns are over the limit of 2; raise Limits::max_items", read(text, {.limits = {.max_items = 2}}));
  CHECK_FAILS("raise Limits::max_bytes", read(text, {.limits = {.max_bytes = 53}}));
  CHECK(read(text, {.limits = {.max_bytes = 54, .max_items = 3}}).values.size() == 6);
  CHECK_FAILS("raise Limits::max_implied_bytes",
              read("a,b,c\n1,2,3\n4\n", {.ragged_rows = true, .limits = {.max_implied_bytes = 15}}));
}

TEST_CASE("csv: records and line ends may straddle the pieces in which a file is read") {
  for (int length = 65520; length < 65530; ++length) {
    const std::string text = "a,b\r\n1,\"" + std::string(length, 'x') + "\r\n\"\r\n2,y\r\n";
    CHECK(numbers(text) == Entries{1, 2});
    CHECK_FAILS("line 5, column 1", read(text + "z,y\r\n"));
  }
}

TEST_CASE("csv: filling changes the missing numeric cells and no other byte") {
  const Tensor values = tensor_of({9, 0.1, 1.125, 9, NAN, -4}, {3, 2});
  CHECK(filled("\uFEFFTitle;;;\r\nname;a;b;\r\n \"x;\r\ny\" ;1,50;\"NA\";\r\n;;;\r\nNA;-200,0; 07 ;\r\nz;?;;", values,
               {.missing = {"-200"}}) ==
        "\uFEFFTitle;;;\r\nname;a;b;\r\n \"x;\r\ny\" ;1,50;0,1;\r\n;;;\r\nNA;1,1250; 07 ;\r\nz;?;-4;");
  CHECK(filled("a,b\n\"1,5\",\n", tensor_of({0, 2.5}, {1, 2})) == "a,b\n\"1,5\",\"2,5\"\n");
  CHECK(filled("a,b\n\n1\n5,6\nend", counting({3, 2}, DType::f64),
               {.last_line = 4, .keep_empty_rows = true, .ragged_rows = true}) == "a,b\n0,1\n1,3\n5,6\nend");
}

TEST_CASE("csv: a fill that fails leaves the file as it was") {
  const ScratchFile file("a,b\n1,\n");
  CHECK_FAILS("the values are [2], but the table's numeric cells are [1, 2]",
              interop::fill_csv(file, file, Tensor::zeros({2})));
  CHECK_FAILS("needs f32 or f64", interop::fill_csv(file, file, counting({1, 2})));
  CHECK(file.contents() == "a,b\n1,\n");
}

}  // namespace
}  // namespace lacuna::test
