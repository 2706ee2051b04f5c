#pragma once

#include "lacuna/core/threads.hpp"

namespace lacuna::test {

/// The result of `body` with large ops on `count` threads. The earlier count is then restored.
template <class Body> decltype(auto) with_threads(int count, const Body& body) {
  struct Restore {
    int count = num_threads();
    ~Restore() { set_num_threads(count); }
  } const restore;
  set_num_threads(count);
  return body();
}

}  // namespace lacuna::test
