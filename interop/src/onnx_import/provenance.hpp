#pragma once

#include <onnx/onnx_pb.h>

#include "interop/src/import/model.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::importing {

/// Sets the origins of the float constants in `model`, which was read from `proto`, by what its exporter noted. Tensors
/// that the exporter merged for being equal come apart again.
void trace_provenance(const onnx::ModelProto& proto, Model& model, Budget& budget);

}  // namespace lacuna::interop::importing
