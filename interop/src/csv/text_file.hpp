#pragma once

#include <iconv.h>

#include <optional>
#include <string>

#include "interop/src/gzip_file.hpp"

// A table's text, apart from how its file stores it.
namespace lacuna::interop::csv {

inline constexpr std::size_t piece_bytes = 1 << 16;

struct Storage {
  bool is_compressed = false;
  /// As iconv names it. Null if the bytes are the text.
  const char* encoding = nullptr;
};

/// iconv, for text that comes in pieces.
class Recoder {
 public:
  Recoder(const char* from, const char* to);

  /// What it gives lasts until the next call.
  std::string_view convert(std::string_view piece, bool is_last);

 private:
  std::unique_ptr<void, int (*)(iconv_t)> state_;
  std::string pending_;  // The start of a character that the next piece ends.
  std::string converted_;
};

/// Reads a file through gzip, and from UTF-16 if it starts with that byte-order mark.
class TextReader {
 public:
  explicit TextReader(const std::filesystem::path& path);

  Storage storage() const { return {file_.is_compressed(), encoding_}; }
  /// Adds a piece to `text`, if any is left.
  bool append_to(std::string& text);

 private:
  GzipFile file_;
  std::string start_;  // What was read to see the mark, until the first piece takes it.
  const char* encoding_ = nullptr;
  std::optional<Recoder> recoder_;
};

/// Writes a file atomically.
class TextWriter {
 public:
  TextWriter(const std::filesystem::path& path, const Storage& storage);
  ~TextWriter() { deflateEnd(&stream_); }

  /// Takes whole characters.
  void write(std::string_view text);
  void commit();

 private:
  void compress(std::string_view bytes, int flush);

  detail::AtomicFile file_;
  std::optional<Recoder> recoder_;
  bool compresses_;
  z_stream stream_{};
};

}  // namespace lacuna::interop::csv
