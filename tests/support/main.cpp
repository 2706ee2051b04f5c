#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("LACUNA_PASSES", "verify", 0);
  return doctest::Context(argc, argv).run();
}
