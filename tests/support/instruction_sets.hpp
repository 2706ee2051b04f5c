#pragma once

#include <doctest/doctest.h>

#include <string>

#include "ops/src/simd/targets.hpp"
// Only now that the targets are chosen.
#include <hwy/targets.h>

namespace lacuna::test {

/// Runs `body` once for each instruction set that is compiled in and that this processor has. Failures name it.
template <class Body> void on_each_instruction_set(const Body& body) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const std::string instruction_set = hwy::TargetName(target);
    CAPTURE(instruction_set);
    body();
  }
}

}  // namespace lacuna::test
