#include "lacuna/autodiff/masked.hpp"

#include <algorithm>

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/print.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {

using detail::describe;
using detail::fail;
using detail::MaskedAccess;
using detail::raw_values;
using detail::small_mask;

Masked::Masked(Var values, const Var& valid) {
  Var fitted = detail::with_context(
      [&] {
        return detail::describe_call("Masked", {values, valid});
      },
      [&] {
        if (valid.dtype() != DType::boolean) fail("the mask must be bool; use a comparison or cast");
        return detail::fitted_to(valid, values);
      });
  *this = MaskedAccess::make(std::move(values), std::move(fitted));
}

Var Masked::valid() const {
  if (!mask_.has_value()) return full(detail::sizes_of(values_), true, DType::boolean);
  return shape().is_fixed() && mask_.shape() == shape() ? mask_ : broadcast_to(mask_, detail::sizes_of(values_));
}

Var Masked::fill(const Operand& replacement) const {
  const Var filler = detail::with_context([&] { return detail::describe_call("fill", {values_}); },
                                          [&] {
                                            const Var value = replacement.as(dtype());
                                            if (value.dtype() != dtype())
                                              fail("{} does not mix with {}; use cast", dtype(), value.dtype());
                                            return detail::fitted_to(value, values_);
                                          });
  // Select, not multiply: a hidden NaN times zero is NaN.
  return mask_.has_value() ? where(mask_, values_, filler) : values_;
}

Masked Masked::fill(const Masked& replacement) const {
  Var values = fill(raw_values(replacement));
  const bool may_have_gaps = mask_.has_value() && detail::has_mask(replacement);
  detail::AxisNames names = names_;
  detail::merge_names(names, replacement, rank(), "fill");
  return MaskedAccess::make(std::move(values), may_have_gaps ? logical_or(mask_, small_mask(replacement)) : Var(),
                            std::move(names));
}

const Var& Masked::single_entry() const {
  if (size() == 1 && !valid().item<bool>()) fail("item: the entry is hidden; use fill to say what a gap means");
  return values_;
}

Masked Masked::rename(const std::vector<std::string>& names) const {
  if (std::ssize(names) != rank())
    fail("rename: {} has {} axes, and {} names {}", describe(values_), rank(), detail::names_text(names), names.size());
  for (const std::string& name : names) {
    if (!name.empty() && std::ranges::count(names, name) > 1) fail("rename: \"{}\" names more than one axis", name);
  }
  return MaskedAccess::make(values_, mask_, std::make_shared<const std::vector<std::string>>(names));
}

std::vector<std::string> Masked::axis_names() const { return names_ ? *names_ : std::vector<std::string>(rank()); }

std::vector<Masked> detail::as_masked(std::initializer_list<MaybeMasked> values) {
  std::vector<Masked> list;
  for (const MaybeMasked& x : values) list.push_back(x.masked());
  return list;
}

Masked mask(const Masked& x, const Var& valid) {
  const Masked narrowed(raw_values(x), valid);
  return MaskedAccess::make(raw_values(x), detail::both(small_mask(x), small_mask(narrowed)), MaskedAccess::names(x));
}

Masked mask_nan(const Var& x) { return MaskedAccess::make(x, equal(x, x)); }
Masked mask_nan(const Masked& x) { return mask(x, equal(raw_values(x), raw_values(x))); }

Masked fix_nan(const Masked& x) { return detail::with_values(x, where(is_nan(raw_values(x)), 0, raw_values(x))); }
Masked detach(const Masked& x) { return detail::with_values(x, detach(raw_values(x))); }

std::string to_string(const Masked& x) {
  const Var& values = raw_values(x);
  if (!values.has_value() || detail::is_symbolic(values) || detail::is_symbolic(small_mask(x)))
    return "masked " + describe(values);
  return detail::to_string_with_gaps(detail::elements_of(values), x.valid().value());
}

}  // namespace lacuna
