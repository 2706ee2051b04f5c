#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "interop/src/import/message.hpp"

namespace lacuna::interop {

/// How ONNX stores a dtype.
struct OnnxType {
  DType dtype;
  onnx::TensorProto::DataType code;
  /// The field that lists a tensor's elements, if they are not given as bytes.
  TensorView (*listed)(const onnx::TensorProto&);
};

inline constexpr auto onnx_types = [] {
  using importing::view_of;
  using Proto = onnx::TensorProto;
  return std::to_array<OnnxType>({
      {DType::f32, Proto::FLOAT, [](const Proto& proto) { return view_of(proto.float_data()); }},
      {DType::f64, Proto::DOUBLE, [](const Proto& proto) { return view_of(proto.double_data()); }},
      {DType::i32, Proto::INT32, [](const Proto& proto) { return view_of(proto.int32_data()); }},
      {DType::i64, Proto::INT64, [](const Proto& proto) { return view_of(proto.int64_data()); }},
      {DType::u8, Proto::UINT8, [](const Proto& proto) { return view_of(proto.int32_data()); }},
      {DType::boolean, Proto::BOOL, [](const Proto& proto) { return view_of(proto.int32_data()); }},
  });
}();
static_assert(detail::has_every_dtype(onnx_types));

inline const OnnxType& onnx_type_of(DType dtype) { return *std::ranges::find(onnx_types, dtype, &OnnxType::dtype); }

}  // namespace lacuna::interop
