#include <zip.h>
#include <zlib.h>

#include "lacuna/interop/idx.hpp"
#include "lacuna/interop/numpy.hpp"
#include "tests/interop/data/files.hpp"

namespace lacuna::test {
namespace {

using namespace std::string_literals;
using interop::load_idx;
using interop::load_npy;
using interop::load_npz;

std::string gzipped(const std::string& bytes) {
  const ScratchFile file;
  gzFile stream = gzopen(std::filesystem::path(file).c_str(), "wb");
  gzwrite(stream, bytes.data(), bytes.size());
  gzclose(stream);
  return file.contents();
}

// A deflated archive of one member.
std::string zipped(const char* name, const std::string& bytes) {
  const ScratchFile file;
  zip_t* archive = zip_open(std::filesystem::path(file).c_str(), ZIP_TRUNCATE, nullptr);
  zip_file_add(archive, name, zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  zip_close(archive);
  return file.contents();
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                const char* fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran, shape);
  return "\x93NUMPY\1\0"s + bytes_of<std::uint16_t>(header.size()) + header + data;
}

template <class Load> void check_every_truncation_fails(const std::string& bytes, const Load& load) {
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CAPTURE(size);
    CHECK_THROWS_AS(load(ScratchFile(bytes.substr(0, size)), {}), Error);
  }
}

const std::string idx_bytes = "\0\0\x08\2\0\0\0\2\0\0\0\3\0\1\2\3\4\5"s;

TEST_CASE("idx: plain and gzipped files read alike") {
  for (const std::string& bytes : {idx_bytes, gzipped(idx_bytes)}) {
    CHECK(same_bits(load_idx(ScratchFile(bytes)), counting({2, 3}, DType::u8)));
    check_every_truncation_fails(bytes, load_idx);
  }
}

TEST_CASE("idx: wider types are big-endian") {
  const auto one = [](char type, const std::string& data) {
    return load_idx(ScratchFile("\0\0"s + type + "\1\0\0\0\1"s + data));
  };
  CHECK(same_bits(one(0x09, "\xFE"), tensor_of({-2}, {1}, DType::i32)));
  CHECK(same_bits(one(0x0B, "\xFF\0"s), tensor_of({-256}, {1}, DType::i32)));
  CHECK(same_bits(one(0x0C, "\0\0\1\2"s), tensor_of({258}, {1}, DType::i32)));
  CHECK(same_bits(one(0x0D, "\x3F\xC0\0\0"s), tensor_of({1.5}, {1})));
  CHECK(same_bits(one(0x0E, "\xC0\0\0\0\0\0\0\0"s), tensor_of({-2}, {1}, DType::f64)));
  CHECK_FAILS("not an IDX file", one(0x0A, "x"));
}

TEST_CASE("idx: damaged and oversized files are refused") {
  const std::string huge = "\0\0\x08\2\0\1\0\0\0\0\x80\0"s;
  CHECK_FAILS("too short for the 2147483648 bytes", load_idx(ScratchFile(huge)));
  CHECK_FAILS("too short for the 2147483648 bytes", load_idx(ScratchFile(gzipped(huge))));
  CHECK_FAILS("more data follows", load_idx(ScratchFile(idx_bytes + "x")));
  CHECK_FAILS("raise Limits::max_bytes", load_idx(ScratchFile(idx_bytes), {.max_bytes = 20}));
  std::string wrong_checksum = gzipped(idx_bytes);
  wrong_checksum[wrong_checksum.size() - 6] ^= 1;
  CHECK_FAILS("cannot decompress", load_idx(ScratchFile(wrong_checksum)));
}

TEST_CASE("npy: a tensor is written as NumPy writes it") {
  const ScratchFile file;
  interop::save_npy(file, counting({2}, DType::i32));
  const std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }";
  CHECK(file.contents() ==
        "\x93NUMPY\1\0v\0"s + header + std::string(117 - header.size(), ' ') + "\n" + bytes_of(0, 1));
}

TEST_CASE("npy and npz: every dtype, shape and layout comes back") {
  NamedTensors tensors{{"scalar", counting({})}, {"empty", counting({0, 3})}, {"long/é.npy", counting({70000})}};
  for (const DType dtype : all_dtypes) tensors.emplace(to_string(dtype), counting({2, 3}, dtype).permute({1, 0}));
  const ScratchFile file;
  interop::save_npz(file, tensors);
  const NamedTensors loaded = load_npz(file);
  CHECK(loaded.size() == tensors.size());
  for (const auto& [name, tensor] : tensors) {
    CHECK(same_bits(loaded.at(name), tensor));
    interop::save_npy(file, tensor);
    CHECK(same_bits(load_npy(file), tensor));
  }
  interop::save_npz(file, {});
  CHECK(load_npz(file).empty());
}

