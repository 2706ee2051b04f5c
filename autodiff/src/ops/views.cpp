// Ops that give another layout of their input.
#include "autodiff/src/ops/views.hpp"

#include <algorithm>

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/series.hpp"

namespace lacuna {
namespace detail {

using View = std::optional<Layout>;

namespace {

const Dims& given_shape(const Call& call) { return numbers_in(call.attributes.as<ResultShape>().shape); }
const Dims& given_axes(const Call& call) { return numbers_in(call.attributes.as<AxisList>().axes); }
const Integers& given_axes(const Backward& rule) { return rule.attributes().as<AxisList>().axes; }

void pass_on(Backward& rule) { rule.give(0, rule.upstream()); }

// An op that gives its elements a new shape, and copies them if the strides cannot describe that.
template <Shape (*NewShape)(const Call&)> constexpr Op reshaping(std::string_view name, Attributes (*attributes)()) {
  return {.name = name,
          .attributes = attributes,
          .view = [](const Call& call) { return reshaped(call[0].layout(), NewShape(call)); },
          .infer =
              [](const Call& call, Specs& results) {
                results.push_back({call[0].dtype(), NewShape(call)});
              },
          .kernel = [](const Call& call,
                       Outputs out) { copy_elements(call[0], out[0]->with_layout(Layout(call[0].shape()))); },
          .batched =
              [](BatchedCall& call) {
                // Only one row's own extents can say what a -1 stands for, when there are no rows.
                const Var row = apply(call.op, {like_a_row(call.inputs[0])}, call.attributes);
                return VarList{reshape(call.inputs[0], led_by(call.rows, sizes_of(row)))};
              },
          .gradient = [](Backward& rule) { rule.give(0, reshape(rule.upstream(), rule.sizes())); }};
}

Shape requested_shape(const Call& call) { return resolve_reshape(call[0].shape(), given_shape(call)); }

Shape flattened_shape(const Call& call) {
  const Shape& shape = call[0].shape();
  if (shape.rank() == 0) return {1};
  const auto& range = call.attributes.as<AxisRange>();
  const int first = resolve_axis(range.first, shape.rank());
  const int last = resolve_axis(range.last, shape.rank());
  if (first > last) fail("the first axis, {}, comes after the last, {}", first, last);
  Dims result(extents(shape, 0, first));
  result.push_back(extent_product(shape, first, last + 1));
  result.append(extents(shape, last + 1, shape.rank()));
  return result;
}

constexpr Op reshape_op = reshaping<requested_shape>("reshape", defaults<ResultShape>);
constexpr Op flatten_op = reshaping<flattened_shape>("flatten", defaults<AxisRange>);

Integers inverse_order(const Integers& order) {
  const int rank = order.size();
  if (IntegersAccess::dynamic(order).has_value())
    return argmax(equal(mod(to_var(order), rank), arange(rank)(Slice{}, new_axis)), 1);
  Dims inverse(rank, 0);
  for (int axis = 0; axis < rank; ++axis) inverse[resolve_axis(IntegersAccess::known(order)[axis], rank)] = axis;
  return inverse;
}

constexpr Op permute_op{
    .name = "permute",
    .attributes = defaults<AxisList>,
    .view = [](const Call& call) -> View { return permuted(call[0].layout(), given_axes(call)); },
    .batched =
        [](BatchedCall& call) {
          return VarList{permute(
              call.inputs[0], led_by(Tensor::zeros({}, DType::i64), behind_rows(call.attributes.as<AxisList>().axes)))};
        },
    .gradient = [](Backward& rule) { rule.give(0, permute(rule.upstream(), inverse_order(given_axes(rule)))); },
};

constexpr Op squeeze_op{
    .name = "squeeze",
    .attributes = defaults<AxisList>,
    .traits = Traits::numbers_axes,
    .view = [](const Call& call) -> View {
      const Dims& axes = given_axes(call);
      if (has_unknown(axes) && axes.size() <= call[0].rank()) return open_layout(call[0].rank() - axes.size());
      return squeezed(call[0].layout(), resolve_axes(axes, call[0].rank()));
    },
    .gradient = [](Backward& rule) { rule.give(0, unsqueeze(rule.upstream(), given_axes(rule))); },
};

constexpr Op unsqueeze_op{
    .name = "unsqueeze",
    .attributes = defaults<AxisList>,
    .traits = Traits::numbers_axes,
    .view = [](const Call& call) -> View {
      const Dims& axes = given_axes(call);
      const int rank = call[0].rank() + axes.size();
      return has_unknown(axes) ? open_layout(rank) : unsqueezed(call[0].layout(), resolve_axes(axes, rank));
    },
    .gradient = [](Backward& rule) { rule.give(0, squeeze(rule.upstream(), given_axes(rule))); },
};

constexpr Op flip_op{
    .name = "flip",
    .attributes = defaults<AxisList>,
    .traits = Traits::numbers_axes,
    .view = [](const Call& call) -> View {
      const Dims& axes = given_axes(call);
      return has_unknown(axes) ? call[0].layout() : flipped(call[0].layout(), resolve_axes(axes, call[0].rank()));
    },
    .gradient = [](Backward& rule) { rule.give(0, flip(rule.upstream(), given_axes(rule))); },
};

struct Windows {
  std::int64_t length = 1;
  std::int64_t step = 1;
  Fields fields() { return {{"length", &length}, {"step", &step}}; }
};

View windows_view(const Call& call) {
  const auto [length, step] = call.attributes.as<Windows>();
  if (length < 1 || step < 1) fail("the length and the step must be at least 1, not {} and {}", length, step);
  const Layout& layout = call[0].layout();
  const std::int64_t steps = layout.shape().dims()[resolve_axis(0, call[0].rank())];
  if (steps != any_size && steps < length) fail("a window of {} does not fit in {} steps", length, steps);
  Dims shape{steps == any_size ? any_size : (steps - length) / step + 1, length};
  shape.append(extents(layout.shape(), 1, call[0].rank()));
  if (has_unknown(shape)) return Layout(shape);
  Dims strides{shape[0] > 1 ? layout.strides()[0] * step : 0};
  strides.append(layout.strides());
  return Layout(shape, strides, layout.offset());
}

// [count, length], along the first axis.
Var window_positions(const Var& steps, const Windows& windows) {
  return unsqueeze(arange(0, steps - (windows.length - 1), windows.step), 1) + arange(windows.length);
}

constexpr Op windows_op{
    .name = "windows",
    .attributes = defaults<Windows>,
    .view = windows_view,
    .gradient =
        [](Backward& rule) {
          const Var positions = window_positions(entry_of(rule.sizes(), 0), rule.attributes().as<Windows>());
          rule.give(0, scatter_add(zeros(rule.sizes(), rule.spec().dtype), positions, rule.upstream()));
        },
    .composed = [](std::span<const Var> x, const Attributes& attributes) -> VarList {
      return {take(x[0], window_positions(extent(x[0], 0), attributes.as<Windows>()))};
    },
};

}  // namespace

constexpr Op broadcast_op{
    .name = "broadcast_to",
    .attributes = defaults<ResultShape>,
    .view = [](const Call& call) -> View { return broadcast(call[0].layout(), given_shape(call)); },
    .batched =
        [](BatchedCall& call) {
          const Integers& shape = call.attributes.as<ResultShape>().shape;
          return VarList{broadcast_to(call.lined_up(0, shape.size()), led_by(call.rows, shape))};
        },
    .gradient = pass_on,
};

OpList view_ops() {
  return {&identity_op, &detach_op,  &read_as_op,   &reshape_op, &flatten_op, &broadcast_op,
          &permute_op,  &squeeze_op, &unsqueeze_op, &flip_op,    &windows_op};
}

Dims unit_axes(const Shape& shape) {
  Dims axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dims()[axis] == any_size)
      fail("squeeze: whether axis {} of {} is 1 is not known; list the axes", axis, shape);
    if (shape[axis] == 1) axes.push_back(axis);
  }
  return axes;
}

