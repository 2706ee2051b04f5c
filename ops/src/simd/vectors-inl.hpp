// Loads, stores and constants for the widest vector of the target being compiled. Highway includes this once per
// target.
#if defined(LACUNA_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_VECTORS_INL
#undef LACUNA_VECTORS_INL
#else
#define LACUNA_VECTORS_INL
#endif

#include "ops/src/simd/targets.hpp"

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T> using Tag = hn::ScalableTag<T>;
template <class T> using Vec = hn::Vec<Tag<T>>;
template <class T> using Mask = hn::Mask<Tag<T>>;
template <class V> using Lane = hn::TFromD<hn::DFromV<V>>;
template <class T> inline constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr int vector_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
inline constexpr bool has_masked_memory = HWY_TARGET == HWY_AVX3;

template <class V> HWY_INLINE V splat(double value) { return hn::Set(hn::DFromV<V>(), static_cast<Lane<V>>(value)); }

// Without masked moves, a part of a vector goes in halves, quarters and so on, by the bits of its count. A copy through
// memory would cost a call, and stall the load that follows it.
template <class D> HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* source, std::int64_t count) {
  constexpr std::int64_t half_lanes = hn::MaxLanes(D()) / 2;
  if constexpr (has_masked_memory) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, source);
  } else if constexpr (half_lanes == 0) {
    return hn::Zero(d);
  } else {
    const hn::Half<D> half;
    const auto rest = load_first(half, source + (count & half_lanes), count);
    return (count & half_lanes) != 0 ? Combine(d, rest, hn::LoadU(half, source)) : ZeroExtendVector(d, rest);
  }
}

template <class D> HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* target, std::int64_t count) {
  constexpr std::int64_t half_lanes = hn::MaxLanes(D()) / 2;
  if constexpr (has_masked_memory) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, target);
  } else if constexpr (half_lanes > 0) {
    const hn::Half<D> half;
    auto rest = LowerHalf(half, v);
    if ((count & half_lanes) != 0) {
      hn::StoreU(rest, half, target);
      rest = UpperHalf(half, v);
    }
    store_first(rest, half, target + (count & half_lanes), count);
  }
}

// Each of these takes `count` elements, or a whole vector if there are that many. Lanes past `count` read as zero,
// and their memory is not touched.

template <class T> HWY_INLINE Vec<T> load(const T* source, std::int64_t count = lanes<T>) {
  return count >= lanes<T> ? hn::LoadU(Tag<T>(), source) : load_first(Tag<T>(), source, count);
}

template <class T> HWY_INLINE void store(Vec<T> v, T* target, std::int64_t count = lanes<T>) {
  if (count >= lanes<T>) return hn::StoreU(v, Tag<T>(), target);
  store_first(v, Tag<T>(), target, count);
}

/// Booleans as a mask for vectors of `T`.
template <class T> HWY_INLINE Mask<T> load_mask(const bool* source, std::int64_t count = lanes<T>) {
  const hn::Rebind<std::uint8_t, Tag<T>> bytes;
  const hn::RebindToSigned<Tag<T>> words;
  const auto* flags = reinterpret_cast<const std::uint8_t*>(source);
  const auto narrow = count >= lanes<T> ? hn::LoadU(bytes, flags) : load_first(bytes, flags, count);
  const auto wide = hn::PromoteTo(hn::Rebind<std::int32_t, Tag<T>>(), narrow);
  if constexpr (sizeof(T) == 4) {
    return hn::RebindMask(Tag<T>(), hn::Gt(wide, hn::Zero(words)));
  } else {
    return hn::RebindMask(Tag<T>(), hn::Gt(hn::PromoteTo(words, wide), hn::Zero(words)));
  }
}

template <class T> HWY_INLINE void store_mask(Mask<T> mask, bool* target, std::int64_t count = lanes<T>) {
  const hn::Rebind<std::uint8_t, Tag<T>> bytes;
  const hn::RebindToUnsigned<Tag<T>> words;
  const auto narrow = hn::TruncateTo(bytes, hn::IfThenElseZero(hn::RebindMask(words, mask), hn::Set(words, 1)));
  auto* flags = reinterpret_cast<std::uint8_t*>(target);
  if (count >= lanes<T>) return hn::StoreU(narrow, bytes, flags);
  store_first(narrow, bytes, flags, count);
}

/// `v` in its first `count` lanes and `otherwise` in the rest.
template <class V> HWY_INLINE V first_lanes(V v, std::int64_t count, V otherwise) {
  return count >= lanes<Lane<V>> ? v : hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), v, otherwise);
}

template <class V> HWY_INLINE Lane<V> sum_of_lanes(V v) { return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v)); }

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
