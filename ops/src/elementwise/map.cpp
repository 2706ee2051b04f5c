#include "ops/src/elementwise/map.hpp"

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/elementwise/tile_source.hpp"

namespace lacuna::kernels {
namespace {

using detail::SmallVector;
using detail::Walk;
using Operands = std::span<const TensorView* const>;

// Long enough to hide the cost of finding a tile, and short enough that the buffers stay in the first-level cache.
constexpr std::int64_t longest_tile = 2048;

void map_flat(Kernel kernel, Operands operands, const TensorRef& out) {
  detail::parallel_for(out.size(), kernel.cost, [&](std::int64_t begin, std::int64_t end) {
    std::array<const std::byte*, max_operands> addresses{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      addresses[i] = operands[i]->bytes() + begin * size_of(operands[i]->dtype());
    }
    kernel.loop(addresses.data(), out.bytes() + begin * size_of(out.dtype()), end - begin);
  });
}

void map_tiles(Kernel kernel, Operands operands, const TensorRef& out) {
  const std::int64_t total = out.size();
  const std::int64_t tile = std::min(detail::round_up(total, 8), longest_tile);
  const std::int64_t buffer_bytes = TileSource::buffer_bytes(tile, sizeof(double));
  SmallVector<Walk, max_operands> walks;
  for (const TensorView* operand : operands)
    walks.emplace_back(operand->layout(), out.shape(), size_of(operand->dtype()));

  detail::parallel_for(detail::ceil_div(total, tile), tile * kernel.cost, [&](std::int64_t first, std::int64_t last) {
    const detail::Scratch<std::byte> buffers((walks.size() + 1) * buffer_bytes);
    std::byte* staged = buffers.data() + walks.size() * buffer_bytes;
    SmallVector<TileSource, max_operands> sources;
    for (int i = 0; i < walks.size(); ++i) {
      sources.emplace_back(walks[i], operands[i]->bytes(), total, tile, buffers.data() + i * buffer_bytes);
    }
    for (std::int64_t begin = first * tile; begin < last * tile; begin += tile) {
      const std::int64_t count = std::min(tile, total - begin);
      std::array<const std::byte*, max_operands> addresses{};
      for (int i = 0; i < sources.size(); ++i) addresses[i] = sources[i].fetch(begin, count);
      kernel.loop(addresses.data(), out.is_contiguous() ? out.bytes() + begin * size_of(out.dtype()) : staged, count);
      if (!out.is_contiguous()) Walk(out).write(out.bytes(), begin, count, staged);
    }
  });
}

}  // namespace

Kernel require_kernel(Function function, DType dtype, DType result) {
  const Kernel kernel = find_kernel(function, dtype, result);
  if (kernel.loop == nullptr) detail::fail("not defined for {}; use cast", dtype);
  return kernel;
}

void map(Function function, Operands operands, const TensorRef& out) {
  const Kernel kernel = require_kernel(function, operands.back()->dtype(), out.dtype());
  bool flat = out.is_contiguous();
  for (const TensorView* operand : operands) flat = flat && operand->is_contiguous() && operand->size() == out.size();
  if (flat) return map_flat(kernel, operands, out);
  if (out.size() > 0) map_tiles(kernel, operands, out);
}

}  // namespace lacuna::kernels