Var fitted_to(const Var& part, const Var& whole) {
  require_broadcast(part.shape(), whole.shape());
  const Dims& given = part.shape().dims();
  const int added = whole.rank() - part.rank();
  bool in_doubt = !part.shape().is_fixed();
  for (int axis = 0; axis < part.rank(); ++axis) {
    in_doubt = in_doubt || (given[axis] != 1 && whole.shape().dims()[added + axis] == any_size);
  }
  if (!in_doubt) return part;
  if (added == 0 && std::ranges::count(given, 1) == 0) return broadcast_to(part, sizes_of(whole));
  VarList sizes;
  for (int axis = 0; axis < part.rank(); ++axis) {
    sizes.push_back(given[axis] == 1 ? extent(part, axis) : extent(whole, added + axis));
  }
  return broadcast_to(part, integers_from(sizes));
}

Var with_axis_moved(const Var& x, int from, int to) {
  if (from == to) return x;
  Dims order = axis_range(x.rank());
  from < to ? std::rotate(&order[from], &order[from] + 1, &order[to] + 1)
            : std::rotate(&order[to], &order[from], &order[from] + 1);
  return permute(x, order);
}

Dims swapped_axes(int rank, int first, int second) {
  Dims order = axis_range(rank);
  with_context("transpose", [&] { std::swap(order[resolve_axis(first, rank)], order[resolve_axis(second, rank)]); });
  return order;
}

}  // namespace detail

