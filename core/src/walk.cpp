#include "core/src/walk.hpp"

#include <algorithm>
#include <cstring>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"

namespace lacuna::detail {
namespace {

// Small planes are gone through once for each of their rows, so no more at a time than stay in the cache.
constexpr std::int64_t most_planes = 128;

// Rows of equal length. Strides are in bytes.
template <class Byte> struct Block {
  Byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};
using Source = Block<const std::byte>;
using Target = Block<std::byte>;

// Copies rows of `Piece` to `2 * Piece` bytes as two pieces that may overlap, which beats a call to memcpy.
template <int Piece> void copy_short_rows(Source from, Target to, std::int64_t rows, std::int64_t bytes) {
  for (; rows > 0; --rows, from.data += from.row_stride, to.data += to.row_stride) {
    std::memcpy(to.data, from.data, Piece);
    std::memcpy(to.data + bytes - Piece, from.data + bytes - Piece, Piece);
  }
}

void copy_rows(Source from, Target to, std::int64_t rows, std::int64_t bytes) {
  if (bytes < 2) return copy_short_rows<1>(from, to, rows, bytes);
  if (bytes < 4) return copy_short_rows<2>(from, to, rows, bytes);
  if (bytes < 8) return copy_short_rows<4>(from, to, rows, bytes);
  if (bytes < 16) return copy_short_rows<8>(from, to, rows, bytes);
  if (bytes <= 32) return copy_short_rows<16>(from, to, rows, bytes);
  if (bytes <= 64) return copy_short_rows<32>(from, to, rows, bytes);
  for (; rows > 0; --rows, from.data += from.row_stride, to.data += to.row_stride) {
    std::memcpy(to.data, from.data, bytes);
  }
}

// Fills each row with its one source element, as when a point's mask covers its three coordinates.
template <class Word> void fill_rows(Source from, Target to, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t size = sizeof(Word);
  constexpr std::int64_t burst = size == 1 ? 8 : 16 / size;
  const auto fill_burst = [](std::byte* target, const void* source) {
    Word word;
    std::memcpy(&word, source, size);
    // Multiplying by 0x0101..., or its like for wider words, repeats the word within a register.
    const std::uint64_t repeated = word * (~std::uint64_t{0} / static_cast<Word>(~Word{0}));
    for (std::int64_t at = 0; at < burst * size; at += sizeof repeated)
      std::memcpy(target + at, &repeated, sizeof repeated);
  };
  if (to.row_stride == columns * size) {
    // What a row's last store spills is overwritten by the next rows, so the last few are left to the loop below.
    if (columns <= burst) {
#pragma GCC unroll 8
      for (; rows > burst; --rows, from.data += from.row_stride, to.data += to.row_stride)
        fill_burst(to.data, from.data);
    }
    for (; rows > burst; --rows, from.data += from.row_stride, to.data += to.row_stride) {
      Word word;
      std::memcpy(&word, from.data, size);
      for (std::int64_t at = 0; at < columns; at += 2 * burst) {
        fill_burst(to.data + at * size, &word);
        fill_burst(to.data + (at + burst) * size, &word);
      }
    }
  }
  for (; rows > 0; --rows, from.data += from.row_stride, to.data += to.row_stride) {
    Word word;
    std::memcpy(&word, from.data, size);
    for (std::int64_t column = 0; column < columns; ++column) std::memcpy(to.data + column * size, &word, size);
  }
}

template <class Word> void copy_words(Source from, Target to, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t size = sizeof(Word);
  if (to.column_stride == size && from.column_stride == size) return copy_rows(from, to, rows, columns * size);
  if (to.column_stride == size && from.column_stride == 0) return fill_rows<Word>(from, to, rows, columns);
  // Narrow strips keep the lines of a transposed source in the cache from one row to the next.
  constexpr std::int64_t strip = 16;
  for (std::int64_t first = 0; first < columns; first += strip) {
    const std::int64_t last = std::min(first + strip, columns);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = first; column < last; ++column) {
        std::memcpy(to.data + row * to.row_stride + column * to.column_stride,
                    from.data + row * from.row_stride + column * from.column_stride, size);
      }
    }
  }
}

void copy_block(Source from, Target to, std::int64_t rows, std::int64_t columns, int element_size) {
  if (element_size == 4) return copy_words<std::uint32_t>(from, to, rows, columns);
  if (element_size == 8) return copy_words<std::uint64_t>(from, to, rows, columns);
  copy_words<std::uint8_t>(from, to, rows, columns);
}

std::pair<const std::byte*, const std::byte*> address_range(const TensorView& view) {
  const int size = size_of(view.dtype());
  const std::byte* low = view.bytes();
  const std::byte* high = low + size;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t reach = (view.shape()[axis] - 1) * view.strides()[axis] * size;
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

}  // namespace

