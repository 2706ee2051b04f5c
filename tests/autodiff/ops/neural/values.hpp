#pragma once

#include <cmath>

#include "lacuna/autodiff/masked.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinite = std::numeric_limits<double>::infinity();

inline Var flags(const std::vector<double>& values, const Shape& shape) {
  return tensor_of(values, shape, DType::boolean);
}

/// sin(rate), sin(2 * rate), ...: inputs that are easy to give to another framework too.
inline Var wave(const Shape& shape, double rate) {
  std::vector<double> values(shape.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(rate * static_cast<double>(i + 1));
  return reals(values, shape);
}

inline std::vector<double> elements(const Var& x) { return x.value().to_vector<double>(); }

/// The largest difference, as a share of the largest expected magnitude if that is above 1. It is infinite if the sizes
/// differ or an element is NaN.
inline double error_of(const Var& actual, const std::vector<double>& expected) {
  const std::vector<double> values = elements(actual);
  if (values.size() != expected.size()) return infinite;
  double error = 0;
  double magnitude = 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i]) continue;
    if (!std::isfinite(values[i] - expected[i])) return infinite;
    error = std::max(error, std::abs(values[i] - expected[i]));
    magnitude = std::max(magnitude, std::abs(expected[i]));
  }
  return error / magnitude;
}

inline double difference(const Var& actual, const Var& expected) {
  return actual.shape() == expected.shape() ? error_of(actual, elements(expected)) : infinite;
}

}  // namespace lacuna::test
