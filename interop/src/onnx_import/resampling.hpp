#pragma once

#include "interop/src/import/node.hpp"

// The converters of the ops that read between cells.
namespace lacuna::interop::importing {

Var onnx_resize(const Node& node);
Var onnx_upsample(const Node& node);
Var onnx_grid_sample(const Node& node);
Var onnx_affine_grid(const Node& node);

}  // namespace lacuna::interop::importing
