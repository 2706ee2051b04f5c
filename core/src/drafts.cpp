#include "core/src/drafts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace lacuna::detail {
namespace {

// Drafts are numbered, and not named at random, so that finding them needs no listing of a folder that may be huge.
std::filesystem::path draft_name(const std::filesystem::path& target, int number) {
  const auto digest = static_cast<std::uint32_t>(std::hash<std::string>()(target.filename().native()));
  return target.parent_path() / fmt::format(".lacuna-{:08x}-{}.part", digest, number);
}

bool try_to_lock(const Descriptor& file) { return flock(file.number(), LOCK_EX | LOCK_NB) == 0; }

void remove_if_dead(const std::filesystem::path& name) {
  // NFS locks only what is open for writing, but the draft of a read-only file is read-only too.
  for (const int access : {O_WRONLY, O_RDONLY}) {
    const Descriptor file(open(name.c_str(), access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) continue;
    if (try_to_lock(file) && is_named(file, name)) unlink(name.c_str());
    return;
  }
}

}  // namespace

void remove_dead_drafts(const std::filesystem::path& target) {
  // Saves that ran at once and finished leave gaps among the numbers.
  constexpr int widest_gap = 16;
  for (int number = 0, gap = 0; gap < widest_gap; ++number) {
    const std::filesystem::path name = draft_name(target, number);
    struct stat status {};
    gap = lstat(name.c_str(), &status) == 0 ? 0 : gap + 1;
    if (S_ISREG(status.st_mode)) remove_if_dead(name);
  }
}

Descriptor open_draft(const std::filesystem::path& target, mode_t mode, std::filesystem::path& name) {
  constexpr int most_drafts = 4096;
  for (int number = 0; number < most_drafts; ++number) {
    name = draft_name(target, number);
    Descriptor file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno == EEXIST) continue;
    if (!file) return file;
    // Until it is locked, another save may take it for dead. Where there are no locks, none ever does.
    if (try_to_lock(file) ? is_named(file, name) : errno != EWOULDBLOCK) return file;
  }
  errno = EEXIST;
  return Descriptor();
}

bool is_named(const Descriptor& file, const std::filesystem::path& name) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.number(), &opened) == 0 && lstat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace lacuna::detail
