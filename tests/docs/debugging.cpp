#include <doctest/doctest.h>

#include <lacuna/lacuna.hpp>

// tests/gdb replays the page's session in gdb.
TEST_CASE("the code of docs/how-to/debugging.md prints a gap and finds the op that made a NaN") {
#include "debugging.body.inc"

  CHECK(fmt::format("{}", x) == "[[1. 2.]\n [-- 4.]]");
  CHECK(fault.find("sqrt") != std::string::npos);
}
