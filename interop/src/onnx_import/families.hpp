#pragma once

#include "interop/src/import/converter.hpp"

// Where a later opset turns an attribute into an input, a converter takes whichever the node has.
//
// The ops that the standard defines as functions of others are composed here from Lacuna's ops. Their definitions are
// not data but C++ in the ONNX library, which writes a body for each node, and Debian 12's library ends at opset 17,
// before nearly all of them.
namespace lacuna::interop::importing {

Family onnx_arithmetic();
Family onnx_attention();
Family onnx_control();
Family onnx_indexing();
Family onnx_neural();
Family onnx_norms();
Family onnx_pipelines();
Family onnx_quantised();
Family onnx_random();
Family onnx_recurrent();
Family onnx_reductions();
Family onnx_sequences();
Family onnx_shapes();
Family onnx_signals();
Family onnx_spatial();

}  // namespace lacuna::interop::importing
