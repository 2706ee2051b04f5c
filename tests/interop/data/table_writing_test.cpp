#include <bit>
#include <random>

#include "lacuna/lacuna.hpp"
#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

// Fills every hidden number with 7, and every hidden code with the first label.
std::string filled_with_firsts(std::string_view text, CsvOptions options = {}) {
  options.categories = true;
  options.on_warning = [](const CsvWarning&) {};
  const ScratchFile file(text);
  Table table = interop::load_csv(file, options);
  table.values = Masked(table.values.fill(7));
  for (interop::TextColumn& column : table.text_columns) column.codes = Masked(column.codes.fill(0));
  interop::fill_csv(file, file, table, options);
  return file.contents();
}

TEST_CASE("fill_csv: labels are written as the file's dialect needs") {
  CHECK(filled_with_firsts("k, x\r\nb, 1\r\n ?, NA \r\n") == "k, x\r\nb, 1\r\n b, 7 \r\n");
  CHECK(filled_with_firsts("k,x\n\"a,\"\"b\",\n,2\n") == "k,x\n\"a,\"\"b\",7\n\"a,\"\"b\",2\n");
  CHECK(filled_with_firsts("k     x\n\"a b\" 1\nNA    2\n") == "k     x\n\"a b\" 1\n\"a b\"    2\n");
  const std::string arff = "@relation r\n@attribute k {'A\\\\ b',NA}\n@attribute x real\n@data\n'A\\\\ b',1\nNA,2\n";
  CHECK(filled_with_firsts(arff + "?,3\n") == arff + "\"A\\\\ b\",3\n");
}

TEST_CASE("fill_csv: an unseen label is no gap, and a further text column has its own labels") {
  const CsvOptions first{.text_columns = {"site"}, .categories = true};
  Table train = read("site,soil,x\n1,clay,1\n2,sand,2\n", first);
  train.text_columns.erase(train.text_columns.begin());
  const CsvOptions later{.text_columns = {"site"}, .like = interop::Schema(train, first)};
  CHECK(filled_with_firsts("x,soil,site\n,silt,9\n2,,8\n3,sand,\n", later) ==
        "x,soil,site\n7,silt,9\n2,clay,8\n3,sand,8\n");
  CHECK_FAILS("no column has that name", read("x,soil\n1,clay\n", later));
}

TEST_CASE("fill_csv: what is hidden or absent in the Table is left alone") {
  const std::string text = "t,a,b,x\n2020-01-01,p,q,1\n,,,NA\n";
  const ScratchFile file(text);
  const CsvOptions options{.categories = true, .times = {{"t"}}};
  Table table = interop::load_csv(file, options);
  table.text_columns.pop_back();
  interop::fill_csv(file, file, table, options);
  CHECK(file.contents() == text);

  table.text_columns[0].codes = Masked(table.text_columns[0].codes.fill(1));
  CHECK_FAILS("the code 1 at index 1, but 1 labels", interop::fill_csv(file, file, table, options));
  table.columns[0] = "y";
  CHECK_FAILS("are not the file's", interop::fill_csv(file, file, table, options));
  CHECK(file.contents() == text);
}

template <class T, class Bits> void check_round_trip(const std::string& name) {
  // The second is the float whose shortest digits give its neighbour when they are read as a double first.
  std::vector<T> values{T{1.125},
                        static_cast<T>(7.038531e-26F),
                        -T{0},
                        T{1234567936},
                        std::numeric_limits<T>::infinity(),
                        std::numeric_limits<T>::max(),
                        std::numeric_limits<T>::denorm_min()};
  for (std::mt19937_64 random(1); values.size() < 2000;) {
    if (const T value = std::bit_cast<T>(static_cast<Bits>(random())); !std::isnan(value)) values.push_back(value);
  }
  const ScratchFolder folder;
  interop::save_csv(folder / name, {Masked(Tensor::from(values, {1000, 2})), {"a", "b"}, {}});
  const Table table = interop::load_csv(folder / name, {.dtype = dtype_of<T>});
  CHECK(std::ranges::equal(table.values.fill(NAN).value().template to_vector<T>(), values,
                           [](T one, T other) { return std::bit_cast<Bits>(one) == std::bit_cast<Bits>(other); }));
}

TEST_CASE("save_csv: numbers come back bit for bit") {
  check_round_trip<float, std::uint32_t>("a.csv");
  check_round_trip<double, std::uint64_t>("a.tsv.gz");
}

TEST_CASE("save_csv: times, gaps and rows of gaps come back") {
  const CsvOptions options{.categories = true, .times = {{"t"}, {"d"}}};
  const ScratchFile file;
  interop::save_csv(file, read("x;t;k;d\n1,5;-0,000001;a, b;2020/1/2\nNA;;;\n;86400;c;\n", options));
  CHECK(file.contents() ==
        "t,d,k,x\n1969-12-31 23:59:59.999999,2020-01-02,\"a, b\",1.5\nNA,,,\n1970-01-02 00:00:00.000000,,c,\n");
  CHECK(entries(interop::load_csv(file, options).column("t")) == Entries{-1, gap, 86'400e6});
  CHECK_FAILS("set the option categories", interop::save_csv(file, read("k,x\na,1\n")));
}

TEST_CASE("save_csv: a formula stays text, and reads back on request") {
  const Table table = read("k,=x,sign\n=1+1,-1,+1\n@x,2,-1\n-x,3,+1\n'=y,4,+1\n'tis,5,\"+1\"\n",
                           {.text_columns = {"sign"}, .categories = true});
  const ScratchFile file;
  interop::save_csv(file, table);
  CHECK(file.contents() == R"(k,sign,"'=x"
"'=1+1","'+1",-1
"'@x","'-1",2
"'-x","'+1",3
"''=y","'+1",4
"'tis","'+1",5
)");
  const Table back = interop::load_csv(file, {.categories = true, .escaped_text = true});
  CHECK(back.columns == table.columns);
  for (const int i : {0, 1}) CHECK(back.text_columns.at(i).labels == table.text_columns.at(i).labels);
  CHECK(labels("k,x\n\"'=1+1\",1\n") == Names{"'=1+1"});
  CHECK(filled_with_firsts("k,x\n\"'=a\",1\n,2\n", {.escaped_text = true}) == "k,x\n\"'=a\",1\n'=a,2\n");
}

}  // namespace
}  // namespace lacuna::test
