#pragma once

#include <functional>

#include "lacuna/autodiff/random.hpp"

namespace lacuna::nn {

/// Gives a parameter's first value, of this shape and dtype. The Rng is seeded by the store's seed and the parameter's
/// name, so adding a layer changes no other layer's weights.
using Initializer = std::function<Var(Rng& rng, const Shape& shape, DType dtype)>;

/// @file
/// A weight is [out, in, window...]. Its fan-in is in * window and its fan-out is out * window.
namespace init {

/// `value` everywhere.
Initializer constant(double value);
/// Uniform between `low` and `high`.
Initializer uniform(double low, double high);
/// Normal around zero.
Initializer normal(double stddev);

/// Variance gain² * 2 / (fan-in + fan-out), which suits tanh and sigmoid.
Initializer glorot_uniform(double gain = 1);
/// The same variance, from a normal distribution.
Initializer glorot_normal(double gain = 1);

/// Variance 2 / ((1 + slope²) * fan-in), which suits a ReLU with that slope below zero.
Initializer he_uniform(double slope = 0);
/// The same variance, from a normal distribution.
Initializer he_normal(double slope = 0);

/// As a matrix [out, fan-in], `gain` times orthonormal rows, or columns if those are fewer.
Initializer orthogonal(double gain = 1);

}  // namespace init
}  // namespace lacuna::nn
