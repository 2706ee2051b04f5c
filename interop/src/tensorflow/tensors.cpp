#include "interop/src/tensorflow/tensors.hpp"

#include <algorithm>

namespace lacuna::interop::importing {
namespace {

struct Type {
  int number;
  std::string_view name;
  std::optional<DType> dtype = std::nullopt;
  // The field that lists a tensor's elements, if they are not given as bytes.
  TensorView (*listed)(const graph_def::Tensor&) = nullptr;
};

constexpr Type types[] = {
    {1, "float32", DType::f32, [](const graph_def::Tensor& proto) { return view_of(proto.floats()); }},
    {2, "float64", DType::f64, [](const graph_def::Tensor& proto) { return view_of(proto.doubles()); }},
    {3, "int32", DType::i32, [](const graph_def::Tensor& proto) { return view_of(proto.int32s()); }},
    {4, "uint8", DType::u8, [](const graph_def::Tensor& proto) { return view_of(proto.int32s()); }},
    {5, "int16"},
    {6, "int8"},
    {7, "string"},
    {8, "complex64"},
    {9, "int64", DType::i64, [](const graph_def::Tensor& proto) { return view_of(proto.int64s()); }},
    {10, "bool", DType::boolean, [](const graph_def::Tensor& proto) { return view_of(proto.flags()); }},
    {14, "bfloat16"},
    {17, "uint16"},
    {18, "complex128"},
    {19, "float16"},
    {20, "resource"},
    {21, "variant"},
    {22, "uint32"},
    {23, "uint64"},
};

}  // namespace

std::optional<DType> dtype_of_type(int number) {
  const Type* type = std::ranges::find(types, number, &Type::number);
  return type != std::end(types) ? type->dtype : std::nullopt;
}

std::string describe_type(int number) {
  const Type* type = std::ranges::find(types, number, &Type::number);
  return type != std::end(types) ? fmt::format("the type {}", type->name) : fmt::format("the type number {}", number);
}

Dims extents_of(const graph_def::Shape& shape) {
  Dims extents;
  for (const auto& axis : shape.axes()) extents.push_back(axis.extent());
  return extents;
}

Tensor read_tensor(const graph_def::Tensor& proto, DType dtype, Budget& budget) {
  const Shape shape = stored_shape(extents_of(proto.shape()));
  if (!proto.content().empty()) return tensor_from_bytes(proto.content(), shape, dtype, budget);
  const TensorView listed = std::ranges::find(types, dtype, &Type::dtype)->listed(proto);
  if (listed.size() < shape.size()) {
    budget.charge_implied(shape, dtype);
  } else {
    budget.charge(shape, dtype);
  }
  return tensor_from_list(listed, shape, dtype);
}

}  // namespace lacuna::interop::importing
