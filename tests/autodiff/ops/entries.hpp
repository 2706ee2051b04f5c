#pragma once

#include <cmath>
#include <optional>

#include "tests/autodiff/ops/literals.hpp"

// Small values spelled out: `CHECK(entries(exp(gappy({0, hidden}))) == Entries{1, hidden})`.
namespace lacuna::test {

inline constexpr std::nullopt_t hidden = std::nullopt;

using Entry = std::optional<double>;

/// Row-major entries. They compare equal within a few roundings of f32, but zeros, infinities and NaNs exactly.
struct Entries {
  Entries(std::initializer_list<Entry> entries) : values(entries) {}
  friend bool operator==(const Entries& actual, const Entries& expected);

  std::vector<Entry> values;
};

doctest::String toString(const Entries& entries);  // NOLINT(readability-identifier-naming): doctest looks for it.

Entries entries(const Masked& x);
Entries entries(const Var& x);

Var list(const std::vector<double>& values, DType dtype = DType::f32);
Var grid(const std::vector<double>& values, const Shape& shape, DType dtype = DType::f32);

/// An f32 Masked with NaN under its mask.
Masked gappy(const Entries& entries);
Masked gappy(const Entries& entries, const Shape& shape);

/// The gradient of the sum of the valid entries of `function(x)`, or of that gradient's sum if `order` is 2.
template <class Function> Entries slopes(const Function& function, const Var& x, int order = 1) {
  const Var leaf = track(x);
  Var result = Masked(function(leaf)).zero_filled();
  for (; order > 0; --order) {
    result = result.is_tracked() ? grad(sum(result), leaf, {.differentiable = true}) : chain(0, x);
  }
  return entries(result);
}

}  // namespace lacuna::test
