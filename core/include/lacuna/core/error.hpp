#pragma once

#include <stdexcept>

namespace lacuna {

/// The base of everything that Lacuna throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A model uses ops, types or attributes that this Lacuna, or the format that it is saved in, does not have.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

}  // namespace lacuna
