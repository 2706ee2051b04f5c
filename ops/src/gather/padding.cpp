#include "ops/src/gather/padding.hpp"

#include <algorithm>

#include "core/src/fail.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"

namespace lacuna::kernels {

std::int64_t padded_extent(std::int64_t extent, std::int64_t before, std::int64_t after) {
  if (extent == any_size || before == any_size || after == any_size) return any_size;
  if (std::min(before, after) < -extent || detail::add_extents(extent, before) < -after) {
    detail::fail("the widths {} and {} remove more than an axis of size {} holds", before, after, extent);
  }
  return detail::add_extents(extent + before, after);
}

void pad(const TensorView& x, const TensorView& value, const Dims& before, const TensorRef& out) {
  if (out.size() == 0) return;
  // Axis by axis, fill the two borders of the part that is left, and then narrow it to what lies between them.
  detail::Layout source = x.layout();
  detail::Layout target = out.layout();
  for (int i = 0; i < before.size(); ++i) {
    const int axis = x.rank() - before.size() + i;
    const std::int64_t extent = out.shape()[axis];
    const std::int64_t skipped = std::max<std::int64_t>(-before[i], 0);
    const std::int64_t start = std::max<std::int64_t>(before[i], 0);
    const std::int64_t length = std::min(x.shape()[axis] - skipped, extent - start);
    detail::copy_elements(value, out.with_layout(detail::narrowed(target, axis, 0, start)));
    detail::copy_elements(value,
                          out.with_layout(detail::narrowed(target, axis, start + length, extent - start - length)));
    source = detail::narrowed(source, axis, skipped, length);
    target = detail::narrowed(target, axis, start, length);
  }
  detail::copy_elements(x.with_layout(std::move(source)), out.with_layout(std::move(target)));
}

}  // namespace lacuna::kernels
