#pragma once

#include "autodiff/src/engine/apply.hpp"
#include "lacuna/autodiff/backward.hpp"

namespace lacuna::detail {

/// Whether `count` rows are so few that they are better kept apart from a table of this shape.
inline bool stays_sparse(std::int64_t count, const Shape& table) {
  return table.is_fixed() && count > 0 && count <= table[0] / 4;
}

/// The sum of a table and a few rows.
Var with_rows_added(const Var& table, const SparseGradient& addend);

/// What a gradient rule sees of its op's node, and where it leaves its results.
class Backward {
 public:
  /// The running sum of one input's gradient. Null if that gradient is not wanted.
  using Totals = std::span<Var* const>;

  /// `sparse` is where a gradient of input 0 may be left as rows, or null.
  Backward(const Node& node, std::span<const Var> upstream, Totals totals, SparseGradient* sparse)
      : node_(node), upstream_(upstream), totals_(totals), sparse_(sparse) {}

  const Op& op() const;
  const Attributes& attributes() const;
  int input_count() const { return static_cast<int>(totals_.size()); }
  int output_count() const { return static_cast<int>(upstream_.size()); }

  /// The gradient of an output. For an op with several, it has no value if that output was not used.
  const Var& upstream(int output = 0) const { return upstream_[output]; }
  /// As `upstream`, with zeros for an output that was not used.
  Var upstream_or_zeros(int output) const;

  /// These throw unless the op's `saves` kept the value.
  const Var& input(int input = 0) const;
  Var output(int output = 0) const;

  const Spec& spec(int input = 0) const;
  /// The extents of an input, in the form in which ops take a shape.
  Integers sizes(int input = 0) const;

  /// Whether an input's gradient is wanted. A rule runs only if some input's is.
  bool needs(int input) const { return totals_[input] != nullptr; }

  /// Adds to an input's gradient, if it is wanted. `gradient` may have any shape that the input broadcasts to.
  void give(int input, Var gradient);

  /// Takes out the running sum of an input's gradient, or zeros, for a rule that adds into a part of it with
  /// `apply_to` and then calls `give`. That keeps a loop over slices linear.
  Var take_total(int input);

  /// Whether the gradient of input 0 may be given as `count` rows.
  bool takes_rows(std::int64_t count) const { return sparse_ != nullptr && stays_sparse(count, spec(0).shape); }
  void give_rows(SparseGradient gradient) { *sparse_ = std::move(gradient); }

 private:
  const Node& node_;
  std::span<const Var> upstream_;
  Totals totals_;
  SparseGradient* sparse_;
};

/// The vector-Jacobian product: for each of `targets`, the gradient of the sum of `outputs` times `cotangents`. It has
/// no value where the outputs do not depend on the target. Outputs that are not tracked or have no cotangent are
/// skipped.
VarList pull_back(std::span<const Var> outputs, std::span<const Var> cotangents, std::span<const Var> targets,
                  BackwardOptions options);

/// The same value and gradient behind a new node, so that a pass can stop here and tell this use from others. An
/// untracked floating-point x becomes a leaf.
Var fresh_alias(const Var& x);

}  // namespace lacuna::detail
