#pragma once

#include <string>
#include <vector>

#include "autodiff/src/engine/context.hpp"
#include "lacuna/autodiff/var.hpp"

namespace lacuna::detail {

/// While one is alive, the losses and layers that this thread calls leave in it what `fit` should tell its user.
class Findings {
 public:
  struct Unscored {
    Var count;
    Var valid_targets;
  };

  /// The innermost, or null. It is null within another recording too, whose values would mean nothing outside.
  static Findings* current() {
    return innermost != nullptr && innermost->recording_ == thread_context.recording ? innermost : nullptr;
  }

  std::vector<Unscored> unscored;
  /// The names of batch norms that are frozen and yet updated their statistics.
  std::vector<std::string> moving_statistics;

 private:
  static inline constinit thread_local Findings* innermost = nullptr;

  const Recording* recording_ = thread_context.recording;
  Override<Findings*> active_{innermost, this};
};

}  // namespace lacuna::detail
