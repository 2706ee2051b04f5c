#pragma once

#include "autodiff/src/ir/op.hpp"
#include "lacuna/autodiff/detail/map.hpp"

namespace lacuna::detail {

/// The attributes of cast.
struct Cast {
  DType dtype = DType::f32;
  Fields fields() { return {{"dtype", &dtype}}; }
};

const Op& elementwise_op(Function function);

/// Applies a function to Vars and numbers, of which none is a Masked.
Var map_plain(Function function, std::span<const Argument> arguments);

}  // namespace lacuna::detail
