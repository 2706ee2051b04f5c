#pragma once

#include "core/src/shape_rules.hpp"
#include "lacuna/core/tensor_ref.hpp"

namespace lacuna::kernels {

/// The i64 number of true entries over `axes`. An axis along which `flags` is broadcast is read once, not repeatedly.
void count_true(const TensorView& flags, detail::AxisSet axes, const TensorRef& out);

}  // namespace lacuna::kernels