Walk::Walk(const Layout& layout, const Shape& shape, int element_size) : element_size_(element_size) {
  const int added = shape.rank() - layout.shape().rank();
  std::int64_t covered = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = shape.dims()[axis];
    if (extent == 1) continue;
    const bool repeats = axis < added || layout.shape().dims()[axis - added] == 1;
    const std::int64_t stride = repeats ? 0 : layout.strides()[axis - added] * element_size;
    if (!extents_.empty() && stride == strides_.back() * extents_.back()) {
      extents_.back() *= extent;
    } else {
      extents_.push_back(extent);
      strides_.push_back(stride);
    }
    covered *= extent;
    if (stride != 0) period_ = covered;
  }
  extents_.resize(std::max(extents_.size(), 2), 1);
  strides_.resize(extents_.size(), element_size);
}

const std::byte* Walk::find_run(const std::byte* first, std::int64_t begin, std::int64_t count) const {
  if (strides_[0] != element_size_ || count > extents_[0] || begin % extents_[0] + count > extents_[0]) return nullptr;
  for (int axis = 0; begin > 0; begin /= extents_[axis++]) first += begin % extents_[axis] * strides_[axis];
  return first;
}

// Calls `visit(block, elements done, rows, columns, elements from row to row)` for blocks that cover the range.
// The columns lie along the innermost axis.
template <class Byte, class Visit>
void Walk::for_each_block(Byte* first, std::int64_t begin, std::int64_t count, const Visit& visit) const {
  if (count == 0) return;
  // Where the two innermost axes are both short, blocks of them would be all overhead, so the rows go along the third.
  const std::int64_t plane = extents_[0] * extents_[1];
  const bool has_small_planes = extents_.size() > 2 && plane <= 32 && extents_[2] > extents_[1];
  Dims position(extents_.size(), 0);
  for (int axis = 0; begin > 0; begin /= extents_[axis++]) position[axis] = begin % extents_[axis];
  for (std::int64_t done = 0; done < count;) {
    Byte* place = first;
    for (int axis = 0; axis < position.size(); ++axis) place += position[axis] * strides_[axis];
    if (has_small_planes && position[0] == 0 && position[1] == 0 && count - done >= plane) {
      const std::int64_t planes = std::min({extents_[2] - position[2], (count - done) / plane, most_planes});
      for (std::int64_t row = 0; row < extents_[1]; ++row) {
        visit(Block<Byte>{place + row * strides_[1], strides_[2], strides_[0]}, done + row * extents_[0], planes,
              extents_[0], plane);
      }
      done += planes * plane;
      position[2] += planes;
    } else {
      const std::int64_t columns = std::min(extents_[0] - position[0], count - done);
      const std::int64_t rows =
          columns < extents_[0] ? 1 : std::min(extents_[1] - position[1], (count - done) / columns);
      visit(Block<Byte>{place, strides_[1], strides_[0]}, done, rows, columns, columns);
      done += rows * columns;
      position[0] = 0;
      position[1] += rows;
    }
    for (int axis = 1; axis + 1 < position.size(); ++axis) {
      if (position[axis] < extents_[axis]) continue;
      position[axis] = 0;
      ++position[axis + 1];
    }
  }
}

void Walk::read(const std::byte* first, std::int64_t begin, std::int64_t count, std::byte* buffer) const {
  const int size = element_size_;
  for_each_block(first, begin, count,
                 [&](Source from, std::int64_t done, std::int64_t rows, std::int64_t columns, std::int64_t pitch) {
                   copy_block(from, {buffer + done * size, pitch * size, size}, rows, columns, size);
                 });
}

void Walk::write(std::byte* first, std::int64_t begin, std::int64_t count, const std::byte* buffer) const {
  const int size = element_size_;
  for_each_block(first, begin, count,
                 [&](Target to, std::int64_t done, std::int64_t rows, std::int64_t columns, std::int64_t pitch) {
                   copy_block({buffer + done * size, pitch * size, size}, to, rows, columns, size);
                 });
}

void copy_elements(const TensorView& from, const TensorRef& to) {
  const int size = size_of(to.dtype());
  const Walk source(from.layout(), to.shape(), size);
  const Walk target(to);
  parallel_for(to.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    if (target.is_flat()) return source.read(from.bytes(), begin, end - begin, to.bytes() + begin * size);
    if (source.is_flat()) return target.write(to.bytes(), begin, end - begin, from.bytes() + begin * size);
    constexpr std::int64_t tile = 2048;
    const Scratch<std::byte> buffer(tile * size);
    for (; begin < end; begin += tile) {
      source.read(from.bytes(), begin, std::min(tile, end - begin), buffer.data());
      target.write(to.bytes(), begin, std::min(tile, end - begin), buffer.data());
    }
  });
}

bool may_overlap(const TensorView& a, const TensorView& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const auto [a_low, a_high] = address_range(a);
  const auto [b_low, b_high] = address_range(b);
  return std::less{}(a_low, b_high) && std::less{}(b_low, a_high);
}

}  // namespace lacuna::detail
