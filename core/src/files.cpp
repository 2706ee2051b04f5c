#include "core/src/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
}

}  // namespace

InputFile::InputFile(const fs::path& path) {
  std::error_code error;
  size_ = fs::file_size(path, error);
  if (error) fail("cannot open the file: {}", error.message());
  file_.reset(std::fopen(path.c_str(), "rbe"));
  if (!file_) fail_with_errno("open");
}

void InputFile::read(void* destination, std::uint64_t bytes) {
  if (bytes == 0 || std::fread(destination, 1, bytes, file_.get()) == bytes) return;
  if (std::ferror(file_.get()) != 0) fail_with_errno("read");
  fail("the file is truncated: it ends after {} bytes", size_);
}

std::string read_file(const fs::path& path) {
  InputFile file(path);
  std::string contents(file.size(), '\0');
  file.read(contents.data(), contents.size());
  return contents;
}

AtomicFile::AtomicFile(const fs::path& path) {
  // Through a link, it is the target that gets replaced.
  std::error_code error;
  path_ = fs::weakly_canonical(path, error);
  if (error) fail("cannot write the file: {}", error.message());
  const fs::file_status old_file = fs::status(path_, error);
  if (fs::exists(old_file) && !fs::is_regular_file(old_file)) fail("cannot write the file: it is not a regular file");

  draft_path_ = path_.parent_path() / fmt::format(".lacuna-{:08x}.part", std::random_device()());
  file_.reset(std::fopen(draft_path_.c_str(), "wbxe"));
  if (!file_) fail_with_errno("write");
  if (fs::exists(old_file)) fs::permissions(draft_path_, old_file.permissions(), error);
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (file_) fs::remove(draft_path_, ignored);
}

void AtomicFile::write(const void* source, std::uint64_t bytes) {
  if (bytes > 0 && std::fwrite(source, 1, bytes, file_.get()) != bytes) fail_with_errno("write");
}

void AtomicFile::commit() {
  // The data must reach the disk before the name does, or a power cut could leave the name on an empty file.
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) fail_with_errno("write");
  if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail_with_errno("replace");
  file_.reset();
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace lacuna::detail
