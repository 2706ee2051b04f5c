#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lacuna/autodiff/operand.hpp"
#include "lacuna/autodiff/transforms.hpp"

/// @file
/// Gradients and ops of your own. They run eagerly, in a Graph and in `compile`; a Graph that holds one cannot be
/// saved.
namespace lacuna {

struct OpDefinition;

/// What a gradient rule is told about one call.
struct GradientCall {
  /// What the function was called with.
  std::vector<Var> inputs;
  /// What it gave.
  Var output;
  /// The gradient of the output.
  Var upstream;
};

/// Gives one gradient for each input, in its dtype and in a shape that it broadcasts to; `Var()` stands for zero.
/// Write it in Var ops, on the Vars of the call alone, and it can be recorded and differentiated in turn. A rule that
/// reads their numbers, by `value` or `item`, gives first derivatives only: differentiating it throws.
using GradientRule = std::function<std::vector<Var>(const GradientCall&)>;

/// What `custom_gradient` and `custom_op` return.
class CustomFunction {
 public:
  /// Calls the function, on a list of inputs or with them written out.
  Var operator()(const std::vector<Var>& inputs) const { return call_(inputs); }
  template <Plain... Inputs> Var operator()(const Inputs&... inputs) const { return call_({Var(inputs)...}); }

 private:
  explicit CustomFunction(VarsFunction call) : call_(std::move(call)) {}

  friend CustomFunction custom_gradient(std::string name, VarsFunction function, GradientRule gradient);
  friend CustomFunction custom_op(OpDefinition definition);

  VarsFunction call_;
};

/// `function`, with `gradient` in place of its own. No gradient flows to anything that it captures.
CustomFunction custom_gradient(std::string name, VarsFunction function, GradientRule gradient);

/// The dtype and shape of a value.
struct TensorType {
  /// The type of its elements.
  DType dtype;
  /// Its extents.
  Shape shape;
};

/// An op with one result. Its functions may be called from several threads at once.
struct OpDefinition {
  /// What errors call it.
  std::string name;
  /// Gives the result's type, and throws Error for inputs that the kernel cannot take. While recording an extent may be
  /// `any_size`, which `shape.dims()` reads; the rule runs again once it is known.
  std::function<TensorType(std::span<const TensorType> inputs)> result;
  /// Writes every element of `out`, from the inputs alone. All are contiguous, and `out` overlaps no input.
  std::function<void(std::span<const TensorView> inputs, const TensorRef& out)> kernel;
  /// Without one, a backward pass through the op throws.
  GradientRule gradient = {};
};

/// The op, as a function from its inputs to its one result.
CustomFunction custom_op(OpDefinition definition);

/// What the gradient rule of an op with several results is told.
struct MultiGradientCall {
  /// What the op was called with.
  std::vector<Var> inputs;
  /// What it gave.
  std::vector<Var> outputs;
  /// The gradient of each output. It is zeros for one that was not used, or is not floating-point.
  std::vector<Var> upstreams;
};

/// As an OpDefinition, for an op with one result or more.
struct MultiOpDefinition {
  /// What errors call it.
  std::string name;
  /// Gives each result's type, as `OpDefinition::result` does.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs)> results;
  /// Writes every element of each of `outs`, as `OpDefinition::kernel` does.
  std::function<void(std::span<const TensorView> inputs, std::span<const TensorRef> outs)> kernel;
  /// Gives one gradient for each input, as a `GradientRule` does. Without one, a backward pass through the op throws.
  std::function<std::vector<Var>(const MultiGradientCall&)> gradient = {};
};

/// The op, as a function from a list of inputs to a list of results.
std::function<std::vector<Var>(const std::vector<Var>&)> custom_multi_op(MultiOpDefinition definition);

}  // namespace lacuna
