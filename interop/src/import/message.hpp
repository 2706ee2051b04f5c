#pragma once

#include <google/protobuf/message_lite.h>

#include <span>

#include "interop/src/stored.hpp"
#include "lacuna/core/tensor.hpp"

// What the readers of protobuf files share.
namespace lacuna::interop::importing {

/// Parses a file into a message that lies in an arena, by which its memory is measured. `kind` is such as "an ONNX
/// model".
void read_message(const std::filesystem::path& path, const Limits& limits, std::string_view kind,
                  google::protobuf::MessageLite& message);

/// The two halves of `read_message`, for a reader that changes the bytes in between.
void require_message_size(const std::filesystem::path& path, const Limits& limits, std::string_view kind);
void parse_message(std::string_view bytes, const Limits& limits, std::string_view kind,
                   google::protobuf::MessageLite& message);

/// The shape of a tensor whose elements the file gives.
Shape stored_shape(std::span<const std::int64_t> extents);

/// Throws unless `count` bytes are exactly those of the shape.
void require_bytes(std::uint64_t count, const Shape& shape, DType dtype);

/// Little-endian elements.
Tensor tensor_from_bytes(std::string_view bytes, const Shape& shape, DType dtype, Budget& budget);
Tensor tensor_from_bytes(std::string_view bytes, const Shape& shape, const StoredType& type, Budget& budget);

/// Elements that are listed in a repeated field, as a `dtype`. If there are too few, the last one repeats, and none
/// means zeros. The caller has charged the budget.
Tensor tensor_from_list(const TensorView& listed, const Shape& shape, DType dtype);

/// A repeated field as a list.
template <class Field> TensorView view_of(const Field& field) { return TensorView(field.data(), {field.size()}); }

}  // namespace lacuna::interop::importing
