#pragma once

#include "autodiff/src/ir/attributes.hpp"

namespace lacuna::detail {

/// The attributes of normal.
struct NormalDraw {
  Integers shape;
  DType dtype = DType::f32;
  Fields fields() { return {{"shape", &shape}, {"dtype", &dtype}}; }
};

}  // namespace lacuna::detail
