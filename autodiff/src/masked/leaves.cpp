#include "lacuna/autodiff/detail/leaves.hpp"

#include "autodiff/src/ops/masks.hpp"

namespace lacuna::detail {

void Nested<Var>::put(const Var& x, Leaves& leaves) {
  leaves.nesting.counts.push_back(x.has_value() ? 1 : 0);
  if (x.has_value()) leaves.vars.emplace_back(x);
}

Var Nested<Var>::take(LeafReader& reader) {
  return reader.leaves.nesting.counts[reader.count++] == 0 ? Var() : std::move(reader.leaves.vars[reader.var++]);
}

void Nested<Masked>::put(const Masked& x, Leaves& leaves) {
  Nested<Var>::put(raw_values(x), leaves);
  const bool is_whole = leaves.masks == MaskForm::whole || (leaves.masks == MaskForm::whole_if_any && has_mask(x));
  Nested<Var>::put(is_whole ? x.valid() : small_mask(x), leaves);
  leaves.nesting.axis_names.push_back(MaskedAccess::names(x));
}

Masked Nested<Masked>::take(LeafReader& reader) {
  Var values = Nested<Var>::take(reader);
  Var mask = Nested<Var>::take(reader);
  return MaskedAccess::make(std::move(values), std::move(mask), reader.leaves.nesting.axis_names[reader.names++]);
}

}  // namespace lacuna::detail
