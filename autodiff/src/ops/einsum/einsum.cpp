#include "lacuna/autodiff/einsum.hpp"

#include <algorithm>
#include <array>

#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/einsum/diagonal.hpp"
#include "autodiff/src/ops/einsum/equation.hpp"
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

std::optional<Layout> diagonal_layout(const Call& call) {
  const Layout& layout = call[0].layout();
  const auto [first, second] = call.attributes.as<Diagonal>();
  const int kept = resolve_axis(first, call[0].rank());
  const int dropped = resolve_axis(second, call[0].rank());
  if (kept >= dropped) fail("axis {} must come before axis {}", kept, dropped);
  Dims extents = layout.shape().dims();
  Dims strides = layout.strides();
  if (!extents_agree(extents[kept], extents[dropped])) {
    fail("axes {} and {} have different sizes, {} and {}", kept, dropped, extents[kept], extents[dropped]);
  }
  strides[kept] += strides[dropped];
  for (Dims* list : {&extents, &strides}) {
    std::shift_left(list->begin() + dropped, list->end(), 1);
    list->pop_back();
  }
  return Layout(std::move(extents), std::move(strides), layout.offset());
}

void diagonal_gradient(Backward& rule) {
  const int rank = rule.spec().shape.rank();
  const auto [first, second] = rule.attributes().as<Diagonal>();
  const int kept = resolve_axis(first, rank);
  const int dropped = resolve_axis(second, rank);
  Dims others;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != kept) others.push_back(axis);
  }
  const Var positions = unsqueeze(arange(extent(rule.upstream(), kept)), others);
  const IndexedRegion diagonal{{IndexForm::elements, dropped}, positions};
  rule.give(0, diagonal.write(rule.take_total(0), unsqueeze(rule.upstream(), dropped), Combine::add));
}

// The entries whose coordinates on two axes are equal. They lie along the first, and the second is dropped.
constexpr Op diagonal_op{
    .name = "diagonal",
    .attributes = defaults<Diagonal>,
    .traits = Traits::numbers_axes,
    .view = diagonal_layout,
    .gradient = diagonal_gradient,
};

// Those of `labels` that are, or are not, among `others`.
Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !contains(others, label); });
  return labels;
}
Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return contains(others, label); });
  return labels;
}

// A value with a different label on each axis.
struct Factor {
  Var value;
  Labels labels;

  Dims axes_of(const Labels& some) const {
    Dims axes;
    for (const char label : some) axes.push_back(static_cast<std::int64_t>(labels.find(label)));
    return axes;
  }
  Integers sizes(const Labels& some) const { return picked(sizes_of(value), axes_of(some)); }
  Var arranged(const Labels& order) const { return order == labels ? value : permute(value, axes_of(order)); }

  // In the given order, with an axis of extent 1 for each label that it lacks.
  Var aligned(const Labels& order) const {
    return unsqueeze(arranged(among(order, labels)), Factor{{}, order}.axes_of(without(order, labels)));
  }

  Factor summed_to(const Labels& kept) const {
    const Labels summed = without(labels, kept);
    return summed.empty() ? *this : Factor{sum(value, axes_of(summed)), among(labels, kept)};
  }
};

Factor on_diagonals(Var value, Labels labels) {
  for (std::size_t axis = labels.size(); axis-- > 0;) {
    const std::size_t first = labels.find(labels[axis]);
    if (first == axis) continue;
    value = apply(diagonal_op, {value}, Diagonal{static_cast<std::int64_t>(first), static_cast<std::int64_t>(axis)});
    labels.erase(axis, 1);
  }
  return {std::move(value), std::move(labels)};
}

// Checks that each label has one extent, and drops the axes of extent 1 that broadcast against a longer one.
void drop_broadcast_axes(std::vector<Factor>& factors) {
  std::array<std::int64_t, 'z' + 1> extents{};
  extents.fill(1);
  for (const Factor& factor : factors) {
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      const std::int64_t extent = factor.value.shape().dims()[axis];
      std::int64_t& seen = extents[static_cast<unsigned char>(factor.labels[axis])];
      if (extent == 1) continue;
      if (seen != 1 && !extents_agree(seen, extent)) {
        fail("{} has both size {} and size {}", label_text(factor.labels[axis]), seen, extent);
      }
      if (seen == 1 || seen == any_size) seen = extent;
    }
  }
  for (Factor& factor : factors) {
    Labels dropped;
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      const char label = factor.labels[axis];
      if (factor.value.shape().dims()[axis] == 1 && extents[static_cast<unsigned char>(label)] != 1) dropped += label;
    }
    if (!dropped.empty()) factor = {squeeze(factor.value, factor.axes_of(dropped)), without(factor.labels, dropped)};
  }
}

