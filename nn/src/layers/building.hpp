#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/store.hpp"
#include "nn/src/option_ranges.hpp"

// What the constructors of layers share.
namespace lacuna::detail {

/// PyTorch's usual first values: uniform within ±1 / sqrt(count).
inline nn::Initializer uniform_for(std::int64_t count) {
  const double bound = 1 / std::sqrt(std::max<std::int64_t>(count, 1));
  return nn::init::uniform(-bound, bound);
}

inline std::optional<Parameter> parameter_if(bool wanted, const nn::Scope& scope, std::string_view name,
                                             const Shape& shape, const nn::Initializer& initializer) {
  return wanted ? std::optional(scope.parameter(name, shape, initializer)) : std::nullopt;
}

/// A layer's setting, once it has passed one of the checks of option_ranges.hpp.
template <class Number>
Number checked(void (*require)(std::string_view, double), const nn::Scope& scope, std::string_view setting,
               Number value) {
  require(fmt::format("layer {:?}: {}", scope.name(), setting), static_cast<double>(value));
  return value;
}

inline std::int64_t positive(const nn::Scope& scope, std::string_view setting, std::int64_t value) {
  return checked(require_positive, scope, setting, value);
}

inline double checked_epsilon(const nn::Scope& scope, double epsilon) {
  return checked(require_not_negative, scope, "epsilon", epsilon);
}

/// A first state [batch, width].
inline Var zero_rows(const Integers& batch, std::int64_t width, DType dtype) {
  if (batch.size() != 1) fail("the size of a batch is one number, not {}", batch.size());
  const Var column = unsqueeze(zeros(batch, dtype), 1);
  return broadcast_to(column, {extent(column, 0), width});
}

}  // namespace lacuna::detail