TEST_CASE("npy: other types, byte orders, layouts and versions are read") {
  const auto read = [](const std::string& bytes) { return load_npy(ScratchFile(bytes)); };
  CHECK(same_bits(read(npy("'|u1'", "(2, 3)", "\0\3\1\4\2\5"s, "True")), counting({2, 3}, DType::u8)));
  CHECK(same_bits(read(npy("'>f2'", "()", "\x3E\0"s)), tensor_of({1.5}, {})));
  CHECK(same_bits(read(npy("'<u4'", "(1L,)", bytes_of(~0U))), tensor_of({4294967295}, {1}, DType::i64)));
  CHECK(same_bits(read(npy("'|b1'", "(2,)", "\0\7"s)), counting({2}, DType::boolean)));
  const std::string header = R"({"shape":(1,),"fortran_order":False,"descr":"<f8"})";
  CHECK(entries(read("\x93NUMPY\2\0"s + bytes_of<std::uint32_t>(header.size()) + header + bytes_of(2.5))) ==
        Entries{2.5});

  std::string shorts;
  for (int i = 0; i < 70000; ++i) shorts += bytes_of<std::uint16_t>(i / 2);
  CHECK(read(npy("'<u2'", "(70000,)", shorts))(-1).item() == 34999);
}

TEST_CASE("npy: what is not a tensor, or is damaged, is refused") {
  const auto read = [](const std::string& bytes) { return load_npy(ScratchFile(bytes)); };
  CHECK_FAILS("pickle", read(npy("'|O'", "(1,)", "x")));
  CHECK_FAILS("structured", read(npy("[('a', '<f4')]", "(1,)", "xxxx")));
  CHECK_FAILS("the type \"<c8\"", read(npy("'<c8'", "(0,)", "")));
  CHECK_FAILS("does not fit in i64", read(npy("'<u8'", "()", bytes_of(~0ULL))));
  CHECK_FAILS("where an extent should be", read(npy("'<f4'", "(-1,)", "")));
  CHECK_FAILS("too short for the 4000000000 bytes", read(npy("'<f4'", "(1000000000,)", "")));
  CHECK_FAILS("too large", read(npy("'<f4'", "(4294967296, 4294967296)", "")));
  CHECK_FAILS("1 bytes follow", read(npy("'|u1'", "()", "xy")));
  CHECK_FAILS("use load_npz", read(zipped("a.npy", "")));
  check_every_truncation_fails(npy("'<f4'", "(1,)", "xxxx"), load_npy);
}

TEST_CASE("npz: compressed archives are read, and damaged or oversized ones refused") {
  const std::string archive = zipped("a.npy", npy("'|u1'", "(9000,)", std::string(9000, 7)));
  CHECK(archive.size() < 500);
  CHECK(same_bits(load_npz(ScratchFile(archive)).at("a"), Tensor::full({9000}, 7, DType::u8)));
  CHECK_FAILS("array \"a\": u8[9000] would bring", load_npz(ScratchFile(archive), {.max_bytes = 8999}));
  CHECK_FAILS("raise Limits::max_items", load_npz(ScratchFile(archive), {.max_items = 0}));
  CHECK_FAILS("array \"notes.txt\": not a NumPy array", load_npz(ScratchFile(zipped("notes.txt", "plain words"))));
  check_every_truncation_fails(archive, load_npz);

  std::string boastful = archive;
  boastful.replace(boastful.find("PK\1\2") + 24, 4, bytes_of(2'000'000'000));
  CHECK_FAILS("claims 2000000000 bytes", load_npz(ScratchFile(boastful)));

  const ScratchFile file;
  interop::save_npz(file, {{"a", Tensor::full({8}, 'x', DType::u8)}});
  std::string flipped = file.contents();
  flipped[flipped.find("xxxx")] = 'y';
  CHECK_FAILS("the archive is damaged", load_npz(ScratchFile(flipped)));
}

TEST_CASE("npz: a save that fails leaves the old file") {
  const ScratchFile file("old");
  CHECK_FAILS("array \"b\"", interop::save_npz(file, {{"a", counting({1})}, {"b", Tensor()}}));
  CHECK(file.contents() == "old");
}

}  // namespace
}  // namespace lacuna::test
