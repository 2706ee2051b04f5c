#pragma once

#include <onnx/onnx_pb.h>

#include <optional>

#include "interop/src/reading.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna::interop::importing {

/// The dtype of one of ONNX's element types, if it has one.
std::optional<DType> dtype_of_onnx(std::int64_t type);
/// Such as "the type FLOAT16".
std::string describe_onnx_type(std::int64_t type);

/// A tensor whose type has a dtype. Its external data, if it has any, must lie inside `folder`.
Tensor read_onnx_tensor(const onnx::TensorProto& proto, const std::filesystem::path& folder, Budget& budget);

}  // namespace lacuna::interop::importing
