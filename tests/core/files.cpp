#include "core/src/files.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <future>
#include <list>
#include <vector>

#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"

namespace {

std::function<void(int)> before_fsync;

}  // namespace

// Stands in front of the C library's.
extern "C" int fsync(int fd) {
  if (before_fsync) before_fsync(fd);
  return static_cast<int>(syscall(SYS_fsync, fd));
}

namespace lacuna::test {
namespace {

using detail::AtomicFile;
using detail::read_file;
using detail::write_file;

struct Saves {
  std::ptrdiff_t entries() const { return std::distance(std::filesystem::directory_iterator(folder.path()), {}); }

  ScratchFolder folder;
  std::filesystem::path path = folder / "file";
};

TEST_CASE_FIXTURE(Saves, "a save syncs its data before the rename, and its folder after") {
  write_file(path, "old");
  std::vector<std::string> syncs;
  before_fsync = [&](int fd) {
    const bool is_folder = std::filesystem::equivalent("/proc/self/fd/" + std::to_string(fd), folder.path());
    syncs.push_back((is_folder ? "folder, " : "draft, ") + read_file(path));
  };
  write_file(path, "new");
  before_fsync = nullptr;
  CHECK(syncs == std::vector<std::string>{"draft, old", "folder, new"});
}

TEST_CASE_FIXTURE(Saves, "a save keeps the owner and the group" * doctest::skip(geteuid() != 0)) {
  write_file(path, "old");
  REQUIRE(chown(path.c_str(), 12, 34) == 0);
  write_file(path, "new");
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  CHECK(status.st_uid == 12);
  CHECK(status.st_gid == 34);
}

TEST_CASE_FIXTURE(Saves, "a save writes through links to a file that does not exist yet") {
  std::filesystem::create_directory(folder / "runs");
  std::filesystem::create_symlink("runs/latest", path);
  std::filesystem::create_symlink("7", folder / "runs/latest");
  write_file(path, "new");
  CHECK(std::filesystem::is_symlink(path));
  CHECK(read_file(folder / "runs/7") == "new");
  std::filesystem::create_symlink("loop", folder / "loop");
  CHECK_FAILS("Too many levels of symbolic links", write_file(folder / "loop", ""));
}

TEST_CASE_FIXTURE(Saves, "a save clears the drafts of killed saves, and none that is being written") {
  std::list<AtomicFile> live;
  for (int save = 0; save < 3; ++save) live.emplace_back(path).write("slow");
  CHECK(in_child([&] {
          const AtomicFile first(path);
          const AtomicFile second(path);
          return std::raise(SIGKILL);
        }) == -SIGKILL);
  live.pop_front();
  live.pop_back();
  CHECK(entries() == 3);
  write_file(path, "quick");
  CHECK(entries() == 2);
  live.front().commit();
  CHECK(read_file(path) == "slow");
  CHECK(entries() == 1);
}

TEST_CASE_FIXTURE(Saves, "a save whose draft was removed does not put another's in place") {
  AtomicFile robbed(path);
  std::filesystem::remove(*std::filesystem::directory_iterator(folder.path()));
  const AtomicFile unfinished(path);
  CHECK_FAILS("its draft was removed", robbed.commit());
  CHECK(!std::filesystem::exists(path));
}

TEST_CASE_FIXTURE(Saves, "threads that save one file at once all succeed") {
  const auto save_often = [&](char letter) {
    for (int save = 0; save < 20; ++save) write_file(path, std::string(1000, letter));
  };
  std::vector<std::future<void>> savers;
  for (const char letter : {'a', 'b', 'c'}) savers.push_back(std::async(std::launch::async, save_often, letter));
  for (auto& saver : savers) CHECK_NOTHROW(saver.get());
  CHECK(read_file(path) == std::string(1000, read_file(path).front()));
  CHECK(entries() == 1);
}

TEST_CASE_FIXTURE(Saves, "a child that flushes its streams adds nothing to its parent's save") {
  AtomicFile file(path);
  file.write("once");
  const pid_t child = fork();
  if (child == 0) _exit(std::fflush(nullptr));
  REQUIRE(waitpid(child, nullptr, 0) == child);
  file.commit();
  CHECK(read_file(path) == "once");
}

}  // namespace
}  // namespace lacuna::test
