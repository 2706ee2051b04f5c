#pragma once

#include <optional>
#include <string>

#include "graph_def.pb.h"
#include "interop/src/import/message.hpp"

// TensorFlow's types, shapes and tensors, as a GraphDef stores them.
namespace lacuna::interop::importing {

/// Absent for a type that Lacuna lacks.
std::optional<DType> dtype_of_type(int number);
/// Such as "the type int16".
std::string describe_type(int number);

Dims extents_of(const graph_def::Shape& shape);
Tensor read_tensor(const graph_def::Tensor& proto, DType dtype, Budget& budget);

}  // namespace lacuna::interop::importing
