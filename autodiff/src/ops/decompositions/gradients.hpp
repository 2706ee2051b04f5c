#pragma once

#include "autodiff/src/engine/rule.hpp"

// The gradient rules of the orthogonal decompositions.
namespace lacuna::detail {

/// For the results (values, vectors).
void eigh_gradient(Backward& rule);

/// For (u, s, v, lost).
void svd_gradient(Backward& rule);

/// For (q, r, lost).
void qr_gradient(Backward& rule);

}  // namespace lacuna::detail
