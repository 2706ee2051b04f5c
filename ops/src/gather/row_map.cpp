#include "ops/src/gather/row_map.hpp"

#include <optional>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/shape_rules.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {
namespace {

using detail::extent_product;
using detail::extents;
using detail::fail;
using detail::Scratch;

// Checking and wrapping one index, in the units of `parallel_for`.
constexpr std::int64_t index_cost = 5;

// The extents of the batch axes, each taken from the shape that knows it.
Dims batch_extents(const Shape& table, const Shape& indices, int batch_dims) {
  Dims batch;
  for (int axis = 0; axis < batch_dims; ++axis) {
    const std::int64_t ours = table.dims()[axis];
    const std::int64_t theirs = indices.dims()[axis];
    if (!detail::extents_agree(ours, theirs)) {
      fail("batch axis {} has size {}, but {} in the indices", axis, ours, theirs);
    }
    batch.push_back(ours == any_size ? theirs : ours);
  }
  return batch;
}

std::int64_t checked(std::int64_t index, std::int64_t extent, int axis) {
  return index >= 0 && index < extent ? index : detail::resolve_position(index, extent, axis);
}

// The row that `coordinates` name among `bounds`, which are the extents of the axes from `first_axis` on.
template <class T>
std::int64_t row_at(const T* coordinates, const bool* valid, std::span<const std::int64_t> bounds, int first_axis) {
  const auto depth = static_cast<int>(bounds.size());
  if (valid != nullptr && std::find(valid, valid + depth, false) != valid + depth) return RowMap::nowhere;
  std::int64_t row = 0;
  for (int i = 0; i < depth; ++i) row = row * bounds[i] + checked(coordinates[i], bounds[i], first_axis + i);
  return row;
}

// Reads the indices, as broadcast to `shape`, as `count` points of the table's axes from `first_axis` on.
Scratch<std::int64_t> read_rows(const Indices& indices, const Shape& shape, std::int64_t count,
                                std::span<const std::int64_t> bounds, int first_axis) {
  const Packed values = packed_as(indices.values, shape);
  std::optional<Packed> mask;
  if (indices.valid != nullptr) mask = packed_as(*indices.valid, shape);
  const std::int64_t depth = std::ssize(bounds);
  Scratch<std::int64_t> rows(count);
  const auto read_as = [&]<class T>(const T* coordinates) {
    detail::parallel_for(count, index_cost * depth, [&](std::int64_t begin, std::int64_t end) {
      if (depth == 1 && !mask) {
        const std::int64_t extent = bounds[0];
        for (std::int64_t i = begin; i < end; ++i) rows[i] = checked(coordinates[i], extent, first_axis);
        return;
      }
      for (std::int64_t i = begin; i < end; ++i) {
        rows[i] = row_at(coordinates + i * depth, mask ? mask->data<bool>() + i * depth : nullptr, bounds, first_axis);
      }
    });
  };
  detail::dispatch(indices.values.dtype(), [&]<class T>() {
    if constexpr (Integer<T>) read_as(values.data<T>());
  });
  return rows;
}

// Turns positions along `axis` into rows of the table's axes [first, last), by adding each entry's own coordinates
// along the others.
void add_own_coordinates(RowMap& map, const Shape& table, const Shape& list, int first, int last, int axis) {
  const Scratch<std::int64_t> own(map.count);
  own[0] = 0;
  std::int64_t known = 1;
  for (int other = last - 1; other >= first; known *= list[other--]) {
    const std::int64_t step = other == axis || table[other] == 1 ? 0 : extent_product(table, other + 1, last);
    for (std::int64_t i = known; i < known * list[other]; ++i) own[i] = own[i - known] + step;
  }
  const std::int64_t stride = extent_product(table, axis + 1, last);
  for (std::int64_t batch = 0; batch < map.batches; ++batch) {
    std::int64_t* rows = map.rows.data() + batch * map.count;
    for (std::int64_t i = 0; i < map.count; ++i) {
      if (rows[i] != RowMap::nowhere) rows[i] = rows[i] * stride + own[i];
    }
  }
}

}  // namespace