// Merges `count` axes from `first` into one, or inserts one if there are none.
Var merged(const Var& x, std::size_t first, std::size_t count) {
  if (count == 0) return unsqueeze(x, first);
  return count == 1 ? x : flatten(x, static_cast<int>(first), static_cast<int>(first + count - 1));
}

// [batch..., rows..., columns...] as [batch..., rows, columns].
Var as_matrices(const Var& x, const Labels& batch, const Labels& rows, const Labels& columns) {
  return merged(merged(x, batch.size() + rows.size(), columns.size()), batch.size(), rows.size());
}

// The product of two factors, summed over the labels that are not `needed`.
Factor contracted(const Factor& left, const Factor& right, const Labels& needed) {
  const Factor a = left.summed_to(needed + right.labels);
  const Factor b = right.summed_to(needed + left.labels);
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels inner = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Labels result = batch + rows + columns;

  // Without a matrix on either side, or with integers, there is nothing for matmul to gain.
  if (inner.empty() || (rows.empty() && columns.empty()) || !is_floating(a.value.dtype())) {
    const Labels all = result + inner;
    return Factor{a.aligned(all) * b.aligned(all), all}.summed_to(result);
  }
  Var second = b.arranged(batch + inner + columns);
  if (inner.size() > 1) {
    // Once merged, extents that a recording could not compare would pass if only their products agreed.
    second = broadcast_to(second, joined(b.sizes(batch), joined(a.sizes(inner), b.sizes(columns))));
  }
  const Var product = matmul(as_matrices(a.arranged(batch + rows + inner), batch, rows, inner),
                             as_matrices(second, batch, inner, columns));
  if (rows.size() == 1 && columns.size() == 1) return {product, result};
  const Integers batch_sizes = picked(sizes_of(product), axis_range(static_cast<int>(batch.size())));
  return {reshape(product, joined(batch_sizes, joined(a.sizes(rows), b.sizes(columns)))), result};
}

Var evaluate(std::string_view text, const std::vector<Var>& operands) {
  std::vector<int> ranks;
  for (const Var& operand : operands) {
    require_same_dtype(operands[0].dtype(), operand.dtype());
    ranks.push_back(operand.rank());
  }
  const Equation equation = parse_equation(text, ranks);
  std::vector<Factor> factors;
  for (std::size_t i = 0; i < operands.size(); ++i) factors.push_back(on_diagonals(operands[i], equation.operands[i]));
  drop_broadcast_axes(factors);

  // The labels that matter once each factor has been multiplied in.
  std::vector<Labels> needed(factors.size(), equation.output);
  for (std::size_t i = factors.size() - 1; i > 0; --i)
    needed[i - 1] = needed[i] + without(factors[i].labels, needed[i]);

  Factor product = factors[0];
  for (std::size_t i = 1; i < factors.size(); ++i) product = contracted(product, factors[i], needed[i]);
  return product.summed_to(equation.output).arranged(equation.output);
}

}  // namespace

OpList einsum_ops() { return {&diagonal_op}; }

}  // namespace detail

Var einsum(std::string_view equation, const std::vector<Var>& operands) {
  try {
    return detail::evaluate(equation, operands);
  } catch (const Error&) {
    detail::rethrow_about(detail::describe_call(fmt::format("einsum {:?} ", equation), detail::Inputs(operands)));
  }
}

Masked einsum(std::string_view equation, const std::vector<Masked>& operands, MatmulOptions options) {
  const auto einsum_of = [&](const auto& part) {
    std::vector<Var> parts(operands.size());
    std::ranges::transform(operands, parts.begin(), part);
    return einsum(equation, parts);
  };
  Var values = einsum_of([](const Masked& x) { return x.zero_filled(); });
  // Even without masks, a sum of no terms is hidden.
  const auto is_whole = [](const Masked& x) { return !detail::has_mask(x) && x.shape().is_fixed() && x.size() > 0; };
  if (std::ranges::all_of(operands, is_whole)) return Masked(std::move(values));

  // The same sum over the masks counts the valid terms. Comparing two counts needs them exact.
  const bool skips = options.missing == Missing::skip;
  const DType dtype = skips ? DType::f32 : DType::f64;
  const Var valid_terms = einsum_of([&](const Masked& x) { return cast(x.valid(), dtype); });
  if (skips) return detail::MaskedAccess::make(std::move(values), greater(valid_terms, 0));
  const Var all_terms =
      einsum_of([&](const Masked& x) { return ones(detail::sizes_of(detail::raw_values(x)), dtype); });
  return detail::MaskedAccess::make(std::move(values), equal(valid_terms, maximum(all_terms, 1)));
}

}  // namespace lacuna
