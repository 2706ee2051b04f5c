#include "autodiff/src/ops/masks.hpp"

#include <limits>
#include "autodiff/src/ops/reducing.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {

Masked MaskedAccess::make(Var values, Var mask, AxisNames names) {
  Masked x(std::move(values));
  if (mask.has_value() && mask.rank() < x.rank()) mask = unsqueeze(mask, axis_range(x.rank() - mask.rank()));
  x.mask_ = std::move(mask);
  x.names_ = std::move(names);
  return x;
}

Var both(const Var& a, const Var& b) {
  if (!a.has_value()) return b;
  const bool same = TensorAccess::identity(VarAccess::tensor(a)) == TensorAccess::identity(VarAccess::tensor(b));
  return !b.has_value() || same ? a : logical_and(a, b);
}

Var mask_along(const Masked& x, const Integers& axes) {
  const Var& mask = small_mask(x);
  if (!mask.has_value() || !x.shape().is_fixed() || !mask.shape().is_fixed() ||
      IntegersAccess::dynamic(axes).has_value()) {
    return x.valid();
  }
  Dims extents = mask.shape().dims();
  for (const std::int64_t axis : IntegersAccess::known(axes)) extents[resolve_axis(axis, x.rank())] = x.shape()[axis];
  return extents == mask.shape().dims() ? mask : broadcast_to(mask, extents);
}

AxisNames names_from(const Masked& x, const Dims& sources) {
  const AxisNames& names = MaskedAccess::names(x);
  if (!names) return nullptr;
  std::vector<std::string> moved;
  for (const std::int64_t source : sources) moved.push_back(source < 0 ? "" : (*names)[source]);
  return std::make_shared<const std::vector<std::string>>(std::move(moved));
}

void merge_names(AxisNames& joint, const Masked& x, int rank, std::string_view op) {
  const AxisNames& names = MaskedAccess::names(x);
  if (!names || names == joint) return;
  std::vector<std::string> merged = joint ? *joint : std::vector<std::string>(rank);
  auto slot = merged.end() - std::ssize(*names);
  for (const std::string& name : *names) {
    if (!name.empty() && !slot->empty() && *slot != name) {
      fail("{}: the axes {} do not line up with {}", op, names_text(*names), names_text(*joint));
    }
    if (!name.empty()) *slot = name;
    ++slot;
  }
  joint = std::make_shared<const std::vector<std::string>>(std::move(merged));
}

AxisNames names_without(const Masked& x, const Integers& axes) {
  if (!names_can_follow(x, axes)) return nullptr;
  const AxisSet dropped = resolve_axes(IntegersAccess::known(axes), x.rank());
  Dims sources;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!has_axis(dropped, axis)) sources.push_back(axis);
  }
  return names_from(x, sources);
}

Scalar lowest_of(DType dtype) {
  if (is_floating(dtype)) return -std::numeric_limits<double>::infinity();
  return dispatch(dtype, []<class T>() -> Scalar { return std::numeric_limits<T>::lowest(); });
}

Scalar highest_of(DType dtype) {
  if (is_floating(dtype)) return std::numeric_limits<double>::infinity();
  return dispatch(dtype, []<class T>() -> Scalar { return std::numeric_limits<T>::max(); });
}

Var valid_terms(const Masked& x, const Integers& axes, bool keep_dims) {
  return count_valid(small_mask(x), sizes_of(raw_values(x)), axes, keep_dims);
}

Integers numbered_axes(std::string_view op, const Axes& axes, const Masked& x) {
  return with_context(op, [&] { return IntegersAccess::resolve(axes, x.rank(), MaskedAccess::names(x).get()); });
}

Var mask_after(const Masked& x, const Integers& axes, bool keep_dims, Missing missing) {
  if (x.shape().is_fixed() && x.size() > 0) {
    if (!has_mask(x)) return {};
    return missing == Missing::skip ? max(small_mask(x), axes, {keep_dims}) : min(small_mask(x), axes, {keep_dims});
  }
  // There may be no terms at all, which a broadcast mask does not show.
  const Var terms = valid_terms(x, axes, keep_dims);
  if (missing == Missing::skip) return greater(terms, 0);
  return logical_and(greater(terms, 0), equal(terms, valid_terms(Masked(raw_values(x)), axes, keep_dims)));
}

}  // namespace lacuna::detail
