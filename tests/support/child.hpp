#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace lacuna::test {

/// What `job` returns in a forked child, or minus the signal that ends it. One that hangs gets SIGALRM. TSan cannot
/// follow such a child's threads, so keep that word, by which scripts/sanitize picks tests, out of the test's name.
inline int in_child(const std::function<int()>& job) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit([&]() noexcept { return job(); }());
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return 127;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace lacuna::test
