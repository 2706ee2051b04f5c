#include "core/src/views.hpp"

#include <algorithm>
#include <bit>

#include "core/src/fail.hpp"

namespace lacuna::detail {
namespace {

// Collects a layout axis by axis.
struct Builder {
  std::int64_t offset;
  Dims extents = {};
  Dims strides = {};

  void add(std::int64_t extent, std::int64_t stride) {
    extents.push_back(extent);
    strides.push_back(stride);
  }
  void keep(const Layout& layout, int axis) { add(layout.shape().dims()[axis], layout.strides()[axis]); }
  Layout finish() { return {std::move(extents), std::move(strides), offset}; }
};

void add_range(Builder& result, const Slice& slice, std::int64_t extent, std::int64_t stride) {
  if (slice.step == 0) fail("a slice's step cannot be 0");
  if (extent == any_size || slice.start == any_size || slice.stop == any_size || slice.step == any_size) {
    return result.add(any_size, 0);
  }
  // Going backwards, -1 is the position before the first.
  const bool forwards = slice.step > 0;
  const std::int64_t low = forwards ? 0 : -1;
  const std::int64_t high = forwards ? extent : extent - 1;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(slice.start, forwards ? low : high);
  const std::int64_t stop = bound(slice.stop, forwards ? high : low);
  const std::int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const std::int64_t distance = forwards ? stop - start : start - stop;
  const std::int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  if (count > 0) result.offset += start * stride;
  result.add(count, count > 1 ? stride * step : stride);
}

}  // namespace

Layout::Layout(const Shape& shape) : shape_(shape), strides_(shape.rank(), 0) {
  if (!shape.is_fixed()) return;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides_[axis] = stride;
    stride *= shape.dims()[axis];
  }
}

Layout::Layout(Shape shape, Dims strides, std::int64_t offset)
    : shape_(std::move(shape)), strides_(std::move(strides)), offset_(offset) {
  if (strides_.size() != shape_.rank()) fail("{} strides were given for the shape {}", strides_.size(), shape_);
  if (!shape_.is_fixed()) return;
  if (shape_.size() == 0) {
    offset_ = 0;
    return;
  }
  std::int64_t expected = 1;
  for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = shape_.dims()[axis];
    contiguous_ = contiguous_ && (extent == 1 || strides_[axis] == expected);
    expected *= extent;
  }
}

Layout sliced(const Layout& layout, std::span<const Index> index) {
  using Kind = Index::Kind;
  const auto count = [&](Kind kind) { return std::ranges::count(index, kind, &Index::kind); };
  const int rank = layout.shape().rank();
  const std::int64_t named = count(Kind::range) + count(Kind::position);
  if (count(Kind::rest) > 1) fail("an index may have only one ellipsis");
  if (named > rank) fail("{} indices are too many for the shape {}", named, layout.shape());

  Builder result{layout.offset()};
  int axis = 0;
  for (const Index& entry : index) {
    if (entry.kind == Kind::inserted) {
      result.add(1, 0);
    } else if (entry.kind == Kind::rest) {
      for (std::int64_t i = named; i < rank; ++i) result.keep(layout, axis++);
    } else {
      const std::int64_t extent = layout.shape().dims()[axis];
      const std::int64_t stride = layout.strides()[axis];
      if (entry.kind == Kind::range) {
        add_range(result, entry.slice, extent, stride);
      } else if (extent != any_size && entry.slice.start != any_size) {
        result.offset += resolve_position(entry.slice.start.value_or(0), extent, axis) * stride;
      }
      ++axis;
    }
  }
  while (axis < rank) result.keep(layout, axis++);
  return result.finish();
}

Layout narrowed(const Layout& layout, int axis, std::int64_t begin, std::int64_t length) {
  Dims extents = layout.shape().dims();
  extents[axis] = length;
  return {std::move(extents), layout.strides(), layout.offset() + begin * layout.strides()[axis]};
}

Layout permuted(const Layout& layout, const Dims& axes) {
  const int rank = layout.shape().rank();
  if (axes.size() != rank) fail("the order {} does not have one entry for each of {} axes", list_text(axes), rank);
  if (has_unknown(axes)) return Layout(Dims(rank, any_size));
  resolve_axes(axes, rank);
  Builder result{layout.offset()};
  for (const std::int64_t axis : axes) result.keep(layout, resolve_axis(axis, rank));
  return result.finish();
}

Layout broadcast(const Layout& layout, const Shape& shape) {
  require_broadcast(layout.shape(), shape);
  const int added = shape.rank() - layout.shape().rank();
  Dims strides(shape.rank(), 0);
  for (int axis = 0; axis < layout.shape().rank(); ++axis) {
    if (layout.shape().dims()[axis] != 1) strides[added + axis] = layout.strides()[axis];
  }
  return {shape, std::move(strides), layout.offset()};
}

Layout flipped(const Layout& layout, AxisSet axes) {
  Builder result{layout.offset()};
  for (int axis = 0; axis < layout.shape().rank(); ++axis) {
    add_range(result, {.step = has_axis(axes, axis) ? -1 : 1}, layout.shape().dims()[axis], layout.strides()[axis]);
  }
  return result.finish();
}

Layout squeezed(const Layout& layout, AxisSet axes) {
  Builder result{layout.offset()};
  for (int axis = 0; axis < layout.shape().rank(); ++axis) {
    const std::int64_t extent = layout.shape().dims()[axis];
    if (!has_axis(axes, axis)) {
      result.keep(layout, axis);
    } else if (!extents_agree(extent, 1)) {
      fail("axis {} has size {}, not 1", axis, extent);
    }
  }
  return result.finish();
}

Layout unsqueezed(const Layout& layout, AxisSet axes) {
  Builder result{layout.offset()};
  for (int axis = 0, old_axis = 0; axis < layout.shape().rank() + std::popcount(axes); ++axis) {
    if (has_axis(axes, axis)) {
      result.add(1, 0);
    } else {
      result.keep(layout, old_axis++);
    }
  }
  return result.finish();
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  if (layout.is_contiguous() || !shape.is_fixed()) return Layout(shape, Layout(shape).strides(), layout.offset());
  // From the innermost axis out, each new extent is cut from a run of old axes that are evenly spaced.
  const Dims& old_extents = layout.shape().dims();
  Dims strides(shape.rank(), 0);
  int old_axis = old_extents.size() - 1;
  std::int64_t run = 1;
  std::int64_t stride = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (; run % shape[axis] != 0; --old_axis) {
      if (old_extents[old_axis] == 1) continue;
      if (run == 1) stride = layout.strides()[old_axis];
      if (layout.strides()[old_axis] != stride * run) return std::nullopt;
      run *= old_extents[old_axis];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return Layout(shape, std::move(strides), layout.offset());
}

}  // namespace lacuna::detail
