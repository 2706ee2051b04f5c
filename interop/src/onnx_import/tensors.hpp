#pragma once

#include <onnx/onnx_pb.h>

#include <optional>

#include "interop/src/import/narrow.hpp"
#include "interop/src/reading.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna::interop::importing {

/// The dtype that holds one of ONNX's element types, if one does.
std::optional<DType> dtype_of_onnx(std::int64_t type);
/// Null unless it is a type that a dtype only stands in for.
const NarrowType* narrow_type_of_onnx(std::int64_t type);
/// Such as "the type STRING".
std::string describe_onnx_type(std::int64_t type);

/// A tensor whose type has a dtype, or the u8 codes of one whose narrow type has at most 8 bits. Its external data, if
/// it has any, must lie inside the folder of the file `model`.
Tensor read_onnx_tensor(const onnx::TensorProto& proto, const std::filesystem::path& model, Budget& budget);

}  // namespace lacuna::interop::importing
