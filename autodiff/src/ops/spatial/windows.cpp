#include "autodiff/src/ops/spatial/windows.hpp"

#include <cstdlib>

#include "core/src/shape_rules.hpp"

namespace lacuna::detail {
namespace {

using kernels::longest_axis;
using kernels::SlidingAxis;

void require_numbers(std::string_view name, const Dims& numbers, int count, std::int64_t least, bool may_be_open) {
  const auto is_allowed = [&](std::int64_t number) {
    return (number >= least && number <= longest_axis) || (may_be_open && number == any_size);
  };
  if (numbers.size() != count || !std::ranges::all_of(numbers, is_allowed)) {
    fail("the {} {} is not {} numbers from {} to {}", name, list_text(numbers), count, least, longest_axis);
  }
}

// Sliding axes whose extent and count are not yet set.
kernels::Windows unplaced(const Dims& window, const WindowGeometry& geometry) {
  require_numbers("window", window, 2, 1, true);
  require_numbers("stride", numbers_in(geometry.stride), 2, 1, false);
  require_numbers("dilation", numbers_in(geometry.dilation), 2, 1, false);
  require_numbers("padding", numbers_in(geometry.padding), 4, -longest_axis, false);
  const auto sliding = [&](int axis) {
    return SlidingAxis{.extent = any_size,
                       .count = any_size,
                       .taps = window[axis],
                       .stride = numbers_in(geometry.stride)[axis],
                       .dilation = numbers_in(geometry.dilation)[axis],
                       .before = numbers_in(geometry.padding)[axis],
                       .after = numbers_in(geometry.padding)[axis + 2]};
  };
  return {sliding(0), sliding(1)};
}

void require_short(std::int64_t cells) {
  if (cells > longest_axis) fail("an axis of {} cells, padding included, is over the limit of {}", cells, longest_axis);
}

void place(SlidingAxis& sliding, std::int64_t extent, Fit fit) {
  sliding.extent = extent;
  if (extent == any_size || sliding.taps == any_size) return;
  if (extent < 0) fail("the padding leaves an output of {} cells", extent);
  require_short(extent);
  if (!pads_itself(fit) && sliding.travel(fit) < 0) {
    fail("a window that spans {} cells does not fit {}, padding included", sliding.span(),
         extent + sliding.before + sliding.after);
  }
  sliding.place(fit);
  require_short(extent + std::abs(sliding.before) + std::abs(sliding.after));
}

std::int64_t least_extent(SlidingAxis sliding, std::int64_t count, Fit fit) {
  if (count == any_size || sliding.taps == any_size) return any_size;
  require_short(count);
  sliding.count = count;
  return sliding.least_extent(fit);
}

Dims with_plane(const TensorView& x, std::int64_t rows, std::int64_t columns) {
  Dims result(extents(x.shape(), 0, x.rank() - 2));
  result.append(Dims{rows, columns});
  return result;
}

Dims twice(const Dims& numbers) {
  Dims both = numbers;
  both.append(numbers);
  return both;
}

Dims one_for_all(const Dims& numbers, int axes) { return numbers.size() == 1 ? Dims(axes, numbers[0]) : numbers; }

}  // namespace

Dims for_each_axis(std::string_view op, std::string_view name, int axes, const PerAxis& numbers, std::int64_t least) {
  Dims each = one_for_all(numbers.numbers(), axes);
  with_context(op, [&] { require_numbers(name, each, axes, least, false); });
  return each;
}

WindowGeometry geometry_of(std::string_view op, int axes, const PerAxis& stride, const PerAxis& dilation,
                           const Padding& padding, bool ceil_mode) {
  Dims cells = padding.cells().empty() ? Dims(axes, 0) : one_for_all(padding.cells(), axes);
  if (cells.size() == axes) cells = twice(cells);
  with_context(op, [&] { require_numbers("padding", cells, 2 * axes, 0, false); });
  const Fit fit = padding.rule() == Padding::same         ? Fit::same
                  : padding.rule() == Padding::same_lower ? Fit::same_lower
                  : ceil_mode                             ? Fit::ceil
                                                          : Fit::floor;
  return {for_each_axis(op, "stride", axes, stride), for_each_axis(op, "dilation", axes, dilation), cells, fit};
}

Dims last_axes(int count) {
  Dims axes;
  for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  return axes;
}

Integers plane_of(const Integers& sizes) {
  const int rank = sizes.size();
  if (rank < 2) fail("the shape {} has no rows and columns", list_text(IntegersAccess::known(sizes)));
  const Dims plane(std::span(IntegersAccess::known(sizes)).last(2));
  if (!has_unknown(plane)) return plane;
  return IntegersAccess::with_dynamic(plane, IntegersAccess::dynamic(sizes)(Slice{-2}));
}

Dims plane_extents(const TensorView& x) {
  if (x.rank() < 2) fail("the shape {} has no rows and columns", x.shape());
  return Dims(extents(x.shape(), x.rank() - 2, x.rank()));
}

kernels::Windows windows_over(const Dims& image, const Dims& window, const WindowGeometry& geometry) {
  kernels::Windows windows = unplaced(window, geometry);
  place(windows.rows, image[0], geometry.fit);
  place(windows.columns, image[1], geometry.fit);
  return windows;
}

kernels::Windows windows_behind(const TensorView& values, const Dims& image, const Dims& window,
                                const WindowGeometry& geometry) {
  const Dims counts = plane_extents(values);
  Dims size = image;
  if (image.empty()) {
    const kernels::Windows open = unplaced(window, geometry);
    size = {least_extent(open.rows, counts[0], geometry.fit), least_extent(open.columns, counts[1], geometry.fit)};
  } else {
    require_numbers("size", size, 2, 0, true);
  }
  const kernels::Windows windows = windows_over(size, window, geometry);
  if (!extents_agree(windows.rows.count, counts[0]) || !extents_agree(windows.columns.count, counts[1])) {
    fail("an image of {} has {} windows, not {}", list_text(size),
         list_text(Dims{windows.rows.count, windows.columns.count}), list_text(counts));
  }
  return windows;
}

Dims shape_of_windows(const TensorView& x, const kernels::Windows& windows) {
  return with_plane(x, windows.rows.count, windows.columns.count);
}

Dims shape_of_cells(const TensorView& x, const kernels::Windows& windows) {
  return with_plane(x, windows.rows.extent, windows.columns.extent);
}

PerAxis for_one_row(std::string_view op, const PerAxis& numbers, std::int64_t down) {
  const Dims& given = numbers.numbers();
  if (given.size() > 1) fail("{}: a signal has one axis, so give one number and not {}", op, list_text(given));
  return given.empty() ? numbers : PerAxis(down, given[0]);
}

Padding for_one_row(std::string_view op, const Padding& padding) {
  const Dims& cells = padding.cells();
  if (cells.size() > 2) fail("{}: a signal's padding is one number or {{before, after}}, not {}", op, list_text(cells));
  return cells.empty() ? padding : Padding(0, cells[0], 0, cells.back());
}

}  // namespace lacuna::detail
