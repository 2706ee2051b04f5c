#include "ops/src/spatial/blocks.hpp"

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "lacuna/ops/spatial.hpp"
#include "ops/src/overlap.hpp"

namespace lacuna {

using detail::fail;
using detail::Layout;
using detail::list_text;

namespace kernels {
namespace {

void require_images(const Shape& shape) {
  if (shape.rank() < 2) fail("the shape {} has no rows and columns", shape);
}

// Whether two lengths that are not negative fit an extent together.
bool fit(std::int64_t first, std::int64_t second, std::int64_t extent) {
  if (first < 0 || (second < 0 && second != any_size)) return false;
  return extent == any_size || std::max<std::int64_t>(second, 0) <= extent - first;
}

}  // namespace

Layout image_at(const Layout& images, std::span<const std::int64_t> coordinates) {
  require_images(images.shape());
  if (std::ssize(coordinates) > images.shape().rank() - 2) {
    fail("the coordinates {} reach into the rows of {}", list_text(coordinates), images.shape());
  }
  detail::SmallVector<Index, 4> index;
  for (const std::int64_t coordinate : coordinates) index.emplace_back(coordinate);
  return detail::sliced(images, index);
}

Layout block_at(const Layout& images, const Dims& corner, std::int64_t rows, std::int64_t columns) {
  if (corner.size() < 2) fail("the corner {} has no row and column", list_text(corner));
  const Layout image = image_at(images, std::span(corner).first(corner.size() - 2));
  const int down = image.shape().rank() - 2;
  const std::int64_t row = corner[corner.size() - 2];
  if (!fit(row, rows, image.shape().dims()[down]) || !fit(corner.back(), columns, image.shape().dims().back())) {
    fail("a block of {} at row {} and column {} does not lie inside {}", list_text(Dims{rows, columns}), row,
         corner.back(), images.shape());
  }
  return detail::narrowed(detail::narrowed(image, down, row, rows), down + 1, corner.back(), columns);
}

Layout block_under(const TensorView& source, const TensorView& images, const Dims& corner) {
  detail::require_same_dtype(source.dtype(), images.dtype());
  require_images(source.shape());
  const Dims& extents = source.shape().dims();
  Layout block = block_at(images.layout(), corner, extents[source.rank() - 2], extents.back());
  detail::require_broadcast(source.shape(), block.shape());
  return block;
}

void require_one_channel(const Shape& shape, const Dims& corner) {
  if (corner.size() != shape.rank()) {
    fail("the corner {} does not have one coordinate for each axis of {}", list_text(corner), shape);
  }
}

void require_border(const Shape& shape, const Dims& border) {
  const Dims& extents = shape.dims();
  if (border.size() != 4 || detail::has_unknown(border) || !fit(border[0], border[2], extents[shape.rank() - 2]) ||
      !fit(border[1], border[3], extents.back())) {
    fail("the border {} (top, left, bottom, right) does not fit {}", list_text(border), shape);
  }
}

void fill_border(const TensorRef& images, const Dims& border, const TensorView& value) {
  for (int side = 0; side < 4; ++side) {
    const int axis = images.rank() - 2 + side % 2;
    const std::int64_t begin = side < 2 ? 0 : images.shape()[axis] - border[side];
    detail::copy_elements(value, images.with_layout(detail::narrowed(images.layout(), axis, begin, border[side])));
  }
}

}  // namespace kernels

namespace ops {
namespace {

void insert_at(const TensorView& source, const TensorRef& target, const Dims& corner) {
  const TensorRef block = target.with_layout(kernels::block_under(source, target, corner));
  kernels::require_distinct_elements(block);
  if (detail::may_overlap(source, block)) return detail::copy_elements(Tensor::copy_of(source), block);
  detail::copy_elements(source, block);
}

}  // namespace

void insert_spatial(const TensorView& source, const TensorRef& target, std::int64_t row, std::int64_t column,
                    const SpatialOptions& options) {
  const Dims corner = kernels::corner_at(options.image, row, column);
  detail::with_context("ops::insert_spatial", [&] { insert_at(source, target, corner); });
}

void fill_spatial_border(const TensorRef& target, std::int64_t top, std::int64_t left, std::int64_t bottom,
                         std::int64_t right, Scalar value, const SpatialOptions& options) {
  detail::with_context("ops::fill_spatial_border", [&] {
    const TensorRef images = target.with_layout(kernels::image_at(target.layout(), options.image));
    const Dims border{top, left, bottom, right};
    kernels::require_border(images.shape(), border);
    kernels::require_distinct_elements(images);
    kernels::fill_border(images, border, Tensor::full({}, value, target.dtype()));
  });
}

void copy_block(const TensorView& source, const Dims& from, const TensorRef& target, const Dims& to, std::int64_t rows,
                std::int64_t columns) {
  detail::with_context("ops::copy_block", [&] {
    kernels::require_one_channel(source.shape(), from);
    kernels::require_one_channel(target.shape(), to);
    insert_at(source.with_layout(kernels::block_at(source.layout(), from, rows, columns)), target, to);
  });
}

}  // namespace ops
}  // namespace lacuna
