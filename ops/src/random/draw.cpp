#include "ops/src/random/draw.hpp"

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "ops/src/random/threefry.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/random/draw.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Values are made a tile at a time. Its size does not depend on the processor, so neither does the sequence.
constexpr int tile_pairs = 128;
constexpr std::int64_t tile_cost = 2000;

struct Bits {
  std::uint32_t low[tile_pairs];
  std::uint32_t high[tile_pairs];

  HWY_NOINLINE Bits(std::uint64_t key, std::int64_t tile) {
    const WordPair key_words = to_words(key);
    const WordPair first = to_words(static_cast<std::uint64_t>(tile) * tile_pairs);
    for (std::uint32_t i = 0; i < tile_pairs; ++i) {
      const WordPair words = threefry(key_words, WordPair{first[0] + i, first[1]});
      low[i] = words[0];
      high[i] = words[1];
    }
  }

  std::uint64_t pair(int i) const { return from_words(low[i], high[i]); }
};

// A float takes one word, a double two and an integer four.
template <class T>
constexpr int tile_size = std::same_as<T, float> ? 2 * tile_pairs : tile_pairs / (Integer<T> ? 2 : 1);

// Evenly spaced values from [0, 1), with as many random bits as the type holds exactly.
HWY_INLINE void to_unit_interval(const Bits& bits, float* HWY_RESTRICT values) {
  const auto scaled = [](std::uint32_t word) { return static_cast<float>(static_cast<int>(word >> 8)) * 0x1p-24F; };
  for (int i = 0; i < tile_pairs; ++i) {
    values[i] = scaled(bits.low[i]);
    values[tile_pairs + i] = scaled(bits.high[i]);
  }
}

HWY_INLINE void to_unit_interval(const Bits& bits, double* HWY_RESTRICT values) {
  for (int i = 0; i < tile_pairs; ++i) {
    values[i] = static_cast<double>(static_cast<std::int64_t>(bits.pair(i) >> 11)) * 0x1p-53;
  }
}

// Fills `out` by calling `make(bits, values)` for each tile.
template <class T, class Make> void fill_tiles(std::uint64_t key, const TensorRef& out, const Make& make) {
  constexpr std::int64_t size = tile_size<T>;
  T* const first = out.data<T>();
  detail::parallel_for(detail::ceil_div(out.size(), size), tile_cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t wanted = out.size() - tile * size;
      T last[size];
      make(Bits(key, tile), wanted >= size ? first + tile * size : last);
      if (wanted < size) std::copy_n(last, wanted, first + tile * size);
    }
  });
}

template <class T> struct UniformReals {
  UniformReals(T least, T limit) : low(least), span(limit - least), highest(std::nextafter(limit, least)) {
    if (!(span >= 0 && std::isfinite(span))) detail::fail("[{}, {}) is not a finite range", least, limit);
  }

  HWY_NOINLINE void operator()(const Bits& bits, T* values) const {
    using V = Vec<T>;
    to_unit_interval(bits, values);
    // Rounding could reach the bound, which is left out.
    for (std::int64_t at = 0; at < tile_size<T>; at += lanes<T>) {
      store(hn::Min(splat<V>(low) + splat<V>(span) * load(values + at), splat<V>(highest)), values + at);
    }
  }

  T low;
  T span;
  T highest;
};

struct UniformIntegers {
  UniformIntegers(std::int64_t least, std::int64_t limit)
      : low(static_cast<std::uint64_t>(least)), span(static_cast<std::uint64_t>(limit) - low) {
    if (least >= limit) detail::fail("the range [{}, {}) holds no integer", least, limit);
  }

  // The span times a 128-bit fraction, rounded down. No rejection is needed: the bias is below 2^-64 for any span.
  void operator()(const Bits& bits, std::int64_t* values) const {
    for (int i = 0; i < tile_size<std::int64_t>; ++i) {
      const __uint128_t carry = __uint128_t{bits.pair(2 * i)} * span >> 64;
      const auto offset = static_cast<std::uint64_t>((__uint128_t{bits.pair(2 * i + 1)} * span + carry) >> 64);
      values[i] = static_cast<std::int64_t>(low + offset);
    }
  }

  std::uint64_t low;
  std::uint64_t span;
};

// Box and Muller's transform, with radii from the first half of a tile and angles from the second.
template <class T> struct Normals {
  HWY_NOINLINE void operator()(const Bits& bits, T* values) const {
    using V = Vec<T>;
    constexpr std::int64_t half = tile_size<T> / 2;
    to_unit_interval(bits, values);
    for (std::int64_t at = 0; at < half; at += lanes<T>) {
      const V radius = hn::Sqrt(splat<V>(-2) * math::log(splat<V>(1) - load(values + at)));
      const V angle = splat<V>(2 * std::numbers::pi) * load(values + half + at);
      store(radius * math::cos(angle), values + at);
      store(radius * math::sin(angle), values + half + at);
    }
  }
};

template <class T, class Make>
void fill_between(std::uint64_t key, const TensorView& low, const TensorView& high, const TensorRef& out) {
  fill_tiles<T>(key, out, Make(*low.data<T>(), *high.data<T>()));
}

void fill_uniform(std::uint64_t key, const TensorView& low, const TensorView& high, const TensorRef& out) {
  if (!is_floating(out.dtype())) return fill_between<std::int64_t, UniformIntegers>(key, low, high, out);
  detail::dispatch<is_floating>(out.dtype(), [&]<class T>() { fill_between<T, UniformReals<T>>(key, low, high, out); });
}

void fill_normal(std::uint64_t key, const TensorRef& out) {
  detail::dispatch<is_floating>(out.dtype(), [&]<class T>() { fill_tiles<T>(key, out, Normals<T>()); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(fill_uniform);
HWY_EXPORT(fill_normal);

void draw_uniform(std::uint64_t key, const TensorView& low, const TensorView& high, const TensorRef& out) {
  HWY_DYNAMIC_DISPATCH(fill_uniform)(key, low, high, out);
}

void draw_normal(std::uint64_t key, const TensorRef& out) { HWY_DYNAMIC_DISPATCH(fill_normal)(key, out); }

}  // namespace lacuna::kernels
#endif
