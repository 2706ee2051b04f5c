#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/autodiff/state.hpp"

namespace lacuna {

/// Options for `backward` and `grad`.
struct BackwardOptions {
  /// Track the gradients, so that they can be differentiated in turn. This keeps the graph too.
  bool differentiable = false;
  /// Keep what the ops saved, so that there can be another pass through them.
  bool keep_graph = false;
};

/// A gradient that is zero but in a few rows, along its first axis.
struct SparseGradient {
  Var rows;    ///< Their i64 positions [count], from 0. The values of a row that is listed twice add up.
  Var values;  ///< [count, ...]. A row that was never looked up may be listed, with zeros.
};

/// Gradients by leaf, where a leaf is a Parameter or the result of `track`.
class Gradients {
 public:
  Gradients() = default;

  /// The gradient of a leaf, which is zero if the loss does not depend on it. Throws for any other Var.
  Var operator[](const Var& leaf) const;
  /// The gradient of a parameter, which is zero if the loss does not depend on it or it is frozen.
  Var operator[](const Parameter& parameter) const;

  /// The gradient in sparse form, which a table may have if the loss only looks up a few of its rows with `take`. That
  /// is never certain, so fall back on `operator[]`.
  std::optional<SparseGradient> sparse(const Parameter& parameter) const;

  /// Whether the loss depends on the leaf.
  bool contains(const Var& leaf) const;
  bool contains(const Parameter& parameter) const;

  /// Sets or replaces a parameter's gradient, which has its dtype and shape.
  void set(const Parameter& parameter, const Var& gradient);

  /// Adds another pass's gradients, leaf by leaf.
  Gradients& operator+=(const Gradients& other);
  /// Multiplies every gradient by a scalar.
  Gradients& operator*=(const Operand& factor);

 private:
  friend struct detail::VarAccess;

  struct KeptWhole;
  struct Entry {
    detail::NodeHandle leaf;
    Var gradient;
    Var rows = {};  // If it has a value, `gradient` holds those rows alone.
    std::shared_ptr<KeptWhole> kept = {};

    void set_rows(const SparseGradient& sparse);
    Var whole() const;
  };
  const Entry* find(const detail::Node* leaf) const;

  detail::SmallVector<Entry, 4> entries_;  // In the order in which the leaves were made.
};

/// The gradients of a loss of one element, for every leaf that it depends on. Frees what the ops saved.
Gradients backward(const Var& loss, BackwardOptions options = {});
/// A hidden loss has zero gradients.
Gradients backward(const Masked& loss, BackwardOptions options = {});

/// The gradient of `y`, which has one element, with respect to `x`: a leaf or any tracked value on the way. It is zero
/// if `y` does not depend on `x`, except that under NoGrad a `y` that is not tracked is an error.
Var grad(const Var& y, const Var& x, BackwardOptions options = {});
Var grad(const Masked& y, const Var& x, BackwardOptions options = {});
std::vector<Var> grad(const Var& y, const std::vector<Var>& xs, BackwardOptions options = {});
std::vector<Var> grad(const Masked& y, const std::vector<Var>& xs, BackwardOptions options = {});

}  // namespace lacuna