Shape slices_shape(const Shape& table, const Shape& indices, std::int64_t axis, std::int64_t batch_dims) {
  const int along = detail::resolve_axis(axis, table.rank());
  if (batch_dims < 0 || batch_dims > std::min(along, indices.rank())) {
    fail("batch_dims is {}, but must be at least 0 and at most the axis, {}, and the rank of the indices, {}",
         batch_dims, along, indices.rank());
  }
  const auto batch_rank = static_cast<int>(batch_dims);
  Dims list = batch_extents(table, indices, batch_rank);
  list.append(extents(table, batch_rank, along));
  list.append(extents(indices, batch_rank, indices.rank()));
  list.append(extents(table, along + 1, table.rank()));
  return list;
}

RowMap map_slices(const Shape& table, const Indices& indices, std::int64_t axis, std::int64_t batch_dims) {
  const int along = detail::resolve_axis(axis, table.rank());
  const auto batch_rank = static_cast<int>(batch_dims);
  const Shape& shape = indices.values.shape();
  return {.batches = extent_product(table, 0, batch_rank),
          .repeats = extent_product(table, batch_rank, along),
          .count = extent_product(shape, batch_rank, shape.rank()),
          .height = table[along],
          .width = extent_product(table, along + 1, table.rank()),
          .rows = read_rows(indices, shape, shape.size(), extents(table, along, along + 1), along)};
}

Shape elements_shape(const Shape& table, const Shape& indices, std::int64_t axis) {
  const int along = detail::resolve_axis(axis, table.rank());
  if (indices.rank() != table.rank()) {
    fail("the indices have rank {}, not {}; use unsqueeze to line up their axes", indices.rank(), table.rank());
  }
  Dims others = table.dims();
  others[along] = 1;
  return detail::with_context("apart from the indexed axis", [&] { return detail::broadcast_shapes(others, indices); });
}

RowMap map_elements(const Shape& table, const Indices& indices, std::int64_t axis) {
  const int along = detail::resolve_axis(axis, table.rank());
  const Shape& shape = indices.values.shape();
  const Shape list = elements_shape(table, shape, axis);

  // Leading axes that the table has in full are a batch, and trailing ones that share an index make up a row.
  int first = 0;
  while (first < along && table[first] == list[first]) ++first;
  int last = table.rank();
  while (last > along + 1 && shape[last - 1] == 1) --last;
  Dims heads(extents(list, 0, last));
  heads.resize(list.rank(), 1);
  const Shape head_shape(std::move(heads));

  RowMap map{.batches = extent_product(list, 0, first),
             .count = extent_product(list, first, last),
             .height = extent_product(table, first, last),
             .width = extent_product(table, last, table.rank()),
             .rows = read_rows(indices, head_shape, head_shape.size(), extents(table, along, along + 1), along)};
  if (last - first > 1 && head_shape.size() > 0) add_own_coordinates(map, table, list, first, last, along);
  return map;
}

Shape points_shape(const Shape& table, const Shape& indices, std::int64_t batch_dims) {
  if (table.rank() == 0) fail("a scalar has no axes to index");
  if (indices.rank() == 0) fail("the indices need a last axis that holds coordinates");
  if (batch_dims < 0 || batch_dims >= std::min(table.rank(), indices.rank())) {
    fail("batch_dims is {}, but must be at least 0 and below both ranks, {} and {}", batch_dims, table.rank(),
         indices.rank());
  }
  const auto batch_rank = static_cast<int>(batch_dims);
  const std::int64_t depth = indices.dims().back();
  if (depth == any_size) fail("the last axis of the indices needs a fixed size, since it sets the result's rank");
  if (depth > table.rank() - batch_rank) {
    fail("the indices have {} coordinates, but there are only {} axes to index", depth, table.rank() - batch_rank);
  }
  Dims list = batch_extents(table, indices, batch_rank);
  list.append(extents(indices, batch_rank, indices.rank() - 1));
  list.append(extents(table, batch_rank + static_cast<int>(depth), table.rank()));
  return list;
}

RowMap map_points(const Shape& table, const Indices& indices, std::int64_t batch_dims) {
  const Shape& shape = indices.values.shape();
  const auto first = static_cast<int>(batch_dims);
  const auto last = static_cast<int>(first + shape[-1]);
  const std::int64_t points = extent_product(shape, 0, shape.rank() - 1);
  return {.batches = extent_product(table, 0, first),
          .count = extent_product(shape, first, shape.rank() - 1),
          .height = extent_product(table, first, last),
          .width = extent_product(table, last, table.rank()),
          .rows = read_rows(indices, shape, points, extents(table, first, last), first)};
}

}  // namespace lacuna::kernels
