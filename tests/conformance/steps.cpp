#include "tests/conformance/steps.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "lacuna/autodiff/spatial.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::conformance {
namespace {

struct Step {
  const std::vector<Item>& operands;
  const nlohmann::json& attributes;

  const Var& plain(int operand) const { return std::get<Var>(operands.at(operand)); }
  int integer(const char* name) const { return attributes.at(name).get<int>(); }
  double real(const char* name) const { return attributes.at(name).get<double>(); }
  Dims list(const char* name) const { return Dims(attributes.at(name).get<std::vector<std::int64_t>>()); }

  int axis() const { return integer("axis"); }
  Axes axes() const { return attributes.at("axes").is_null() ? Axes(all_axes) : Axes(list("axes")); }
  bool keep_dims() const { return attributes.at("keep_dims").get<bool>(); }
  Missing missing() const {
    return attributes.value("missing", "") == "propagate" ? Missing::propagate : Missing::skip;
  }
  ReduceOptions reduce_options() const { return {keep_dims(), missing()}; }
  VarianceOptions variance_options() const { return {keep_dims(), missing(), attributes.value("correction", 0)}; }
  PoolOptions pool_options() const { return {.stride = list("stride"), .padding = list("padding")}; }

  std::vector<Index> index() const {
    const auto bound = [](const nlohmann::json& value) {
      return value.is_null() ? std::nullopt : std::optional(value.get<std::int64_t>());
    };
    std::vector<Index> entries;
    for (const auto& range : attributes.at("index")) {
      entries.emplace_back(Slice{bound(range.at(0)), bound(range.at(1)), range.at(2).get<std::int64_t>()});
    }
    return entries;
  }

  std::vector<PadWidth> widths() const {
    std::vector<PadWidth> pairs;
    for (const auto& pair : attributes.at("widths")) pairs.push_back({pair.at(0).get<int>(), pair.at(1).get<int>()});
    return pairs;
  }
};

using Call = std::function<Item(const Step&)>;
using Calls = std::map<std::string, Call>;

// Each of these makes a Call from a function that is generic in Var and Masked.

template <class F> Call of_one(F function) {
  return [=](const Step& step) {
    return std::visit([&](const auto& x) -> Item { return function(x, step); }, step.operands.at(0));
  };
}

template <class F> Call of_two(F function) {
  return [=](const Step& step) {
    const auto with_second = [&](const auto& a) {
      return std::visit([&](const auto& b) -> Item { return function(a, b, step); }, step.operands.at(1));
    };
    return std::visit(with_second, step.operands.at(0));
  };
}

/// The operands come as a vector of Masked if any is one.
template <class F> Call of_all(F function) {
  return [=](const Step& step) -> Item {
    std::vector<Var> vars;
    std::vector<Masked> maskeds;
    for (const Item& operand : step.operands) {
      maskeds.push_back(std::visit([](const auto& x) { return Masked(x); }, operand));
      if (const Var* plain = std::get_if<Var>(&operand)) vars.push_back(*plain);
    }
    if (vars.size() == maskeds.size()) return function(vars, step);
    return function(maskeds, step);
  };
}

// An overloaded name cannot be passed to a template.
// clang-format off
#define UNARY(op, ...) {#op, of_one([](const auto& x, [[maybe_unused]] const Step& step) { \
  return op(x __VA_OPT__(,) __VA_ARGS__); })}
#define BINARY(op, ...) {#op, of_two([](const auto& a, const auto& b, [[maybe_unused]] const Step& step) { \
  return op(a, b __VA_OPT__(,) __VA_ARGS__); })}

Calls elementwise_calls() {
  return {
      UNARY(abs), UNARY(neg), UNARY(square), UNARY(sqrt), UNARY(rsqrt), UNARY(reciprocal), UNARY(exp), UNARY(expm1),
      UNARY(log), UNARY(log1p), UNARY(sin), UNARY(cos), UNARY(tan), UNARY(asin), UNARY(acos), UNARY(atan), UNARY(tanh),
      UNARY(erf), UNARY(sigmoid), UNARY(relu), UNARY(floor), UNARY(ceil), UNARY(sign), UNARY(softplus), UNARY(silu),
      UNARY(gelu), UNARY(elu),
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(div), BINARY(pow), BINARY(maximum), BINARY(minimum), BINARY(atan2),
      UNARY(clip, step.real("low"), step.real("high")),
      UNARY(round, step.integer("digits")),
      {"where", [](const Step& step) { return where(step.plain(0), step.plain(1), step.plain(2)); }},
      {"fill", [](const Step& step) { return std::get<Masked>(step.operands.at(0)).fill(step.real("value")); }},
  };
}
// clang-format on

