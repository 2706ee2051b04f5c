// The mask rule of gathers and scatters: a hidden index reads a hidden entry and writes nothing.
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna::detail {
namespace {

// The axes along which `read` needs a mask in full. Along the others it can stay small.
Dims addressed_axes(const Addressing& addressing, const Shape& indices) {
  if (addressing.form == IndexForm::points) return axis_range(addressing.batch_dims + static_cast<int>(indices[-1]));
  Dims axes = axis_range(addressing.batch_dims);
  axes.push_back(addressing.axis);
  return axes;
}

// The term that changes no result.
Scalar identity(Combine combine, DType dtype) {
  if (combine == Combine::add) return 0;
  if (combine == Combine::mul) return 1;
  return combine == Combine::min ? highest_of(dtype) : lowest_of(dtype);
}

}  // namespace

Masked gather_at(const Masked& x, const Masked& indices, Addressing addressing) {
  const IndexedRegion region{addressing, raw_values(indices), small_mask(indices)};
  Var values = with_axis_names(x, [&] { return region.read(raw_values(x)); });
  Var mask;
  if (has_mask(x) || has_mask(indices)) {
    // A hidden index reads a zero, which in a mask means hidden.
    mask = region.read(mask_or_true_along(x, addressed_axes(addressing, indices.shape())));
  }
  const bool keeps_axes = addressing.form == IndexForm::elements ||
                          (addressing.form == IndexForm::slices && indices.rank() == addressing.batch_dims + 1);
  return MaskedAccess::make(std::move(values), std::move(mask), keeps_axes ? MaskedAccess::names(x) : nullptr);
}

Masked scatter_at(const Masked& x, const Masked& indices, const Masked& updates, Addressing addressing,
                  Combine combine) {
  const IndexedRegion region{addressing, raw_values(indices), small_mask(indices)};
  const bool replaces = combine == Combine::replace;
  const auto terms = [&](const Masked& operand) {
    return replaces ? raw_values(operand) : operand.fill(identity(combine, operand.dtype()));
  };
  Var values = with_axis_names(x, [&] { return region.write(terms(x), terms(updates), combine); });
  Var mask;
  if (has_mask(x) || (replaces && has_mask(updates))) {
    // The slices form can only add, so valid terms are counted and not or-ed.
    const auto counts = [&](const Var& valid) { return replaces ? valid : cast(valid, DType::f32); };
    mask = region.write(counts(x.valid()), counts(mask_or_true(updates)), replaces ? combine : Combine::add);
    if (!replaces) mask = greater(mask, 0);
  }
  return MaskedAccess::make(std::move(values), std::move(mask), MaskedAccess::names(x));
}

}  // namespace lacuna::detail
