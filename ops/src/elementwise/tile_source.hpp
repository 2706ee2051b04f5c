#pragma once

#include <algorithm>

#include "core/src/parallel.hpp"
#include "core/src/walk.hpp"
#include "ops/src/elementwise/spread.hpp"

namespace lacuna::kernels {

/// Presents one operand to an inner loop, a tile at a time, as contiguous elements: in place where they are, and
/// otherwise through a buffer. An operand that repeats within a tile, such as a scalar or a bias, is copied once.
class TileSource {
 public:
  /// The bytes of buffer that an operand needs.
  static std::int64_t buffer_bytes(std::int64_t tile, int element_size) { return 2 * tile * element_size; }

  /// `total` is the length of the whole sequence, and `tile` the most that one fetch takes.
  TileSource(const detail::Walk& walk, const std::byte* first, std::int64_t total, std::int64_t tile, std::byte* buffer)
      : walk_(&walk), first_(first), buffer_(buffer), repeats_(!walk.is_flat() && walk.period() <= tile) {
    if (repeats_) walk.read(first, 0, std::min(total, tile + walk.period() - 1), buffer);
  }

  const std::byte* fetch(std::int64_t begin, std::int64_t count) const {
    if (walk_->is_flat()) return first_ + begin * walk_->element_size();
    if (repeats_) return buffer_ + (walk_->period() == 1 ? 0 : begin % walk_->period() * walk_->element_size());
    if (const std::byte* run = walk_->find_run(first_, begin, count)) return run;
    // Whole rows reach past both ends of the tile, for which the buffer must have room.
    const int size = walk_->element_size();
    if (const std::int64_t columns = walk_->repeats_of_each(); can_spread(columns, size) && 2 * columns <= count) {
      const std::int64_t skipped = begin % columns;
      spread(first_ + begin / columns * size, buffer_, detail::ceil_div(skipped + count, columns), columns, size);
      return buffer_ + skipped * size;
    }
    walk_->read(first_, begin, count, buffer_);
    return buffer_;
  }

 private:
  const detail::Walk* walk_;
  const std::byte* first_;
  std::byte* buffer_;
  bool repeats_;
};

}  // namespace lacuna::kernels
