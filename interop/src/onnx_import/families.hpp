#pragma once

#include "interop/src/import/converter.hpp"

// Where a later opset turns an attribute into an input, a converter takes whichever the node has.
namespace lacuna::interop::importing {

Family onnx_arithmetic();
Family onnx_indexing();
Family onnx_neural();
Family onnx_recurrent();
Family onnx_reductions();
Family onnx_shapes();
Family onnx_spatial();

}  // namespace lacuna::interop::importing
