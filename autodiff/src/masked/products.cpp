// The mask rule of products: a hidden factor is a zero, and `Missing` says which results are valid.
#include "lacuna/autodiff/products.hpp"

#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace detail {
namespace {

// For two matrices, or batches of them.
Var product_mask(const Masked& a, const Masked& b, Missing missing) {
  if (missing == Missing::propagate || !has_mask(a) || !has_mask(b)) {
    return both(mask_after(a, -1, true, missing), mask_after(b, -2, true, missing));
  }
  // A term needs both of its factors, so count the pairs.
  return greater(matmul(cast(mask_along(a, -1), DType::f32), cast(mask_along(b, -2), DType::f32)), 0);
}

}  // namespace

Masked masked_matmul(const Masked& a, const Masked& b, MatmulOptions options) {
  return composite("matmul", a, b, [&] {
    Var product = with_axis_names(
        a, [&] { return with_axis_names(b, [&] { return matmul(a.zero_filled(), b.zero_filled()); }); });
    const NoGrad constant;
    Var mask = product_mask(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b, options.missing);
    if (mask.has_value() && a.rank() == 1) mask = squeeze(mask, -2);
    if (mask.has_value() && b.rank() == 1) mask = squeeze(mask, -1);
    return MaskedAccess::make(std::move(product), std::move(mask));
  });
}

}  // namespace detail

Masked linear(const Masked& x, const Var& weight, const Var& bias, MatmulOptions options) {
  Var product = detail::with_axis_names(x, [&] { return linear(x.zero_filled(), weight, bias); });
  return detail::MaskedAccess::make(std::move(product), detail::mask_after(x, -1, true, options.missing),
                                    detail::MaskedAccess::names(x));
}

}  // namespace lacuna
