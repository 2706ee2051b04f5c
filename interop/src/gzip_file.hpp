#pragma once

#include <zlib.h>

#include <memory>

#include "core/src/files.hpp"
#include "interop/src/stored.hpp"

namespace lacuna::interop {

/// A file that is read through gzip if it is compressed.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path)
      : size_(detail::InputFile(path).size()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) fail("cannot open the file");
  }

  bool is_compressed() const { return gzdirect(file_.get()) == 0; }
  std::uint64_t capacity() const { return is_compressed() ? inflated_at_most(size_) : size_; }

  /// How many bytes were read, which is fewer than asked only at the end.
  std::uint64_t read(void* destination, std::uint64_t bytes) {
    const std::uint64_t count = gzfread(destination, 1, bytes, file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("the file is truncated: its gzip stream does not end");
    if (status != Z_OK) fail("cannot {} the file: {}", is_compressed() ? "decompress" : "read", zError(status));
    return count;
  }

 private:
  std::uint64_t size_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

}  // namespace lacuna::interop
