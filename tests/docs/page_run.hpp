#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

// A page's includes come inside its test, where they must have nothing left to declare.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <lacuna/lacuna.hpp>
#include <thread>

#include "core/src/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {

/// While one is alive, the working folder is a scratch one. Until `finish`, it keeps the standard output too.
class PageRun {
 public:
  /// `page` is a path within docs/.
  explicit PageRun(const std::string& page)
      : text_(detail::read_file(std::filesystem::path(LACUNA_DOCS_FOLDER) / page)) {
    std::filesystem::current_path(scratch_.path());
    std::fflush(stdout);
    std::FILE* file = std::fopen("stdout.txt", "w");
    dup2(fileno(file), STDOUT_FILENO);
    std::fclose(file);
  }
  PageRun(const PageRun&) = delete;
  PageRun& operator=(const PageRun&) = delete;
  ~PageRun() {
    restore_output();
    close(original_output_);
    std::error_code ignored;
    std::filesystem::current_path(original_folder_, ignored);
  }

  /// Checks that each `text` block of the page was printed, and gives all that was.
  std::string finish() const {
    restore_output();
    std::string printed = detail::read_file(scratch_ / "stdout.txt");
    constexpr std::string_view fence = "```text\n";
    for (std::size_t at = text_.find(fence); at != std::string::npos; at = text_.find(fence, at)) {
      at += fence.size();
      const std::string shown = text_.substr(at, text_.find("```", at) - at);
      CHECK_MESSAGE(printed.find(shown) != std::string::npos, "the page shows\n", shown, "but it prints\n", printed);
    }
    return printed;
  }

 private:
  void restore_output() const {
    std::fflush(stdout);
    dup2(original_output_, STDOUT_FILENO);
  }

  std::string text_;
  ScratchFolder scratch_;
  std::filesystem::path original_folder_ = std::filesystem::current_path();
  int original_output_ = dup(STDOUT_FILENO);
};

}  // namespace lacuna::test
