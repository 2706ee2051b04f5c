#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;
using Reduction = Var (*)(const Var&, const Axes&, ReduceOptions);

// Over no axes, each entry is a reduction of one term, so an element-wise part such as a square still runs.
template <Reduction Reduce> Var reduced(const Node& node) {
  const Entries axes = node.entries(1, "axes");
  const bool is_all = axes.empty() && !node.flag("noop_with_empty_axes");
  return Reduce(node[0], is_all ? Axes(all_axes) : Axes(list_of(axes)), {.keep_dims = node.flag("keepdims", true)});
}

template <Reduction Reduce> Var in_floats(const Var& x, const Axes& axes, ReduceOptions options) {
  return cast(Reduce(is_floating(x.dtype()) ? x : cast(x, DType::f64), axes, options), x.dtype());
}

Var log_sum(const Var& x, const Axes& axes, ReduceOptions options) { return log(sum(x, axes, options)); }

template <Var (*Find)(const Var&, const Axes&, ArgOptions)> Var position(const Node& node) {
  const int axis = node.axis("axis", 0);
  const ArgOptions options{.keep_dims = node.flag("keepdims", true)};
  if (!node.flag("select_last_index")) return Find(node[0], axis, options);
  return extent(node[0], axis) - 1 - Find(flip(node[0], axis), axis, options);
}

Var running_product(const Node& node) {
  return cumprod(running_terms(node, 1), list_of(node.entries(1)), {.reverse = node.flag("reverse")});
}

template <Reduction Reduce> constexpr Converter reduction(std::string_view op) {
  return {op, reduced<Reduce>, {term, setting}, "axes keepdims noop_with_empty_axes"};
}

constexpr Converter reductions_converters[] = {
    {"ArgMax", position<argmax>, {setting}, "axis keepdims select_last_index"},
    {"ArgMin", position<argmin>, {setting}, "axis keepdims select_last_index"},
    {"CumProd", running_product, {term, setting}, "exclusive reverse"},
    {"CumSum", running_sum, {term, setting}, "exclusive reverse"},
    reduction<norm1<Var>>("ReduceL1"),
    reduction<in_floats<norm2>>("ReduceL2"),
    reduction<in_floats<log_sum>>("ReduceLogSum"),
    reduction<in_floats<logsumexp>>("ReduceLogSumExp"),
    reduction<max>("ReduceMax"),
    reduction<mean_of_any_dtype>("ReduceMean"),
    reduction<min>("ReduceMin"),
    reduction<prod>("ReduceProd"),
    reduction<sum>("ReduceSum"),
    reduction<squared_norm<Var>>("ReduceSumSquare"),
};

}  // namespace

Family onnx_reductions() { return reductions_converters; }

}  // namespace lacuna::interop::importing
