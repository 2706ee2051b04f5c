#include "ops/src/gather/nonzero.hpp"

#include <algorithm>

#include "ops/src/packed.hpp"

namespace lacuna::kernels {

std::int64_t count_true(const TensorView& flags) {
  const Packed packed(flags);
  return std::count(packed.data<bool>(), packed.data<bool>() + flags.size(), true);
}

void locate_true(const TensorView& flags, const TensorRef& out) {
  if (out.size() == 0) return;
  const Packed packed(flags);
  const Dims& extents = flags.shape().dims();
  Dims position(flags.rank(), 0);
  auto* next = out.data<std::int64_t>();
  for (const bool flag : std::span(packed.data<bool>(), flags.size())) {
    if (flag) next = std::copy(position.begin(), position.end(), next);
    for (int axis = flags.rank() - 1; axis >= 0 && ++position[axis] == extents[axis]; --axis) position[axis] = 0;
  }
}

}  // namespace lacuna::kernels
