#include "core/src/files.hpp"
#include "tests/fuzz/parsers.hpp"
#include "tests/support/errors.hpp"

namespace lacuna::test {

// They all start the fuzzer off. The refused ones are the smallest that it found for each of several errors.
TEST_CASE("each parser reads its kept inputs that are named valid, and refuses the others") {
  for (const auto& [name, parser] : parsers()) {
    int valid_count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/inputs/" + name)) {
      const std::filesystem::path& path = entry.path();
      INFO(path.string());
      const std::string bytes = detail::read_file(path);
      const Parser& parse = parser;
      if (path.filename().string().starts_with("valid")) {
        CHECK_NOTHROW(parse(bytes));
        ++valid_count;
      } else {
        CHECK_THROWS_AS(parse(bytes), Error);
      }
    }
    CHECK(valid_count > 0);
  }
}

}  // namespace lacuna::test
