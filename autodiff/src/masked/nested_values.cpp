#include "lacuna/autodiff/detail/nested_values.hpp"

#include "autodiff/src/ops/masks.hpp"

namespace lacuna::detail {

void Nested<Var>::put(const Var& x, NestedValues& nested) {
  nested.nesting.counts.push_back(x.has_value() ? 1 : 0);
  if (x.has_value()) nested.vars.emplace_back(x);
}

Var Nested<Var>::take(NestedReader& reader) {
  return reader.nested.nesting.counts[reader.count++] == 0 ? Var() : std::move(reader.nested.vars[reader.var++]);
}

void Nested<Masked>::put(const Masked& x, NestedValues& nested) {
  Nested<Var>::put(raw_values(x), nested);
  const bool is_whole = nested.masks == MaskForm::whole || (nested.masks == MaskForm::whole_if_any && has_mask(x));
  Nested<Var>::put(is_whole ? x.valid() : small_mask(x), nested);
  nested.nesting.axis_names.push_back(MaskedAccess::names(x));
}

Masked Nested<Masked>::take(NestedReader& reader) {
  Var values = Nested<Var>::take(reader);
  Var mask = Nested<Var>::take(reader);
  return MaskedAccess::make(std::move(values), std::move(mask), reader.nested.nesting.axis_names[reader.names++]);
}

}  // namespace lacuna::detail
