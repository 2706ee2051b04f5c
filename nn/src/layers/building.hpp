#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/src/fail.hpp"
#include "lacuna/nn/store.hpp"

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

/// A layer's setting, once it is seen to be 1 or more.
inline std::int64_t positive(const nn::Scope& scope, std::string_view setting, std::int64_t value) {
  if (value < 1) fail("layer {:?}: {} is {}, but must be at least 1", scope.name(), setting, value);
  return value;
}

/// A layer's setting, once it is seen to be 0 or more.
inline double not_negative(const nn::Scope& scope, std::string_view setting, double value) {
  if (!(value >= 0)) fail("layer {:?}: {} is {}, but may not be negative", scope.name(), setting, value);
  return value;
}

/// A layer's setting, once it is seen to be from 0 to 1.
inline double fraction(const nn::Scope& scope, std::string_view setting, double value) {
  if (!(value >= 0 && value <= 1)) fail("layer {:?}: {} is {}, but must be from 0 to 1", scope.name(), setting, value);
  return value;
}

}  // namespace lacuna::detail
