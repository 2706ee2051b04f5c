#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna::detail {
namespace {

constexpr int target = 0;
constexpr int updates = 2;

// Of the updates that land on one place, only the last has any effect.
void replace_gradient(Backward& rule, const IndexedRegion& region) {
  const Var& upstream = rule.upstream();
  if (rule.needs(target)) rule.give(target, region.write(upstream, zeros({}, upstream.dtype()), Combine::replace));
  if (!rule.needs(updates)) return;
  const Var landed = region.read(upstream);
  const Var turn = reshape(arange(prod(shape_of(landed))), sizes_of(landed));
  const Var last_turn = region.write(zeros(rule.sizes(target), DType::i64), turn, Combine::replace);
  rule.give(updates, where(equal(region.read(last_turn), turn), landed, 0));
}

void add_gradient(Backward& rule, const IndexedRegion& region) {
  if (rule.needs(updates)) rule.give(updates, region.read(rule.upstream()));
  rule.give(target, rule.upstream());
}

// An update's slope is the product of the other factors. Dividing by it finds that only if it is not zero, so the
// zeros are kept apart.
void mul_gradient(Backward& rule, const IndexedRegion& region) {
  const Var& factors = rule.input(updates);
  const Var none = zeros_like(rule.upstream());
  const Var unit = ones_like(rule.upstream());
  if (rule.needs(target)) rule.give(target, chain(rule.upstream(), region.write(unit, factors, Combine::mul)));
  if (!rule.needs(updates)) return;

  const Var is_zero = equal(factors, 0);
  const Var nonzeros = where(is_zero, 1, factors);
  const Var nonzero_product = region.read(region.write(rule.input(target), nonzeros, Combine::mul));
  const auto sum_of_others = [&](const Var& terms) {
    return region.read(region.write(none, terms, Combine::add)) - terms;
  };
  // A lone other zero enters as itself and not as a constant, since the second derivative passes through it.
  const Var other_zeros = sum_of_others(cast(is_zero, factors.dtype()));
  const Var lone_zero = where(equal(other_zeros, 1), sum_of_others(where(is_zero, factors, 0)), 0);
  const Var others = nonzero_product / nonzeros * where(equal(other_zeros, 0), 1, lone_zero);
  rule.give(updates, chain(region.read(rule.upstream()), others));
}

// As in `max`, a NaN wins and ties share equally.
void extreme_gradient(Backward& rule, const IndexedRegion& region) {
  const Var result = rule.output();
  const DType dtype = result.dtype();
  const auto wins = [](const Var& term, const Var& winner) { return logical_or(equal(term, winner), is_nan(term)); };
  const Var target_wins = wins(rule.input(target), result);
  const Var update_wins = wins(rule.input(updates), region.read(result));
  const Var share = rule.upstream() / region.write(cast(target_wins, dtype), cast(update_wins, dtype), Combine::add);
  if (rule.needs(target)) rule.give(target, where(target_wins, share, 0));
  if (rule.needs(updates)) rule.give(updates, where(update_wins, region.read(share), 0));
}

}  // namespace

void scatter_gradient(Backward& rule, const IndexedRegion& region, Combine combine) {
  if (combine == Combine::replace) return replace_gradient(rule, region);
  if (combine == Combine::add) return add_gradient(rule, region);
  if (combine == Combine::mul) return mul_gradient(rule, region);
  extreme_gradient(rule, region);
}

}  // namespace lacuna::detail
