#include "lacuna/core/safetensors.hpp"

#include <cmath>

#include "core/src/files.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<double>;

template <class T> std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape, int begin, int end) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name, dtype, shape, begin, end);
}

Safetensors load_bytes(const std::string& bytes) {
  const ScratchFolder folder;
  detail::write_file(folder / "x.safetensors", bytes);
  return load_safetensors(folder / "x.safetensors");
}

Safetensors load_header(const std::string& header, const std::string& data = "") {
  return load_bytes(bytes_of<std::uint64_t>({header.size()}) + header + data);
}

Safetensors load_entries(const std::string& entries, const std::string& data = "") {
  return load_header("{" + entries + "}", data);
}

std::ptrdiff_t file_count(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST_CASE("every dtype, layout and name survives a round trip") {
  NamedTensors tensors{{"scalar", Tensor::full({}, -0.0)},
                       {"empty", Tensor::zeros({2, 0})},
                       {"", Tensor::full({1}, std::nan(""))},
                       {"\"quoted\" [[[[[[[[[[ \\ \n größe", counting({3})}};
  for (const DType dtype : all_dtypes) {
    const Tensor x = random_tensor({3, 5}, dtype, 1, 0, 100);
    tensors[fmt::format("{}.plain", dtype)] = x;
    tensors[fmt::format("{}.transposed", dtype)] = x.permute({1, 0});
    tensors[fmt::format("{}.reversed", dtype)] = x(Slice{1}, Slice{.step = -2});
    tensors[fmt::format("{}.offset", dtype)] = x(2);
    tensors[fmt::format("{}.broadcast", dtype)] = x(1).broadcast_to({2, 5});
  }
  const Metadata metadata{{"note", "a \"line\"\n"}, {"step", "3"}};
  const ScratchFolder folder;
  save_safetensors(folder / "x", tensors, metadata);
  const Safetensors loaded = load_safetensors(folder / "x");
  CHECK(loaded.metadata == metadata);
  CHECK(loaded.tensors.size() == tensors.size());
  for (const auto& named : tensors) CHECK_MESSAGE(same_bits(loaded.tensors.at(named.first), named.second), named.first);

  save_safetensors(folder / "x", {});
  CHECK(load_safetensors(folder / "x").tensors.empty());
}

TEST_CASE("a saved file has a padded header and its widest elements first") {
  const ScratchFolder folder;
  save_safetensors(folder / "x", {{"a", Tensor::full({1}, 7, DType::u8)}, {"b", Tensor::full({}, 1)}});
  const std::string header = R"({"a":{"data_offsets":[4,5],"dtype":"U8","shape":[1]},)"
                             R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[]}}       )";
  CHECK(detail::read_file(folder / "x") == bytes_of<std::uint64_t>({112}) + header + bytes_of({1.0F}) + "\x07");
}

TEST_CASE("data may be unaligned and in any order, and empty tensors may share an offset") {
  const std::string entries = entry("a", "F64", "[]", 1, 9) + "," + entry("b", "U8", "[1]", 0, 1) + "," +
                              entry("c", "F32", "[0]", 1, 1) + "," + entry("d", "I64", "[3,0]", 1, 1);
  const NamedTensors tensors = load_entries(entries, "\x05" + bytes_of({2.5})).tensors;
  CHECK(tensors.at("a").item() == 2.5);
  CHECK(tensors.at("b").item() == 5);
  CHECK(tensors.at("c").shape() == Shape{0});
  CHECK(tensors.at("d").shape() == Shape{3, 0});
}

TEST_CASE("f16 and bf16 are read as f32") {
  const auto read = [](std::string_view dtype, std::initializer_list<std::uint16_t> bits) {
    return load_entries(entry("x", dtype, "[6]", 0, 12), bytes_of(bits)).tensors.at("x");
  };
  CHECK(same_bits(read("F16", {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x8000, 0xFC00}),
                  tensor_of({1, -2.5, 65504, 0x1p-24, -0.0, -HUGE_VAL}, {6})));
  CHECK(same_bits(read("BF16", {0x3F80, 0xC020, 0x7F7F, 0x0001, 0x8000, 0x7F80}),
                  tensor_of({1, -2.5, 0x1.FEp127, 0x1p-133, -0.0, HUGE_VAL}, {6})));
  CHECK(std::isnan(read("F16", {0x7E00, 0, 0, 0, 0, 0})(0).item()));
}

TEST_CASE("any byte but zero is read as true") {
  const Tensor flags = load_entries(entry("x", "BOOL", "[3]", 0, 3), bytes_of<std::uint8_t>({0, 2, 255})).tensors["x"];
  CHECK(same_bits(flags, Tensor::from<bool>({false, true, true}, {3})));
}

