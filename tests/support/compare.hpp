#pragma once

#include <cmath>

#include "lacuna/autodiff/var.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {

/// Whether the shapes agree, NaNs are in the same places, and the rest differ by at most `tolerance * (1 + |wanted|)`.
inline bool is_close(const Tensor& found, const Tensor& wanted, double tolerance) {
  return found.shape() == wanted.shape() &&
         std::ranges::equal(found.to_vector<double>(), wanted.to_vector<double>(), [&](double a, double b) {
           return std::isnan(b) ? std::isnan(a) : std::abs(a - b) <= tolerance * (1 + std::abs(b));
         });
}

inline void check_close(const Var& found, const Var& wanted, double tolerance = 1e-12) {
  CHECK_MESSAGE(is_close(found.value(), wanted.value(), tolerance), fmt::format("{}\nis not\n{}", found, wanted));
}

/// For a result of any shape, in f32.
inline void check_values(const Var& found, const std::vector<double>& wanted) {
  check_close(found, Tensor::from(wanted, found.shape()), 1e-6);
}

}  // namespace lacuna::test
