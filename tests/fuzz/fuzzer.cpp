// libFuzzer's entry point, for the parser that LACUNA_PARSER names. scripts/fuzz runs it.
#include <cstdint>
#include <cstdlib>

#include "lacuna/core/error.hpp"
#include "tests/fuzz/parsers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const char* const name = std::getenv("LACUNA_PARSER");
  static const lacuna::test::Parser& parser = lacuna::test::parsers().at(name != nullptr ? name : "");
  const std::string_view input(reinterpret_cast<const char*>(bytes), size);
  try {
    parser(input);
  } catch (const lacuna::Error& error) {
    // Messages quote the input, and the fuzzer learns these words too.
    if (lacuna::test::speaks_of_memory(error.what()) && !lacuna::test::speaks_of_memory(input)) throw;
  }
  return 0;
}
