#pragma once

#include <doctest/doctest.h>

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {

using Values = std::vector<double>;

inline Values values_of(const Var& x) { return x.value().to_vector<double>(); }
inline Tensor list(const Values& values) { return tensor_of(values, {values.size()}); }
inline Tensor scalar(double value) { return Tensor::full({}, value); }

}  // namespace lacuna::test
