#include "tests/support/instruction_sets.hpp"

namespace lacuna {
namespace {

// Every 64-bit ARM processor has NEON, so plain C++ there would mean that the wrong targets were compiled.
TEST_CASE("the kernels use NEON on 64-bit ARM" * doctest::skip(!HWY_ARCH_ARM_A64)) {
  CHECK(std::string(hwy::TargetName(hwy::SupportedAndGeneratedTargets().front())) == hwy::TargetName(LACUNA_NEON));
}

}  // namespace
}  // namespace lacuna
