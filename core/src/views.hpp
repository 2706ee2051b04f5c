#pragma once

#include <optional>
#include <span>

#include "core/src/shape_rules.hpp"
#include "lacuna/core/detail/layout.hpp"
#include "lacuna/core/index.hpp"

// New layouts of the same buffer. Where a shape or a bound is `any_size`, only the result's shape means anything.
namespace lacuna::detail {

Layout sliced(const Layout& layout, std::span<const Index> index);
/// Positions [begin, begin + length) of one axis, which the caller has checked.
Layout narrowed(const Layout& layout, int axis, std::int64_t begin, std::int64_t length);
Layout permuted(const Layout& layout, const Dims& axes);
Layout broadcast(const Layout& layout, const Shape& shape);
Layout flipped(const Layout& layout, AxisSet axes);
/// Without `axes`, each of which must have extent 1.
Layout squeezed(const Layout& layout, AxisSet axes);
/// With new axes of extent 1, which `axes` numbers in the result.
Layout unsqueezed(const Layout& layout, AxisSet axes);
/// Nothing if the strides cannot describe the new shape, which has the same size.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);

}  // namespace lacuna::detail
