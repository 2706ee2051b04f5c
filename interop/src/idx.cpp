#include "lacuna/interop/idx.hpp"

#include <zlib.h>

#include <array>

#include "core/src/files.hpp"
#include "interop/src/stored.hpp"

namespace lacuna::interop {
namespace {

// A file that is read through gzip if it is compressed.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path)
      : size_(detail::InputFile(path).size()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) fail("cannot open the file");
  }

  std::uint64_t capacity() const { return gzdirect(file_.get()) != 0 ? size_ : inflated_at_most(size_); }

  // Whether that many bytes were left.
  bool try_read(void* destination, std::uint64_t bytes) {
    const bool whole = gzfread(destination, 1, bytes, file_.get()) == bytes;
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("the file is truncated: its gzip stream does not end");
    if (status != Z_OK) fail("cannot decompress the file: {}", zError(status));
    return whole;
  }

 private:
  std::uint64_t size_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

// By the third byte of the file, counted from 8.
constexpr std::string_view type_codes[] = {"u1", "i1", "", "i2", "i4", "f4", "f8"};

Tensor read_idx(const std::filesystem::path& path, Budget budget) {
  GzipFile file(path);
  const auto read = [&](void* destination, std::uint64_t bytes) {
    if (!file.try_read(destination, bytes)) fail("the file is truncated: it ends before its last element");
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
  if (char extra = 0; file.try_read(&extra, 1)) fail("more data follows the elements of the shape {}", shape);
  return tensor;
}

}  // namespace

Tensor load_idx(const std::filesystem::path& path, const Limits& limits) {
  return with_path("loading", path, [&] { return read_idx(path, Budget(limits)); });
}

}  // namespace lacuna::interop
