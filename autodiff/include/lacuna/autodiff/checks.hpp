#pragma once

#include <memory>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/core/error.hpp"

namespace lacuna {

/// What `require_finite` and `DetectNonFinite` throw.
class NonFiniteError : public Error {
 public:
  using Error::Error;
};

/// Throws NonFiniteError if a valid entry is NaN or infinite. It can be recorded, so that a compiled step refuses its
/// own update.
void require_finite(const Var& x);
void require_finite(const Masked& x);

/// While one is alive, the first op of this thread to make a NaN or an infinity in a valid entry, forward or backward,
/// throws NonFiniteError with its name. It is slow, and compiled functions run eagerly inside it.
class DetectNonFinite {
 public:
  /// Starts checking this thread's ops.
  DetectNonFinite();
  ~DetectNonFinite();

 private:
  class Detector;
  std::unique_ptr<Detector> detector_;
};

}  // namespace lacuna
