#pragma once

#include <limits>

#include <functional>

#include "autodiff/src/engine/apply.hpp"
#include "core/src/shape_rules.hpp"
#include "interop/src/onnx_export/node.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/core/error.hpp"

// A converter writes one of our ops as ONNX nodes and simpler ops, which are converted in their turn. It runs inside a
// recording, so its arithmetic on sizes is folded where they are fixed, and is left to the runtime where they are not.
namespace lacuna::interop::onnx_export {

using detail::entry_of;
using detail::numbers_in;
using detail::to_var;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// One use of an op.
struct Step {
  const detail::Op& op;
  std::vector<Var> inputs;
  detail::Attributes attributes;
  detail::Specs results;
  /// For each result, whether an output needs it.
  std::vector<bool> needed;
  /// The use of an op that made input 0, if there is one.
  const Step* source = nullptr;

  const Var& operator[](int input) const { return inputs[input]; }
  /// An input that may be left out, such as a mask.
  Var optional(int input) const { return input < std::ssize(inputs) ? inputs[input] : Var(); }
  /// An axis of input 0, counted from the front.
  int axis(std::int64_t given) const { return detail::resolve_axis(given, inputs[0].rank()); }

  /// A node that gives the op's result.
  Var node(std::string type, const std::vector<Var>& operands, std::vector<NodeAttribute> settings = {}) const {
    return onnx_export::node(std::move(type), operands, results[0], std::move(settings));
  }
  /// The same for operands that went through `wide`.
  Var wide_node(std::string type, const std::vector<Var>& operands, std::vector<NodeAttribute> settings = {}) const;
};

/// What a converter gives. Each is cast to the dtype of the op's result.
struct Converted {
  Converted(Var value) : values{std::move(value)} {}
  Converted(VarList list) : values(std::move(list)) {}

  VarList values;
};

struct Converter {
  std::string_view op;
  /// Throws an UnsupportedError, which says why, for a use that ONNX cannot express.
  std::function<Converted(const Step&)> convert;
};
using Converters = std::vector<Converter>;

// One list for each family. An op that is in none is exported as its composed form, if it has one.
Converters elementwise_converters();
Converters shape_converters();
Converters indexing_converters();
Converters reduction_converters();
Converters spatial_converters();
Converters neural_converters();
Converters control_converters();
Converters running_converters();
Converters special_converters();
Converters linear_algebra_converters();

/// Few of ONNX's ops take u8 or bool, so those go through i32.
constexpr DType wide(DType dtype) { return size_of(dtype) == 1 ? DType::i32 : dtype; }
inline Var wide(const Var& x) { return cast(x, wide(x.dtype())); }

inline Var Step::wide_node(std::string type, const std::vector<Var>& operands,
                           std::vector<NodeAttribute> settings) const {
  return onnx_export::node(std::move(type), operands, {wide(results[0].dtype), results[0].shape}, std::move(settings));
}

inline Var integer(std::int64_t number) { return Tensor::full({}, number, DType::i64); }

/// Numbers that ONNX takes as an attribute and not as an input. `what` names them, with its article.
inline const Dims& require_fixed(const Dims& numbers, std::string_view what) {
  if (detail::has_unknown(numbers)) throw UnsupportedError(fmt::format("with {} found at run time", what));
  return numbers;
}

/// `target` with `values` combined into the entries that `read` would take from it. For an entry that is to be left
/// alone, `read` gives a zero.
Var write_through(const std::function<Var(const Var&)>& read, const Var& target, const Var& values, Combine combine);

}  // namespace lacuna::interop::onnx_export