using detail::apply;
using detail::IntegersAccess;

Var reshape(const Var& x, const Integers& shape) { return apply(detail::reshape_op, {x}, detail::ResultShape{shape}); }
Var flatten(const Var& x, int first, int last) {
  return apply(detail::flatten_op, {x}, detail::AxisRange{first, last});
}
Var broadcast_to(const Var& x, const Integers& shape) {
  return apply(detail::broadcast_op, {x}, detail::ResultShape{shape});
}
Var permute(const Var& x, const Integers& axes) { return apply(detail::permute_op, {x}, detail::AxisList{axes}); }
Var transpose(const Var& x, int first, int second) { return permute(x, detail::swapped_axes(x.rank(), first, second)); }
Var unsqueeze(const Var& x, const Integers& axes) { return apply(detail::unsqueeze_op, {x}, detail::AxisList{axes}); }
Var flip(const Var& x, const Axes& axes) {
  return apply(detail::flip_op, {x}, detail::AxisList{IntegersAccess::resolve(axes, x.rank())});
}

Var windows(const Var& x, std::int64_t length, WindowsOptions options) {
  return apply(detail::windows_op, {x}, detail::Windows{length, options.step});
}

Var squeeze(const Var& x, const Axes& axes) {
  if (IntegersAccess::is_all(axes)) return squeeze(x, detail::unit_axes(x.shape()));
  return apply(detail::squeeze_op, {x}, detail::AxisList{IntegersAccess::resolve(axes, x.rank())});
}

Var tile(const Var& x, const Integers& repeats) {
  // Each axis gets a new one in front, which is broadcast and then merged with it.
  const int rank = std::max(x.rank(), repeats.size());
  const Var one = Tensor::full({}, 1, DType::i64);
  detail::VarList spaced;
  detail::VarList repeated;
  detail::VarList merged;
  for (int axis = -rank; axis < 0; ++axis) {
    const Var size = axis >= -x.rank() ? extent(x, axis) : one;
    const Var times = axis >= -repeats.size() ? detail::entry_of(repeats, repeats.size() + axis) : one;
    spaced.append(std::array{one, size});
    repeated.append(std::array{times, size});
    merged.push_back(times * size);
  }
  return detail::with_context([&] { return detail::describe_call("tile", {x}); },
                              [&] {
                                using detail::integers_from;
                                return reshape(broadcast_to(reshape(x, integers_from(spaced)), integers_from(repeated)),
                                               integers_from(merged));
                              });
}

}  // namespace lacuna
