#include "lacuna/autodiff/ordering.hpp"

#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/mask_input.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/ordering.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "ops/src/order/argsort.hpp"

namespace lacuna {
namespace detail {
namespace {

int axis_of(const Call& call) { return resolve_axis(call.attributes.as<SortOrder>().axis, call[0].rank()); }

void infer_argsort(const Call& call, Specs& specs) {
  require_mask(mask_at(call, 1), call[0].shape());
  const int axis = axis_of(call);
  Dims extents = call[0].shape().dims();
  if (const Integers& wanted = call.attributes.as<SortOrder>().count; wanted.size() > 0) {
    const std::int64_t count = one_number_in(wanted);
    std::int64_t& extent = extents[axis];
    if (count != any_size && (count < 0 || (extent != any_size && count > extent))) {
      fail("cannot take {} entries from axis {} of size {}", count, axis, extent);
    }
    extent = count;
  }
  specs.push_back({DType::i64, extents});
}

// (x[, mask])
constexpr Op argsort_op{
    .name = "argsort",
    .inputs = {1, 2},
    .attributes = defaults<SortOrder>,
    .traits = Traits::numbers_axes,
    .infer = infer_argsort,
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::argsort(call[0], mask_at(call, 1), axis_of(call), call.attributes.as<SortOrder>().descending,
                           *out[0]);
        },
};

Var order_of(const Var& x, int axis, bool descending, const Integers& count = {}, const Var& valid = {}) {
  return apply(argsort_op, with_mask({x}, valid), SortOrder{axis, descending, count});
}

Var order_of(const Masked& x, int axis, bool descending, const Integers& count = {}) {
  return with_axis_names(x, [&] { return order_of(raw_values(x), axis, descending, count, small_mask(x)); });
}

// Positions that are hidden where the entries that they picked are.
Var masked_like(Var positions, const Var& /*entries*/) { return positions; }
Masked masked_like(Var positions, const Masked& entries) { return with_values(entries, std::move(positions)); }

template <class X> X sorted(const X& x, int axis, SortOptions options) {
  return with_context("sort", [&] { return take_along_axis(x, order_of(x, axis, options.descending), axis); });
}

template <class X> TopK<X> extremes(const X& x, const Integers& k, int axis, TopKOptions options) {
  return with_context("top_k", [&] {
    const Var order = order_of(x, axis, !options.smallest, require_count(k, "k"));
    const X values = take_along_axis(x, order, axis);
    return TopK<X>{values, masked_like(order, values)};
  });
}

}  // namespace

OpList ordering_ops() { return {&argsort_op}; }

}  // namespace detail

Var sort(const Var& x, int axis, SortOptions options) { return detail::sorted(x, axis, options); }
Masked sort(const Masked& x, int axis, SortOptions options) { return detail::sorted(x, axis, options); }

Var argsort(const Var& x, int axis, SortOptions options) { return detail::order_of(x, axis, options.descending); }
Masked argsort(const Masked& x, int axis, SortOptions options) {
  Var order = detail::order_of(x, axis, options.descending);
  Var mask = detail::has_mask(x) ? take_along_axis(detail::mask_along(x, axis), order, axis) : Var();
  return detail::MaskedAccess::make(std::move(order), std::move(mask), detail::MaskedAccess::names(x));
}

TopK<Var> top_k(const Var& x, const Integers& k, int axis, TopKOptions options) {
  return detail::extremes(x, k, axis, options);
}
TopK<Masked> top_k(const Masked& x, const Integers& k, int axis, TopKOptions options) {
  return detail::extremes(x, k, axis, options);
}

}  // namespace lacuna
