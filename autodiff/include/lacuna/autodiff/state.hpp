#pragma once

#include <memory>
#include <string>

#include "lacuna/autodiff/var.hpp"

namespace lacuna {
namespace detail {
struct Cell;
struct CellAccess;
}  // namespace detail

/// A named, mutable cell. Copies are the same cell. It converts to a Var with the value that it has at that moment,
/// and a compiled function reads it afresh on every call. Threads may share one.
class State {
 public:
  /// A new cell, whose dtype and shape are those of `initial` for good.
  State(std::string name, const Tensor& initial);

  /// The name that it was made with.
  const std::string& name() const;
  /// The type of its elements.
  DType dtype() const;
  /// Its extents.
  const Shape& shape() const;

  /// The present value. Throws while recording, where it would be frozen; use the State as a Var there.
  Tensor value() const;
  /// Reads the cell. In a recording, each run reads it again.
  operator Var() const;

  /// Rebinds the cell to a value of the same dtype and shape. Vars that were read earlier keep theirs.
  void assign(const Var& value);

  /// A view of the present value, indexed as in NumPy.
  template <std::convertible_to<Index>... Entries> Var operator()(const Entries&... entries) const {
    return operator Var()(entries...);
  }

  /// Whether the two are the same cell.
  bool is(const State& other) const { return cell_ == other.cell_; }

 protected:
  /// @cond internal
  friend struct detail::CellAccess;
  explicit State(std::shared_ptr<detail::Cell> cell) : cell_(std::move(cell)) {}

  std::shared_ptr<detail::Cell> cell_;
  /// @endcond
};

/// A trainable State: unless it is frozen, what is read from it is tracked. It is f32 or f64.
class Parameter : public State {
 public:
  /// A new cell that is not frozen. A layer makes its own with `nn::Scope::parameter`.
  Parameter(std::string name, const Tensor& initial);

  /// A frozen parameter reads as a constant, and optimizers leave it alone.
  void set_frozen(bool frozen);
  /// Whether `set_frozen` has frozen it.
  bool is_frozen() const;

 private:
  friend struct detail::CellAccess;
  using State::State;
};

}  // namespace lacuna

template <> struct fmt::formatter<lacuna::State> : lacuna::detail::ToStringFormatter {};
template <> struct fmt::formatter<lacuna::Parameter> : lacuna::detail::ToStringFormatter {};
