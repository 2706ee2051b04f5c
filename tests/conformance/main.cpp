// Runs the conformance cases in the given files. README.md describes them.

#include <fmt/core.h>

#include <fstream>

#include "tests/conformance/case.hpp"

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print(stderr, "usage: lacuna_conformance FILE...\n");
    return 2;
  }
  int passed = 0;
  int failed = 0;
  for (int argument = 1; argument < argc; ++argument) {
    std::ifstream file(argv[argument]);
    int number = 0;
    for (std::string line; std::getline(file, line);) {
      ++number;
      const std::string failure = lacuna::conformance::failure_of(line);
      if (!failure.empty()) fmt::print("{}:{}: {}\n", argv[argument], number, failure);
      ++(failure.empty() ? passed : failed);
    }
    if (number == 0 || !file.eof()) {
      fmt::print("{}: cannot be read, or holds no case\n", argv[argument]);
      ++failed;
    }
  }
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0 ? 0 : 1;
}
