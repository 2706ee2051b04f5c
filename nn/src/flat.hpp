#pragma once

#include <vector>

#include "lacuna/autodiff/var.hpp"

namespace lacuna::detail {

/// The elements of all the parts as one list of `dtype`.
Var join_flat(const std::vector<Var>& parts, DType dtype);

/// The inverse: such a list cut into parts with the dtypes and shapes of `models`.
std::vector<Var> split_flat(const Var& list, const std::vector<Var>& models);

}  // namespace lacuna::detail
