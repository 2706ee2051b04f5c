#pragma once

#include "interop/src/import/converter.hpp"
#include "interop/src/import/entries.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"

// Ops that the formats spell differently and mean alike.
namespace lacuna::interop::importing {

using detail::Function;

/// Converters to one element-wise function of all the node's inputs.
template <Function Unary> Var unary(const Node& node) { return detail::map(Unary, node[0]); }
template <Function Unary> Var floating_unary(const Node& node) { return detail::map(Unary, node.floating(0)); }
template <Function Binary> Var binary(const Node& node) { return detail::map(Binary, node[0], node[1]); }
template <Function Binary> Var chained(const Node& node) {
  Var result = node[0];
  for (int input = 1; input < node.input_count(); ++input) result = detail::map(Binary, result, node[input]);
  return result;
}

/// The number of elements, as an i64 scalar.
Var size_of_value(const Var& x);

/// Input 0 without its axes of extent 1.
Var squeeze_all(const Node& node);

/// The i64 positions up to `count`.
Var positions(const Node& node, const Var& count);

/// The numbers from input 0 up to input 1, in steps of input 2.
Var range(const Node& node);

/// `list` along `axis` of `rank` axes, so that it broadcasts over the others.
Var along(const Var& list, int axis, int rank);

/// x with its axis `from` at `to`, and the others in their order.
Var moved_axis(const Var& x, int from, int to);

/// Booleans with a new axis of `depth`, true at `indices`. An index that is out of range marks nothing.
Var marks_at(const Node& node, const Var& indices, const Var& depth, int axis);

/// Input 0 padded with `value`, or by `mode` if there is one. The widths are those of every axis.
Var padded(const Node& node, const Entries& before, const Entries& after, const Var& value,
           std::optional<PadMode> mode = std::nullopt);

/// Input 0, or with the attribute "exclusive" each entry's predecessor along the axis in input 1, and `neutral` for the
/// first. With "reverse", the first is at the end.
Var running_terms(const Node& node, int neutral);

/// Running sums of input 0 along the axis in input 1, by the attributes "exclusive" and "reverse".
Var running_sum(const Node& node);

/// `mean`, which for integers rounds towards zero.
Var mean_of_any_dtype(const Var& x, const Axes& axes, ReduceOptions options);

/// `matmul`, for integers too.
Var product_of_any_dtype(const Var& a, const Var& b);

/// scale * (x - mean) / sqrt(variance + epsilon) + bias, where all but x are lists along `axis`.
Var normalised(const Var& x, int axis, const Var& mean, const Var& variance, double epsilon, const Var& scale,
               const Var& bias);

/// gamma * x above 0, and gamma * alpha * (exp(x) - 1) below.
Var scaled_elu(const Var& x, double alpha, double gamma);

/// The constants of a self-normalising network's `scaled_elu`.
inline constexpr double selu_alpha = 1.6732632423543772;
inline constexpr double selu_gamma = 1.0507009873554805;

}  // namespace lacuna::interop::importing
