// Reductions and products.
#include "autodiff/src/ops/cumulating.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "interop/src/onnx_export/converter.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;

auto reduction(const char* type) {
  return [type](S s) {
    const auto& [axes, keep_dims] = s.attributes.as<detail::Reduction>();
    // ONNX would take no axes to mean all.
    if (axes.size() == 0) return s[0];
    // Counted from the front, since onnxruntime skips a negative axis of an empty input.
    return s.wide_node(type, {wide(s[0]), mod(to_var(axes), s[0].rank())}, {{"keepdims", keep_dims ? 1 : 0}});
  };
}

// With no terms an extreme is the limit of its wide type, which has to be brought into the narrow one.
auto extreme(const char* type) {
  return [type](S s) {
    const Var result = reduction(type)(s);
    return result.dtype() == s[0].dtype() ? result : clip(result, 0, 255);
  };
}

auto position_of(const char* type, Var (*reduce)(const Var&, const Axes&, ReduceOptions)) {
  return [type, reduce](S s) {
    const auto& [axis, keep_dims] = s.attributes.as<detail::ArgReduction>();
    if (const std::int64_t fixed = detail::one_number_in(axis); fixed != any_size) {
      return s.node(type, {wide(s[0])}, {{"axis", s.axis(fixed)}, {"keepdims", keep_dims ? 1 : 0}});
    }
    // ONNX takes the axis as an attribute, so this counts the entries before the first extreme one.
    const Var is_extreme = equal(s[0], reduce(s[0], axis, {.keep_dims = true}));
    const Var comes_before = equal(cumsum(cast(is_extreme, DType::i64), axis), 0);
    return sum(cast(comes_before, DType::i64), axis, {.keep_dims = keep_dims});
  };
}

Var summed_to_shape(S step) {
  const Integers& sizes = step.attributes.as<detail::ResultShape>().shape;
  const Dims& shape = numbers_in(sizes);
  Var x = sum(step[0], detail::axis_range(step[0].rank() - shape.size()));
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) x = sum(x, axis, {.keep_dims = true});
    if (shape[axis] != any_size) continue;
    // A free extent was broadcast if it turns out to be 1. If not, a spare axis is summed in its place.
    const Var chosen = where(equal(entry_of(sizes, axis), 1), axis + 1, 0);
    x = squeeze(sum(unsqueeze(x, 0), chosen, {.keep_dims = true}), 0);
  }
  return x;
}

Var valid_count(S step) {
  const auto& count = step.attributes.as<detail::ValidCount>();
  return sum(broadcast_to(cast(step[0], DType::i64), count.shape), count.axes, {.keep_dims = count.keep_dims});
}

Var affine(S step) {
  if (step[0].rank() == 2) return step.node("Gemm", step.inputs, {{"transB", 1}});
  return step.op.composed(step.inputs, step.attributes)[0];
}

}  // namespace

Converters reduction_converters() {
  return {
      {"sum", reduction("ReduceSum")},
      {"mean", reduction("ReduceMean")},
      {"prod", reduction("ReduceProd")},
      {"max", extreme("ReduceMax")},
      {"min", extreme("ReduceMin")},
      {"argmax", position_of("ArgMax", max)},
      {"argmin", position_of("ArgMin", min)},
      {"sum_to", summed_to_shape},
      {"count_valid", valid_count},
      {"cumsum",
       [](S s) {
         const auto& [axis, reverse] = s.attributes.as<detail::Cumulation>();
         return s.wide_node("CumSum", {wide(s[0]), entry_of(axis, 0)}, {{"reverse", reverse ? 1 : 0}});
       }},
      {"matmul", [](S s) { return s.node("MatMul", s.inputs); }},
      {"linear", affine},
  };
}

}  // namespace lacuna::interop::onnx_export
