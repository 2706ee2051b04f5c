#pragma once

#include <fmt/core.h>

#include <random>

#include "lacuna/autodiff/spatial.hpp"
#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {

/// A window's geometry along one axis, for tests that follow the definitions term by term.
struct Axis {
  std::int64_t extent, taps, stride = 1, dilation = 1, before = 0, after = 0;

  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  std::int64_t count() const { return (extent + before + after - span()) / stride + 1; }
  std::string text() const {
    return fmt::format("extent {}, taps {}, stride {}, dilation {}, padding {} and {}", extent, taps, stride, dilation,
                       before, after);
  }
};

inline std::int64_t draw(std::minstd_rand& engine, std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(engine() >> 8) % (high - low + 1);
}

/// An axis that has a window, and whose padding is narrower than one.
inline Axis random_axis(std::minstd_rand& engine, std::int64_t most_extent) {
  Axis axis{draw(engine, 1, most_extent), draw(engine, 1, 4), draw(engine, 1, 4), draw(engine, 1, 3)};
  axis.before = draw(engine, 0, axis.span() - 1);
  axis.after = draw(engine, 0, axis.span() - 1);
  axis.extent = std::max(axis.extent, axis.span() - axis.before - axis.after);
  return axis;
}

template <class Options> Options options_for(const Axis& down, const Axis& across) {
  return {.stride = {down.stride, across.stride},
          .padding = {down.before, across.before, down.after, across.after},
          .dilation = {down.dilation, across.dilation}};
}

/// One tap of one window on one cell, each counted in row-major order.
struct Term {
  std::int64_t window, tap, cell;
};

inline std::vector<Term> terms_of(const Axis& down, const Axis& across) {
  std::vector<Term> terms;
  for (std::int64_t window = 0; window < down.count() * across.count(); ++window) {
    for (std::int64_t tap = 0; tap < down.taps * across.taps; ++tap) {
      const std::int64_t row = window / across.count() * down.stride + tap / across.taps * down.dilation - down.before;
      const std::int64_t column =
          window % across.count() * across.stride + tap % across.taps * across.dilation - across.before;
      if (row >= 0 && row < down.extent && column >= 0 && column < across.extent) {
        terms.push_back({window, tap, row * across.extent + column});
      }
    }
  }
  return terms;
}

/// Small whole numbers, whose sums and products are exact in any order.
inline Var whole_numbers(const Shape& shape, DType dtype, unsigned seed) {
  return cast(random_tensor(shape, DType::i32, seed, -4, 4), dtype);
}

/// One channel of one signal.
inline Var signal(const List& values) { return reals(values, {1, values.size()}); }

}  // namespace lacuna::test
