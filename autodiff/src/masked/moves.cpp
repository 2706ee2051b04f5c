// The mask rule of every op that moves elements: the mask moves with them.
#include <algorithm>

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/slicing.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/series.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace detail {
namespace {

// For a move that treats each axis alike whatever its extent, so that the mask can stay small.
template <class Move> Masked move_small(const Masked& x, const Move& move) {
  Var values = with_axis_names(x, [&] { return move(raw_values(x)); });
  return MaskedAccess::make(std::move(values), has_mask(x) ? move(small_mask(x)) : Var());
}

Masked named(const Masked& x, AxisNames names) {
  return MaskedAccess::make(raw_values(x), small_mask(x), std::move(names));
}

Integers resolved(const Axes& axes, const Masked& x) {
  return IntegersAccess::resolve(axes, x.rank(), MaskedAccess::names(x).get());
}

// For parts of one rank.
AxisNames names_of_parts(const std::vector<Masked>& parts, std::string_view op) {
  AxisNames joint;
  for (const Masked& part : parts) merge_names(joint, part, part.rank(), op);
  return joint;
}

template <class Join> Masked join(const std::vector<Masked>& parts, const Join& join_plain) {
  std::vector<Var> values;
  std::vector<Var> masks;
  const bool any_mask = std::ranges::any_of(parts, has_mask);
  for (const Masked& part : parts) {
    values.push_back(raw_values(part));
    if (any_mask) masks.push_back(part.valid());
  }
  Var joined = join_plain(values);
  return MaskedAccess::make(std::move(joined), any_mask ? join_plain(masks) : Var());
}

// The names of x with unnamed axes at `axes`, which count in a result of `rank`.
AxisNames names_with_gaps(const Masked& x, const Integers& axes, int rank) {
  if (!names_can_follow(x, axes)) return nullptr;
  const AxisSet added = resolve_axes(IntegersAccess::known(axes), rank);
  Dims sources;
  for (int axis = 0, source = 0; axis < rank; ++axis) sources.push_back(has_axis(added, axis) ? -1 : source++);
  return names_from(x, sources);
}

Masked bordered(const Masked& x, const std::vector<PadWidth>& widths, const Operand& value, bool border_is_valid) {
  Var values = with_axis_names(x, [&] { return pad(raw_values(x), widths, value); });
  Var mask;
  if (has_mask(x) || !border_is_valid) {
    Dims axes;
    for (int axis = x.rank() - static_cast<int>(widths.size()); axis < x.rank(); ++axis) axes.push_back(axis);
    mask = pad(mask_or_true_along(x, axes), widths, border_is_valid);
  }
  return MaskedAccess::make(std::move(values), std::move(mask), MaskedAccess::names(x));
}

}  // namespace

}  // namespace detail

using detail::IntegersAccess;
using detail::MaskedAccess;
using detail::move_both;
using detail::move_small;
using detail::named;
using detail::raw_values;

Masked Masked::slice(std::span<const Index> index) const {
  Var values = detail::with_axis_names(*this, [&] { return values_.slice(index); });
  // The mask grows only along the axes that are cut.
  Dims cut;
  Dims sources;
  int axis = 0;
  const auto is_on_an_axis = [](const Index& entry) {
    return entry.kind == Index::Kind::range || entry.kind == Index::Kind::position;
  };
  for (const Index& entry : index) {
    if (entry.kind == Index::Kind::inserted) sources.push_back(-1);
    if (entry.kind == Index::Kind::rest) {
      for (auto left = rank() - std::ranges::count_if(index, is_on_an_axis); left > 0; --left)
        sources.push_back(axis++);
    }
    if (!is_on_an_axis(entry)) continue;
    if (entry.kind == Index::Kind::range) sources.push_back(axis);
    if (entry.slice.start || entry.slice.stop) cut.push_back(axis);
    ++axis;
  }
  while (axis < rank()) sources.push_back(axis++);
  Var mask = mask_.has_value() ? detail::mask_along(*this, cut).slice(index) : Var();
  return MaskedAccess::make(std::move(values), std::move(mask), detail::names_from(*this, sources));
}

Masked strided_slice(const Masked& x, const Integers& begin, const Integers& end, const Integers& strides,
                     StridedSliceOptions options) {
  return move_both(x, [&](const Var& part) { return strided_slice(part, begin, end, strides, options); });
}

Masked update_slice(const Masked& x, std::span<const Index> index, const Masked& values) {
  Var updated = update_slice(raw_values(x), index, raw_values(values));
  const bool any_mask = detail::has_mask(x) || detail::has_mask(values);
  return MaskedAccess::make(std::move(updated), any_mask ? update_slice(x.valid(), index, values.valid()) : Var(),
                            MaskedAccess::names(x));
}

Masked update_slice(const Masked& x, std::span<const Index> index, const Operand& values) {
  return update_slice(x, index, Masked(values.as(x.dtype())));
}