Calls reduction_calls() {
  return {
      UNARY(sum, step.axes(), step.reduce_options()),
      UNARY(mean, step.axes(), step.reduce_options()),
      UNARY(prod, step.axes(), step.reduce_options()),
      UNARY(max, step.axes(), step.reduce_options()),
      UNARY(min, step.axes(), step.reduce_options()),
      UNARY(logsumexp, step.axes(), step.reduce_options()),
      UNARY(norm1, step.axes(), step.reduce_options()),
      UNARY(norm2, step.axes(), step.reduce_options()),
      UNARY(norm_max, step.axes(), step.reduce_options()),
      UNARY(variance, step.axes(), step.variance_options()),
      UNARY(stddev, step.axes(), step.variance_options()),
      BINARY(dot, step.axes(), step.reduce_options()),
      BINARY(euclidean_distance, step.axes(), step.reduce_options()),
      BINARY(manhattan_distance, step.axes(), step.reduce_options()),
      BINARY(cosine_similarity, step.axes(), step.reduce_options()),
      UNARY(argmax, step.axis(), {.keep_dims = step.keep_dims()}),
      UNARY(argmin, step.axis(), {.keep_dims = step.keep_dims()}),
      UNARY(softmax, step.axis()),
      UNARY(log_softmax, step.axis()),
      UNARY(cumsum, step.axis()),
      BINARY(matmul, {.missing = step.missing()}),
  };
}

Calls moving_calls() {
  return {
      UNARY(reshape, step.list("shape")),
      UNARY(broadcast_to, step.list("shape")),
      UNARY(permute, step.list("axes")),
      UNARY(squeeze, step.axes()),
      UNARY(flip, step.axes()),
      UNARY(unsqueeze, step.axis()),
      UNARY(tile, step.list("repeats")),
      UNARY(pad, step.widths(), step.real("value")),
      UNARY(strided_slice, step.list("begin"), step.list("end"), step.list("strides"),
            {.begin_mask = step.integer("begin_mask"),
             .end_mask = step.integer("end_mask"),
             .ellipsis_mask = step.integer("ellipsis_mask"),
             .new_axis_mask = step.integer("new_axis_mask"),
             .shrink_axis_mask = step.integer("shrink_axis_mask")}),
      BINARY(take, step.axis()),
      BINARY(take_along_axis, step.axis()),
      BINARY(gather_nd, {.batch_dims = step.integer("batch_dims")}),
      BINARY(scatter_add, step.plain(2), step.axis()),
      {"concat", of_all([](const auto& parts, const Step& step) { return concat(parts, step.axis()); })},
      {"stack", of_all([](const auto& parts, const Step& step) { return stack(parts, step.axis()); })},
      {"slice", of_one([](const auto& x, const Step& step) { return x.slice(step.index()); })},
      {"split", of_one([](const auto& x, const Step& step) {
         return split(x, step.list("sizes"), step.axis()).at(step.integer("part"));
       })},
  };
}

Calls spatial_calls() {
  return {
      UNARY(conv2d, step.plain(1), step.plain(2),
            {.stride = step.list("stride"),
             .padding = step.list("padding"),
             .dilation = step.list("dilation"),
             .groups = step.integer("groups")}),
      UNARY(max_pool2d, step.list("window"), step.pool_options()),
      UNARY(avg_pool2d, step.list("window"), step.pool_options()),
      BINARY(insert_spatial, step.integer("row"), step.integer("column")),
      UNARY(fill_spatial_border, step.integer("top"), step.integer("left"), step.integer("bottom"),
            step.integer("right"), step.real("value")),
  };
}

#undef UNARY
#undef BINARY

Calls all_calls() {
  Calls calls;
  for (const auto family : {elementwise_calls, reduction_calls, moving_calls, spatial_calls}) calls.merge(family());
  return calls;
}

}  // namespace

Item run_step(const std::string& op, const std::vector<Item>& operands, const nlohmann::json& attributes) {
  static const Calls calls = all_calls();
  if (!calls.contains(op)) throw std::invalid_argument("unknown op " + op);
  return calls.at(op)({operands, attributes});
}

}  // namespace lacuna::conformance
