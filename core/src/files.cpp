#include "core/src/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/src/drafts.hpp"
#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
}

// Through links, it is the target that gets written, whether or not that exists yet.
fs::path link_target(const fs::path& path) {
  constexpr int most_links = 40;  // As in Linux.
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  if (error) fail("cannot write the file: {}", error.message());
  for (int links = 0; links <= most_links; ++links) {
    const fs::path next = fs::read_symlink(target, error);
    if (error) return target;
    target = target.parent_path() / next;
  }
  fail("cannot write the file: {}", std::generic_category().message(ELOOP));
}

// Only root may give a file away, and others may still keep its group.
void copy_access(const struct stat& from, const Descriptor& to) {
  for (const uid_t owner : {from.st_uid, static_cast<uid_t>(-1)}) {
    if (fchown(to.number(), owner, from.st_gid) == 0) break;
  }
  fchmod(to.number(), from.st_mode & ALLPERMS);
}

// A folder that may be written but not read cannot be synced, and some file systems sync none.
void sync_folder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && fsync(folder.number()) != 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    fail_with_errno("sync the folder of");
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(const fs::path& path) {
  std::error_code error;
  size_ = fs::file_size(path, error);
  if (error) fail("cannot open the file: {}", error.message());
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) fail_with_errno("open");
}

void InputFile::read(void* destination, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes;) {
    const ssize_t count = ::read(file_.number(), static_cast<char*>(destination) + done, bytes - done);
    if (count == 0) fail("the file is truncated: it ends after {} bytes", size_);
    if (count < 0 && errno != EINTR) fail_with_errno("read");
    if (count > 0) done += count;
  }
}

std::string read_file(const fs::path& path) {
  InputFile file(path);
  std::string contents(file.size(), '\0');
  file.read(contents.data(), contents.size());
  return contents;
}

AtomicFile::AtomicFile(const fs::path& path) {
  // The kernel follows the links first, since it refuses some, such as a stranger's in /tmp.
  struct stat old_file {};
  const bool replaces = stat(path.c_str(), &old_file) == 0;
  if (!replaces && errno != ENOENT) fail_with_errno("write");
  if (replaces && !S_ISREG(old_file.st_mode)) fail("cannot write the file: it is not a regular file");
  path_ = link_target(path);
  folder_ = path_.parent_path();

  remove_dead_drafts(path_);
  file_ = open_draft(path_, replaces ? old_file.st_mode & S_IRWXU : DEFFILEMODE, draft_path_);
  if (!file_) fail_with_errno("write");
  if (replaces) copy_access(old_file, file_);
}

AtomicFile::~AtomicFile() {
  if (file_ && is_named(file_, draft_path_)) unlink(draft_path_.c_str());
}

void AtomicFile::write(const void* source, std::uint64_t bytes) {
  constexpr std::size_t most_pending = 1 << 16;
  const std::string_view piece(static_cast<const char*>(source), bytes);
  if (pending_.size() + bytes > most_pending) {
    write_through(pending_);
    pending_.clear();
  }
  if (bytes > most_pending) return write_through(piece);
  pending_ += piece;
}

void AtomicFile::write_through(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with_errno("write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

void AtomicFile::commit() {
  write_through(pending_);
  // The data must reach the disk before the name does, or a power cut could leave the name on an empty file.
  if (fsync(file_.number()) != 0) fail_with_errno("write");
  // A save on another machine may not see the lock, and the name would then be that of its own draft.
  if (!is_named(file_, draft_path_)) fail("cannot replace the file: its draft was removed during the save");
  if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail_with_errno("replace");
  file_ = Descriptor();
  sync_folder(folder_);
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace lacuna::detail
