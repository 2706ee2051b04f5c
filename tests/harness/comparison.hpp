#pragma once

#include "lacuna/core/named_tensors.hpp"

// Each of these throws an Error that names the first difference.
namespace lacuna::test {

/// Finite floating-point elements may differ by `tolerance` times the largest finite magnitude in `expected`, or times
/// 1 if that is larger. Dtypes, shapes and all other elements must be equal.
void require_close(const Tensor& actual, const Tensor& expected, double tolerance);

/// The same, for each tensor that `expected` names.
void require_close(const NamedTensors& actual, const NamedTensors& expected, double tolerance);

void require_same_bits(const NamedTensors& actual, const NamedTensors& expected);

/// `values` must be exactly zero wherever `valid`, which broadcasts to them, is false.
void require_zero_where_hidden(const Tensor& values, const Tensor& valid);

}  // namespace lacuna::test
