#include "lacuna/autodiff/state.hpp"

#include <algorithm>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/ir/cell.hpp"
#include "core/src/shape_rules.hpp"

namespace lacuna {

using detail::Cell;
using detail::CellKind;
using detail::fail;
using detail::thread_context;
using detail::Transaction;

Cell::Cell(std::string cell_name, const Tensor& initial, CellKind cell_kind)
    : name(std::move(cell_name)),
      spec{initial.dtype(), initial.shape()},
      kind(cell_kind),
      leaf(kind == CellKind::parameter ? make_leaf(spec, name) : NodeHandle()) {
  if (kind == CellKind::parameter && !is_floating(spec.dtype)) {
    fail("the parameter \"{}\" is {}, but only f32 and f64 can be trained; use a State", name, type_text(initial));
  }
  store(initial);
}

Tensor Cell::load() const {
  const std::scoped_lock lock(mutex_);
  return value_;
}

std::string_view detail::to_string(CellKind kind) {
  return kind == CellKind::state ? "state" : kind == CellKind::parameter ? "parameter" : "generator";
}

void Cell::require_fit(const Var& value) const {
  if (value.dtype() != spec.dtype || !shapes_agree(value.shape(), spec.shape)) {
    fail("assign: \"{}\" is {}{} and cannot take {}", name, spec.dtype, spec.shape, describe(value));
  }
}

Tensor Cell::storable(Tensor value) {
  return value.is_contiguous() && !TensorAccess::is_borrowed(value) ? std::move(value) : Tensor::copy_of(value);
}

void Cell::store(Tensor value) {
  value = storable(std::move(value));
  const std::array alone{this};
  std::swap(CellLocks(alone).changed(*this), value);
}

Var detail::read_of(const Cell& cell, Tensor value) {
  return VarAccess::make(std::move(value), cell.is_trainable() ? cell.leaf : NodeHandle(), 0);
}

detail::CellList detail::in_locking_order(std::span<Cell* const> cells) {
  CellList order(cells);
  std::ranges::sort(order);
  order.resize(static_cast<int>(std::unique(order.begin(), order.end()) - order.begin()));
  return order;
}

State::State(std::string name, const Tensor& initial)
    : cell_(std::make_shared<Cell>(std::move(name), initial, CellKind::state)) {}

const std::string& State::name() const { return cell_->name; }
DType State::dtype() const { return cell_->spec.dtype; }
const Shape& State::shape() const { return cell_->spec.shape; }

Tensor State::value() const {
  if (thread_context.recording != nullptr) {
    fail("cannot read the value of \"{}\" while recording, where it would be frozen; use it as a Var", name());
  }
  return Transaction::read(*cell_);
}

State::operator Var() const {
  Tensor value =
      thread_context.recording != nullptr ? thread_context.recording->read(cell_) : Transaction::read(*cell_);
  return detail::read_of(*cell_, std::move(value));
}

void State::assign(const Var& value) {
  cell_->require_fit(value);
  if (thread_context.recording != nullptr) return thread_context.recording->write(cell_, value);
  Transaction::write(cell_, detail::elements_of(detach(value)));
}

Parameter::Parameter(std::string name, const Tensor& initial)
    : State(std::make_shared<Cell>(std::move(name), initial, CellKind::parameter)) {}

void Parameter::set_frozen(bool frozen) { cell_->frozen = frozen; }
bool Parameter::is_frozen() const { return cell_->frozen; }

}  // namespace lacuna
