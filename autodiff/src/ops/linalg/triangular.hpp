#pragma once

#include "autodiff/src/ir/attributes.hpp"

namespace lacuna::detail {

/// The attributes of solve_triangular.
struct TriangularSystem {
  bool upper = false;
  bool unit_diagonal = false;
  Fields fields() { return {{"upper", &upper}, {"unit_diagonal", &unit_diagonal}}; }
};

}  // namespace lacuna::detail
