#include "autodiff/src/engine/batched_call.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {

Var BatchedCall::lined_up(int input, int rank) const {
  Dims added;
  for (int axis = varies[input] ? 1 : 0; axis <= std::max(rank - this->rank(input), 0); ++axis) added.push_back(axis);
  return added.empty() ? inputs[input] : unsqueeze(inputs[input], added);
}

Var BatchedCall::for_each_row(int input, int rank) const {
  if (varies[input]) return lined_up(input, rank);
  const int missing = rank - this->rank(input);
  return repeated(missing > 0 ? unsqueeze(inputs[input], axis_range(missing)) : inputs[input], rows);
}

VarList BatchedCall::apply_with(const Attributes& changed) {
  if (!has(op.traits, Traits::updates_first_input)) return apply_all(op, Inputs(inputs), changed);
  return {apply_to(std::move(inputs[0]), op, Inputs(std::span<const Var>(inputs).subspan(1)), changed)};
}

Var repeated(const Var& x, const Var& rows) { return broadcast_to(x, led_by(rows, sizes_of(x))); }

Var like_a_row(const Var& x) {
  VarList sizes;
  for (int axis = 1; axis < x.rank(); ++axis) sizes.push_back(extent(x, axis));
  return zeros(integers_from(sizes), x.dtype());
}

Integers led_by(const Var& first, const Integers& others) {
  VarList entries{first};
  for (int i = 0; i < others.size(); ++i) entries.push_back(entry_of(others, i));
  return integers_from(entries);
}

Integers behind_rows(const Integers& axes) {
  VarList entries;
  for (int i = 0; i < axes.size(); ++i) {
    const Var axis = entry_of(axes, i);
    entries.push_back(where(axis < 0, axis, axis + 1));
  }
  return integers_from(entries);
}

}  // namespace lacuna::detail
