#pragma once

#include <optional>
#include <string_view>

#include "autodiff/src/ir/attributes.hpp"
#include "lacuna/ops/detail/function.hpp"

namespace lacuna::detail {

class Backward;
struct BatchedCall;

using VarList = SmallVector<Var, 3>;

/// The dtype and shape of a value.
struct Spec {
  DType dtype;
  Shape shape;
};
using Specs = SmallVector<Spec, 2>;

/// Such as "f32[2, ?]".
std::string to_string(const Spec& spec);
using lacuna::to_string;

/// Of a value with a fixed shape.
inline std::int64_t bytes_of(const Spec& spec) { return spec.shape.size() * size_of(spec.dtype); }

/// Whether they could be the same, once open extents are known.
bool specs_agree(const Spec& a, const Spec& b);

/// One use of an op, as its shape rule and its kernel see it. Inputs have any strides.
struct Call {
  std::span<const TensorView* const> inputs;
  const Attributes& attributes;
  /// False while recording, when inputs have no elements and an extent or an attribute may be `any_size`.
  bool has_elements = true;

  int count() const { return static_cast<int>(inputs.size()); }
  const TensorView& operator[](int input) const { return *inputs[input]; }
};

/// Whether a value that broadcasts to `whole` has its own entries for each row of it.
inline bool spans_rows(const Shape& part, const Shape& whole) {
  return whole.rank() > 0 && part.rank() == whole.rank() && part[0] == whole[0];
}

/// A kernel's results. They are contiguous, not initialised, and overlap no input.
using Outputs = std::span<const TensorRef* const>;

/// What a gradient rule reads, beyond the shapes and dtypes that it always has. Anything else dies early.
enum class Saves : std::uint8_t {
  nothing = 0,
  inputs = 1,
  /// An input, only if some other input is tracked. This is all that a product needs.
  partners = 2,
  /// The inputs that are not floating-point: indices and masks.
  selectors = 4,
  outputs = 8,
};

enum class Traits : std::uint16_t {
  none = 0,
  /// Never dropped, merged or reordered.
  has_effect = 1,
  /// The kernel changes its one output, which starts as input 0, and does not read input 0. No copy is made if
  /// nothing else needs that input.
  updates_first_input = 2,
  /// Reads its inputs' shapes and not their elements, so it is a constant once those are fixed.
  reads_shapes_only = 4,
  /// The shape rule reads elements, so `compile` refuses the op.
  shape_depends_on_data = 8,
  /// Its optional last input is a mask, and it reads input 0 only where that is true.
  masks_first_input = 16,
  /// Each output may be in the very memory of the input in its place, and the kernel cannot fail: on contiguous inputs,
  /// or on any if it updates its first.
  may_rewrite = 32,
  /// It is linear in all of its inputs together, as a sum or a join is.
  linear = 64,
  /// It adds up products of an element of input 0 and one of input 1, and is linear in any further inputs.
  bilinear = 128,
  /// It makes random numbers from a generator's state.
  draws = 256,
  /// It treats alike all axes but those that its attributes number, which are called "axis", "axes", "first", "last"
  /// and "second". Its inputs line up with input 0 from their last axes.
  numbers_axes = 512,
};

template <class Flags>
concept OpFlags = std::same_as<Flags, Saves> || std::same_as<Flags, Traits>;
template <OpFlags Flags> constexpr Flags operator|(Flags a, Flags b) {
  return static_cast<Flags>(static_cast<int>(a) | static_cast<int>(b));
}
template <OpFlags Flags> constexpr bool has(Flags set, Flags flag) {
  return (static_cast<int>(set) & static_cast<int>(flag)) != 0;
}

struct Arity {
  static constexpr int unlimited = 1 << 30;
  int least = 1;
  int most = least;
};

/// All that is known about an op. Running, differentiating, recording, printing, saving and fusing read only this.
/// Saved graphs hold the name, the order of inputs and outputs, and the attributes' names, so those never change.
struct Op {
  std::string_view name;
  Arity inputs = {};
  /// Gives the op's struct of attributes with its defaults, as `defaults<Reduction>` does. Null if it has none.
  Attributes (*attributes)() = nullptr;
  Traits traits = Traits::none;
  Saves saves = Saves::nothing;
  /// Set for an element-wise op.
  std::optional<Function> function = std::nullopt;

  /// The result as another layout of input 0, or nothing if the kernel must run. An op that is always a view needs
  /// neither a shape rule nor a kernel.
  std::optional<Layout> (*view)(const Call&) = nullptr;
  /// The shape rule. It checks all that the kernel relies on, since the call may come from a file. Its errors give
  /// the cause alone; `apply` puts the op's name and inputs in front.
  void (*infer)(const Call&, Specs&) = nullptr;
  void (*kernel)(const Call&, Outputs) = nullptr;

  /// A bit for each input whose row i alone, along the first axis, makes row i of the results, with all of the other
  /// inputs. The kernel can then be given a few rows at a time. It is 0 if this call does not work so.
  unsigned (*row_inputs)(const Call&) = nullptr;

  /// The number of rows that this call multiplies by input 1, a weight [out, in].
  std::int64_t (*rows_on_weight)(const Call&) = nullptr;

  /// The axes of its inputs, as in "(..., n, n), (..., n, k)", where the last entry stands for any further inputs. The
  /// op treats alike the leading axes that the dots stand for, and its results start with them. `vmap` follows from
  /// this or from `numbers_axes`; failing those from `composed`, and else it is a loop.
  std::string_view signature = {};
  /// How it takes one more leading axis, where no signature says so. It gives no results for a call that it leaves to
  /// the ways above.
  VarList (*batched)(BatchedCall&) = nullptr;

  /// The gradient rule, written in Var ops. With neither this nor `composed`, the results are constants.
  void (*gradient)(Backward&) = nullptr;
  /// The same function written in other ops, for a fused op. The tests hold the kernel to it, and it is
  /// differentiated if there is no `gradient`, which is how a fused backward op gets derivatives of its own.
  /// An op with bodies has no kernel, and is computed by this.
  VarList (*composed)(std::span<const Var>, const Attributes&) = nullptr;
  /// For an op with bodies: applies it to these inputs, with its bodies recorded again for them. It may leave out the
  /// results whose count of uses is 0.
  VarList (*reissue)(std::span<const Var>, const Attributes&, std::span<const int> uses) = nullptr;
};

/// Throws unless the op takes that many inputs.
void require_arity(const Op& op, int inputs);

}  // namespace lacuna::detail
