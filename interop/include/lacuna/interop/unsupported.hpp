#pragma once

#include "lacuna/core/error.hpp"

namespace lacuna::interop {

/// A model uses ops, types or attributes that have no counterpart on the other side. The message lists all of them.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

}  // namespace lacuna::interop
