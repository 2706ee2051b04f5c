#include "ops/src/elementwise/spread.hpp"

#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/elementwise/spread.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// The compiler makes shuffles of this.
template <int Columns, class Word>
void spread_short(const Word* HWY_RESTRICT from, Word* HWY_RESTRICT to, std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int column = 0; column < Columns; ++column) to[row * Columns + column] = from[row];
  }
}

template <class Word>
void spread_as(const std::byte* source, std::byte* target, std::int64_t rows, std::int64_t columns) {
  const auto* from = reinterpret_cast<const Word*>(source);
  auto* to = reinterpret_cast<Word*>(target);
  if (columns == 2) return spread_short<2>(from, to, rows);
  if (columns == 3) return spread_short<3>(from, to, rows);
  if (columns == 4) return spread_short<4>(from, to, rows);
  for (std::int64_t row = 0; row < rows; ++row, to += columns) {
    const Vec<Word> words = hn::Set(Tag<Word>(), from[row]);
    for (std::int64_t at = 0; at < columns - lanes<Word>; at += lanes<Word>) store(words, to + at);
    store(words, to + columns - lanes<Word>);
  }
}

void spread_words(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns, int element_size) {
  if (element_size == 4) return spread_as<std::uint32_t>(from, to, rows, columns);
  if (element_size == 8) return spread_as<std::uint64_t>(from, to, rows, columns);
  spread_as<std::uint8_t>(from, to, rows, columns);
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(spread_words);

void spread(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t columns, int element_size) {
  HWY_DYNAMIC_DISPATCH(spread_words)(from, to, rows, columns, element_size);
}

}  // namespace lacuna::kernels
#endif
