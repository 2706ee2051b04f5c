#pragma once

#include "autodiff/src/engine/errors.hpp"

namespace lacuna::detail {

/// Runs the ops that make up the public function `name`, and puts that name in front of any Error, which keeps its
/// kind.
template <class Body> auto composite(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    rethrow_about(std::string(name));
  }
}

}  // namespace lacuna::detail
