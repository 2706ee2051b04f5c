#pragma once

#include <stdexcept>

namespace lacuna {

/// The base of everything that Lacuna throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lacuna
