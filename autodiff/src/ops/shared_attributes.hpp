#pragma once

#include "autodiff/src/ir/attributes.hpp"

// The attributes that ops of several families have.
namespace lacuna::detail {

struct ResultShape {
  Integers shape;
  Fields fields() { return {{"shape", &shape}}; }
};

struct OneAxis {
  std::int64_t axis = 0;
  Fields fields() { return {{"axis", &axis}}; }
};

}  // namespace lacuna::detail
