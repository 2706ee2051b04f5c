#pragma once

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/autodiff/state.hpp"

namespace lacuna::detail {

/// The attributes of normal.
struct NormalDraw {
  Integers shape;
  DType dtype = DType::f32;
  Fields fields() { return {{"shape", &shape}, {"dtype", &dtype}}; }
};

/// From one draw of a generator's cell, the states [rows, 2] of that many independent ones.
Var split_generator(State generator, const Var& rows);

}  // namespace lacuna::detail