TEST_CASE("a file may hold very many tensors") {
  std::string entries = entry("first", "U8", "[0]", 0, 0);
  for (int i = 0; i < 50'000; ++i) entries += "," + entry(std::to_string(i), "U8", "[]", i, i + 1);
  CHECK(load_entries(entries, std::string(50'000, 'x')).tensors.size() == 50'001);
}

TEST_CASE("offsets must tile the data") {
  const std::string first = entry("a", "U8", "[2]", 0, 2) + ",";
  CHECK_FAILS("\"b\" starts at offset 3", load_entries(first + entry("b", "U8", "[1]", 3, 4), "1234"));
  CHECK_FAILS("\"b\" starts at offset 1", load_entries(first + entry("b", "U8", "[1]", 1, 2), "12"));
  CHECK_FAILS("2 bytes follow", load_entries(first + entry("b", "U8", "[1]", 2, 3), "12345"));
  CHECK_FAILS("truncated: it has 2 of 3 bytes", load_entries(first + entry("b", "U8", "[1]", 2, 3), "12"));
  CHECK_FAILS("do not span the 8 bytes", load_entries(entry("a", "F32", "[2]", 0, 4), "1234"));
  CHECK_FAILS("do not span", load_entries(entry("a", "U8", "[2]", -1, 1), "1"));
  CHECK_FAILS("truncated", load_entries(entry("a", "U8", "[2000000000]", 0, 2'000'000'000)));
}

TEST_CASE("a bad header is refused with its cause") {
  CHECK_FAILS("truncated", load_bytes(""));
  CHECK_FAILS("the limit is 100000000", load_bytes(bytes_of<std::uint64_t>({100'000'001})));
  CHECK_FAILS("2 of 50 bytes of header", load_bytes(bytes_of<std::uint64_t>({50}) + "{}"));
  CHECK_FAILS("malformed", load_header("{\"a\":"));
  CHECK_FAILS("not a JSON object", load_header("[]"));
  CHECK_FAILS("nested too deeply", load_header(std::string(100'000, '[')));
  CHECK_FAILS("malformed", load_entries(R"("__metadata__":{"step":3})"));
  CHECK_FAILS("tensor \"a\"", load_entries(R"("a":{"dtype":"U8"})"));
  CHECK_FAILS("tensor \"a\": the dtype I16", load_entries(entry("a", "I16", "[]", 0, 2), "12"));
  CHECK_FAILS("negative extent", load_entries(entry("a", "U8", "[-1]", 0, 0)));
  CHECK_FAILS("found 1.5", load_entries(entry("a", "U8", "[1.5]", 0, 1), "1"));
  CHECK_FAILS("too large", load_entries(entry("a", "U8", "[4294967296,4294967296]", 0, 0)));
}

TEST_CASE("a path that cannot be used is named") {
  const ScratchFolder folder;
  CHECK_FAILS("absent: cannot open the file: No such file", load_safetensors(folder / "absent"));
  CHECK_FAILS("Is a directory", load_safetensors(folder.path()));
  CHECK_FAILS("absent/x: cannot write the file", save_safetensors(folder / "absent/x", {}));
  CHECK_FAILS("not a regular file", save_safetensors(folder.path(), {}));
}

TEST_CASE("a failed save leaves the older file whole, and nothing else") {
  const ScratchFolder folder;
  save_safetensors(folder / "x", {{"a", counting({2})}});
  CHECK_FAILS("__metadata__", save_safetensors(folder / "x", {{"__metadata__", counting({2})}}));
  CHECK_FAILS("malformed", save_safetensors(folder / "x", {{"\xFF", counting({2})}}));
  CHECK_FAILS("holds no value", save_safetensors(folder / "x", {{"a", Tensor()}}));
  {
    detail::AtomicFile abandoned(folder / "x");
    abandoned.write(std::string(100'000, 'x'));
    CHECK(load_safetensors(folder / "x").tensors.contains("a"));
  }
  CHECK(load_safetensors(folder / "x").tensors.at("a").to_vector<double>() == Values{0, 1});
  CHECK(file_count(folder) == 1);
}

TEST_CASE("saving through a link replaces its target and keeps its permissions") {
  const ScratchFolder folder;
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  save_safetensors(folder / "target", {});
  fs::permissions(folder / "target", private_file);
  fs::create_symlink("target", folder / "link");
  save_safetensors(folder / "link", {{"a", counting({2})}});
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(load_safetensors(folder / "target").tensors.contains("a"));
  CHECK(fs::status(folder / "target").permissions() == private_file);
}

}  // namespace
}  // namespace lacuna::test
