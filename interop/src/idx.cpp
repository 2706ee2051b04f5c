#include "lacuna/interop/idx.hpp"

#include <array>

#include "interop/src/gzip_file.hpp"
#include "interop/src/stored.hpp"

namespace lacuna::interop {
namespace {

// By the third byte of the file, counted from 8.
constexpr std::string_view type_codes[] = {"u1", "i1", "", "i2", "i4", "f4", "f8"};

Tensor read_idx(const std::filesystem::path& path, Budget budget) {
  GzipFile file(path);
  const auto read = [&](void* destination, std::uint64_t bytes) {
    if (file.read(destination, bytes) != bytes) fail("the file is truncated: it ends before its last element");
  };
  const Source source{read, file.capacity()};

  std::array<std::uint8_t, 4> magic{};
  read(magic.data(), magic.size());
  const std::size_t code = magic[2] - 8U;
  const StoredType* type = code < std::size(type_codes) ? find_stored_type(type_codes[code]) : nullptr;
  if (magic[0] != 0 || magic[1] != 0 || type == nullptr) {
    fail("not an IDX file: it starts with the bytes {:02x} {:02x} {:02x}", magic[0], magic[1], magic[2]);
  }
  const Tensor extents = read_elements(source, *find_stored_type("u4"), std::endian::big, Shape{magic[3]}, budget);
  const Shape shape(std::span(extents.data<std::int64_t>(), extents.size()));
  Tensor tensor = read_elements(source, *type, std::endian::big, shape, budget);
  // Reading on also makes zlib verify its checksum.
  if (char extra = 0; file.read(&extra, 1) > 0) fail("more data follows the elements of the shape {}", shape);
  return tensor;
}

}  // namespace

Tensor load_idx(const std::filesystem::path& path, const Limits& limits) {
  return with_path("loading", path, [&] { return read_idx(path, Budget(limits)); });
}

}  // namespace lacuna::interop
