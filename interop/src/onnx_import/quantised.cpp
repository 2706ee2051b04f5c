// Quantised ops. Their products are computed in f32, which is exact while the sums stay under 2^24.
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// A scale or a zero point, as it broadcasts to x: one for all, one for each slice of `axis`, or one for each block.
Var spread_over(const Node& node, const Var& x, const Var& given, int axis) {
  const std::int64_t block = node.integer("block_size", 0);
  if (block < 0) fail("block_size cannot be {}", block);
  if (given.shape().is_fixed() && given.size() == 1) return cast(as_scalar(given), DType::f32);
  if (block == 0) return along(cast(given, DType::f32), axis, x.rank());
  return take(cast(given, DType::f32), positions(node, extent(x, axis)) / block, axis);
}

Var less_zero_point(const Node& node, int input, int zero_point, int axis) {
  const Var x = cast(node[input], DType::f32);
  return node.has_input(zero_point) ? x - spread_over(node, x, node[zero_point], axis) : x;
}

// `steps` is a number of quantisation steps from zero. The result has the type of `like`.
Value stored_like(const Var& steps, const Var& zero_point, const Value& like, bool saturates = true) {
  const auto shifted = [&](const Var& x) { return zero_point.has_value() ? x + zero_point : x; };
  const NarrowType* type = like.narrow;
  if (type == nullptr) {
    if (is_floating(like.var.dtype())) fail("cannot quantise to {}", like.var.dtype());
    return {cast(shifted(round(steps)), like.var.dtype())};
  }
  if (is_floating(type->dtype)) return {.var = narrowed(shifted(steps), *type, saturates), .narrow = type};
  return {.var = cast(clip(shifted(round(steps)), type->lowest(), type->highest()), type->dtype), .narrow = type};
}

Value quantised(const Node& node) {
  const Var x = cast(node[0], DType::f32);
  const int axis = node.axis("axis", 1);
  const Var steps = x / spread_over(node, x, node[1], axis);
  const bool saturates = node.flag("saturate", true);
  if (node.has_input(2)) return stored_like(steps, spread_over(node, x, node[2], axis), node.value(2), saturates);
  if (node.integer("output_dtype", 0) == 0) return stored_like(steps, {}, {zeros({}, DType::u8)});
  return stored_like(steps, {},
                     {.var = zeros({}, node.dtype("output_dtype")), .narrow = node.attribute("output_dtype").narrow},
                     saturates);
}

Value dequantised(const Node& node) {
  const int axis = node.axis("axis", 1);
  const bool has_type = node.integer("output_dtype", 0) != 0;
  return {.var = less_zero_point(node, 0, 2, axis) * spread_over(node, node[0], node[1], axis),
          .narrow = has_type ? node.attribute("output_dtype").narrow : node.value(1).narrow};
}

std::vector<Value> dynamically_quantised(const Node& node) {
  // Rounding has no gradient, and the part that would pass through the scale alone is not that of anything.
  const Var x = detach(cast(node.floating(0), DType::f32));
  const Var low = minimum(min(x), 0);
  const Var span = maximum(max(x), 0) - low;
  const Var scale = where(equal(span, 0), 1, span / 255);
  const Var zero_point = round(clip(-low / scale, 0, 255));
  return {stored_like(x / scale, zero_point, {zeros({}, DType::u8)}), {scale}, {cast(zero_point, DType::u8)}};
}

// A list is for the rows of the left factor and for the columns of the right. Others broadcast as they are.
Var for_factor(const Node& node, int input, bool is_left) {
  if (!node.has_input(input)) return zeros({});
  const Var given = cast(node[input], DType::f32);
  if (given.shape().is_fixed() && given.size() == 1) return as_scalar(given);
  return is_left && given.rank() == 1 ? unsqueeze(given, 1) : given;
}

Var integer_product(const Node& node, int a, int a_zero, int b, int b_zero) {
  return matmul(cast(node[a], DType::f32) - for_factor(node, a_zero, true),
                cast(node[b], DType::f32) - for_factor(node, b_zero, false));
}

Var integer_convolution(const Node& node, int x, int x_zero, int w, int w_zero, const Var& bias = {}) {
  const Converter& conv = *std::ranges::find(onnx_spatial(), "Conv", &Converter::op);
  return conv
      .convert(node.with_inputs({less_zero_point(node, x, x_zero, 1), less_zero_point(node, w, w_zero, 0), bias}))[0]
      .var;
}

// These two take (a, its scale, its zero point, b, its scale, its zero point, the result's scale, its zero point).
Value requantised(const Node& node, const Var& sums, const Var& scale) {
  return stored_like(sums * (scale / node.scalar(6)), cast(node.scalar(7), DType::f32), node.value(7));
}

Value quantised_product(const Node& node) {
  return requantised(node, integer_product(node, 0, 2, 3, 5), for_factor(node, 1, true) * for_factor(node, 4, false));
}

Value quantised_convolution(const Node& node) {
  const Var sums = integer_convolution(node, 0, 2, 3, 5, node.has_input(8) ? cast(node[8], DType::f32) : Var());
  return requantised(node, sums, node.scalar(1) * spread_over(node, sums, node[4], 1));
}

constexpr std::string_view quantised_window =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";

constexpr Converter quantised_converters[] = {
    {"ConvInteger",
     [](const Node& node) { return Value{cast(round(integer_convolution(node, 0, 2, 1, 3)), DType::i32)}; },
     {term, weight, setting, setting},
     quantised_window},
    {"DequantizeLinear", dequantised, {term, setting, setting}, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamically_quantised, {setting}},
    {"MatMulInteger",
     [](const Node& node) { return Value{cast(integer_product(node, 0, 2, 1, 3), DType::i32)}; },
     {weight, weight, setting, setting}},
    {"QLinearConv", quantised_convolution, {setting, more}, quantised_window},
    {"QLinearMatMul", quantised_product, {setting, more}},
    {"QuantizeLinear", quantised, {setting, setting, setting}, "axis block_size output_dtype precision=0|1 saturate"},
};

}  // namespace

Family onnx_quantised() { return quantised_converters; }

}  // namespace lacuna::interop::importing
