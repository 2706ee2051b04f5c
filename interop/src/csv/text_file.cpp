#include "interop/src/csv/text_file.hpp"

#include <array>
#include <cerrno>

namespace lacuna::interop::csv {

Recoder::Recoder(const char* from, const char* to) : state_(nullptr, iconv_close) {
  iconv_t state = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(state) == -1) fail("this system's iconv cannot turn {} into {}", from, to);
  state_.reset(state);
}

std::string_view Recoder::convert(std::string_view piece, bool is_last) {
  pending_ += piece;
  // No character is more than twice as long in UTF-16 as in UTF-8, or the other way round.
  converted_.resize(2 * pending_.size());
  char* from = pending_.data();
  char* to = converted_.data();
  std::size_t unread = pending_.size();
  std::size_t room = converted_.size();
  iconv(state_.get(), &from, &unread, &to, &room);
  if (unread > 0 && (is_last || errno != EINVAL)) {
    fail("the file starts as UTF-16, but holds a broken character; save it as CSV in UTF-8");
  }
  pending_.erase(0, pending_.size() - unread);
  return {converted_.data(), converted_.size() - room};
}

TextReader::TextReader(const std::filesystem::path& path) : file_(path), start_(2, '\0') {
  start_.resize(file_.read(start_.data(), start_.size()));
  // With the byte order named, iconv keeps the mark, so a copy can have it too.
  if (start_ == "\xFF\xFE") encoding_ = "UTF-16LE";
  if (start_ == "\xFE\xFF") encoding_ = "UTF-16BE";
  if (encoding_ != nullptr) recoder_.emplace(encoding_, "UTF-8");
}

bool TextReader::append_to(std::string& text) {
  const std::size_t begin = text.size();
  text += std::exchange(start_, {});
  const std::size_t end = text.size();
  text.resize(begin + piece_bytes);
  text.resize(end + file_.read(text.data() + end, text.size() - end));
  if (recoder_) {
    const std::string_view piece = std::string_view(text).substr(begin);
    text.replace(begin, piece.size(), recoder_->convert(piece, piece.size() < piece_bytes));
  }
  return text.size() > begin;
}

TextWriter::TextWriter(const std::filesystem::path& path, const Storage& storage)
    : file_(path), compresses_(storage.is_compressed) {
  if (storage.encoding != nullptr) recoder_.emplace("UTF-8", storage.encoding);
  constexpr int with_gzip_header = MAX_WBITS + 16;
  if (compresses_ &&
      deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, with_gzip_header, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    fail("there is no memory to compress the file");
  }
}

void TextWriter::write(std::string_view text) {
  if (recoder_) text = recoder_->convert(text, true);
  if (!compresses_) return file_.write(text);
  // zlib counts bytes in 32 bits.
  for (std::size_t at = 0; at < text.size(); at += piece_bytes) compress(text.substr(at, piece_bytes), Z_NO_FLUSH);
}

void TextWriter::commit() {
  if (compresses_) compress("", Z_FINISH);
  file_.commit();
}

void TextWriter::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<Bytef, 4096> packed;
  do {
    stream_.next_out = packed.data();
    stream_.avail_out = packed.size();
    deflate(&stream_, flush);
    file_.write(packed.data(), packed.size() - stream_.avail_out);
  } while (stream_.avail_out == 0);
}

}  // namespace lacuna::interop::csv
