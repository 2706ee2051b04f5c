#include "lacuna/interop/schema.hpp"

#include "lacuna/lacuna.hpp"
#include "tests/interop/data/tables.hpp"

namespace lacuna::test {
namespace {

using interop::Schema;

Schema schema_of(std::string_view text, const CsvOptions& options = {}) {
  return interop::load_schema(ScratchFile(text), options);
}

Schema soils() {
  return schema_of("soil,yield,depth\nloam,4,1\nclay,-9,2\nsand,1,3\n", {.missing = {"-9"}, .categories = true});
}

TEST_CASE("schema: one of format 1 reads a table as it did") {
  const Schema schema = interop::load_schema("tests/interop/data/fixtures/schema_format_1.safetensors");
  const Table table = read(
      "soil|day|at|price|open\nNA|02/01/1970|01|(5,5)|no\n50% é|01/01/1970|00|-9|yes\nclay|01/01/1970|00|2 kg|no\n",
      {.like = schema});
  CHECK(table.columns == Names{"price", "open"});
  CHECK(table.values.dtype() == DType::f64);
  CHECK(entries(table.values) == Entries{-5.5, 0, gap, 1, 2, 0});
  CHECK(entries(table.column("soil")) == Entries{1, 0, 2});
  CHECK(entries(table.column("day")) == Entries{25 * 3600e6, 0, 0});
}

TEST_CASE("schema: a later file gets the same columns, codes and options") {
  const std::string text = "depth;note;soil;yield\n7;x;sand;-9\n8;1;silt;2\n9;2;loam;3\n6;3;silt;4\n5;4;NA;5\n";
  std::vector<CsvWarning> found;
  const Table table =
      read(text, {.on_warning = [&](const CsvWarning& each) { found.push_back(each); }, .like = soils()});
  CHECK(table.columns == Names{"yield", "depth"});
  CHECK(entries(table.values) == Entries{gap, 7, 2, 8, 3, 9, 4, 6, 5, 5});
  REQUIRE(table.text_columns.size() == 1);
  CHECK(table.text_columns[0].labels == Names{"clay", "loam", "sand"});
  CHECK(entries(table.column("soil")) == Entries{2, gap, 1, gap, gap});
  REQUIRE(found.size() == 1);
  CHECK(found[0].column == "soil");
  CHECK(found[0].cells == 2);
}

TEST_CASE("schema: a column keeps its kind whatever a later file holds") {
  const Schema schema = schema_of("code,n\nA,1\n12,2\n", {.text_columns = {"code"}, .categories = true});
  CHECK(entries(read("code,n\n12,\n", {.like = schema}).column("code")) == Entries{0});
  CHECK(entries(read("code,n\n,1\n", {.like = schema}).column("code")) == Entries{gap});
  CHECK_FAILS("\"x\" is not a number", read("code,n\nA,x\n", {.like = schema}));
  CHECK_FAILS("the schema has it as numbers", read("code,n\nA,1\n", {.text_columns = {"n"}, .like = schema}));
  CHECK_FAILS("the schema has no labels", labels("a,n\nx,1\n", {.like = schema_of("a,n\nx,1\n")}));
}

TEST_CASE("schema: a column that is absent or in doubt is an error") {
  CHECK_FAILS("the schema has a column \"depth\", and the table has none",
              read("soil,yield\nx,1\n", {.like = soils()}));
  CHECK_FAILS("2 columns named \"depth\"", read("soil,yield,depth,depth\nx,1,2,3\n", {.like = soils()}));
  CHECK(numbers("b,a,a\n1,2,3\n", {.like = schema_of("a,a,b\n1,2,3\n")}) == Entries{2, 3, 1});
  CHECK_FAILS("both numbers and text", read("a,a\nx,1\n", {.like = schema_of("a,a\nx,1\n")}));
  const Schema unnamed = schema_of("1,2\n", {.header_line = 0});
  CHECK(numbers("3,\n", {.like = unnamed}) == Entries{3, gap});
  CHECK_FAILS("without names", read("1,2,3\n", {.like = unnamed}));
}

TEST_CASE("schema: filling puts each value in the column of its name") {
  CHECK(filled("depth,extra,soil,yield\n,,silt,-9\n", tensor_of({4, 7}, {1, 2}), {.like = soils()}) ==
        "depth,extra,soil,yield\n7,,silt,4\n");
}

TEST_CASE("schema: it is saved whole, whatever bytes its labels have") {
  const ScratchFolder folder;
  const CsvOptions options{.categories = true,
                           .dtype = DType::f64,
                           .separator = '\t',
                           .units = {"%"},
                           .header_line = 1,
                           .last_line = 3,
                           .keep_empty_rows = false};
  interop::save_schema(folder / "schema", schema_of("a b\tn\n\"1%\nx\"\t1%\nend", options));
  const Schema schema = interop::load_schema(folder / "schema");
  CHECK(load_safetensors(folder / "schema").metadata.at("lacuna.schema") ==
        "version 1\ncategories true\ndtype f64\nseparator %09\nunits %25\naccounting false\nheader_line 1\n"
        "keep_empty_rows false\nragged_rows false\nbooleans false\nescaped_text false\nnumber n\ntext a b\nlabel "
        "1%25%0Ax");
  CHECK(schema.text_columns().at(0).labels == Names{"1%\nx"});
  CHECK(schema.options().separator == '\t');
  CHECK(schema.options().keep_empty_rows == false);
  CHECK(interop::load_csv(ScratchFile("n\ta b\n5%\t\n"), {.like = schema}).values.dtype() == DType::f64);

  interop::save_schema(folder / "schema", schema_of("a\nN\xF8rre\n", {.categories = true}));
  CHECK(interop::load_schema(folder / "schema").text_columns().at(0).labels == Names{"N\xF8rre"});
}

TEST_CASE("schema: a checkpoint that holds one still loads") {
  const ScratchFolder folder;
  nn::ParameterStore store;
  const nn::Linear layer(store.root() / "layer", 2, 1);
  nn::Adam adam(store.parameters());
  nn::save_checkpoint(folder / "run", store, adam);
  CHECK_FAILS("holds no schema", interop::load_schema(folder / "run"));
  interop::save_schema(folder / "run", soils());
  CHECK_NOTHROW(nn::load_checkpoint(folder / "run", store, adam));
  CHECK(interop::load_schema(folder / "run").columns() == Names{"yield", "depth"});
}

TEST_CASE("schema: damage is an error, and another kind of file is not overwritten") {
  const ScratchFile file("a\n1\n");
  CHECK_FAILS("can be added only to", interop::save_schema(file, soils()));
  CHECK(file.contents() == "a\n1\n");
  const auto load = [&](const std::string& text) {
    save_safetensors(file, {}, {{"lacuna.schema", text}});
    return interop::load_schema(file);
  };
  CHECK_FAILS("newer Lacuna", load("version 2"));
  for (const std::string line : {"label x", "number %4", "dtype i8", "header_line x", "quote ", "colour red", "text"}) {
    CHECK_FAILS("malformed", load("version 1\n" + line));
  }
  CHECK_FAILS("not sorted and distinct", load("version 1\ntext a\nlabel y\nlabel x"));
}

TEST_CASE("schema: its labels show that a few apostrophes are quotes") {
  const std::string later = "a,b\n1,'x'\n2,\n3,\n4,\n";
  for (const char* first : {"a,b\n1,'x'\n2,'y'\n", "a,b\n1,\"'x'\"\n"}) {
    CHECK(entries(read(later, {.like = schema_of(first, {.categories = true})}).column("b")) ==
          Entries{0, gap, gap, gap});
  }
}

}  // namespace
}  // namespace lacuna::test
