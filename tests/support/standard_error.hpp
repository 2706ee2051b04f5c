#pragma once

#include <unistd.h>

#include <cstdio>
#include <functional>

#include "core/src/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {

/// What `job` writes on the standard error.
inline std::string standard_error_of(const std::function<void()>& job) {
  struct Restore {
    int original = dup(STDERR_FILENO);
    ~Restore() {
      dup2(original, STDERR_FILENO);
      close(original);
    }
  } const restore;
  const ScratchFolder folder;
  std::FILE* file = std::fopen((folder / "text").c_str(), "w");
  dup2(fileno(file), STDERR_FILENO);
  std::fclose(file);
  job();
  return detail::read_file(folder / "text");
}

}  // namespace lacuna::test