Masked reshape(const Masked& x, const Integers& shape) {
  return detail::with_axis_names(x,
                                 [&] { return move_both(x, [&](const Var& part) { return reshape(part, shape); }); });
}

Masked flatten(const Masked& x, int first, int last) {
  Var values = detail::with_axis_names(x, [&] { return flatten(raw_values(x), first, last); });
  if (!detail::has_mask(x) || x.rank() == 0) return MaskedAccess::make(std::move(values), detail::small_mask(x));
  Dims merged;
  for (int axis = detail::resolve_axis(first, x.rank()); axis <= detail::resolve_axis(last, x.rank()); ++axis)
    merged.push_back(axis);
  return MaskedAccess::make(std::move(values), flatten(detail::mask_along(x, merged), first, last));
}

Masked broadcast_to(const Masked& x, const Integers& shape) {
  Var values = detail::with_axis_names(x, [&] { return broadcast_to(raw_values(x), shape); });
  auto names = detail::names_with_gaps(x, detail::axis_range(values.rank() - x.rank()), values.rank());
  return MaskedAccess::make(std::move(values), detail::small_mask(x), std::move(names));
}

Masked permute(const Masked& x, const Integers& axes) {
  Masked moved = move_small(x, [&](const Var& part) { return permute(part, axes); });
  if (!detail::names_can_follow(x, axes)) return moved;
  Dims sources = IntegersAccess::known(axes);
  for (std::int64_t& source : sources) source = detail::resolve_axis(source, x.rank());
  return named(moved, detail::names_from(x, sources));
}

Masked transpose(const Masked& x, int first, int second) {
  return permute(x, detail::swapped_axes(x.rank(), first, second));
}

Masked squeeze(const Masked& x, const Axes& axes) {
  const Integers dropped =
      IntegersAccess::is_all(axes) ? Integers(detail::unit_axes(x.shape())) : detail::resolved(axes, x);
  const Masked moved = move_small(x, [&](const Var& part) { return squeeze(part, dropped); });
  return named(moved, detail::names_without(x, dropped));
}

Masked unsqueeze(const Masked& x, const Integers& axes) {
  const Masked moved = move_small(x, [&](const Var& part) { return unsqueeze(part, axes); });
  return named(moved, detail::names_with_gaps(x, axes, moved.rank()));
}

Masked flip(const Masked& x, const Axes& axes) {
  const Integers flipped = detail::resolved(axes, x);
  return named(move_small(x, [&](const Var& part) { return flip(part, flipped); }), MaskedAccess::names(x));
}

Masked tile(const Masked& x, const Integers& repeats) {
  const Masked moved = move_both(x, [&](const Var& part) { return tile(part, repeats); });
  return named(moved, detail::names_with_gaps(x, detail::axis_range(moved.rank() - x.rank()), moved.rank()));
}

Masked windows(const Masked& x, std::int64_t length, WindowsOptions options) {
  const Masked moved = move_both(x, [&](const Var& part) { return windows(part, length, options); });
  return named(moved, detail::names_with_gaps(x, 0, moved.rank()));
}

Masked pad(const Masked& x, const std::vector<PadWidth>& widths, const Operand& value) {
  return detail::bordered(x, widths, value, true);
}

Masked pad_hidden(const Masked& x, const std::vector<PadWidth>& widths) {
  return detail::bordered(x, widths, 0, false);
}

Masked concat(const std::vector<Masked>& parts, int axis) {
  const Masked joined = detail::join(parts, [&](const std::vector<Var>& plain) { return concat(plain, axis); });
  return named(joined, detail::names_of_parts(parts, "concat"));
}

Masked stack(const std::vector<Masked>& parts, int axis) {
  const Masked joined = detail::join(parts, [&](const std::vector<Var>& plain) { return stack(plain, axis); });
  const Masked first = named(parts[0], detail::names_of_parts(parts, "stack"));
  return named(joined, detail::names_with_gaps(first, axis, joined.rank()));
}

std::vector<Masked> split(const Masked& x, const Integers& sizes, int axis) {
  const std::vector<Var> values = detail::with_axis_names(x, [&] { return split(raw_values(x), sizes, axis); });
  // A mask that is the same all along the axis serves every part as it is.
  const bool is_cut =
      detail::has_mask(x) && detail::small_mask(x).shape().dims()[detail::resolve_axis(axis, x.rank())] != 1;
  const std::vector<Var> masks =
      is_cut ? split(detail::mask_along(x, axis), sizes, axis) : std::vector(values.size(), detail::small_mask(x));
  std::vector<Masked> parts;
  for (std::size_t i = 0; i < values.size(); ++i)
    parts.push_back(MaskedAccess::make(values[i], masks[i], MaskedAccess::names(x)));
  return parts;
}

}  // namespace lacuna
