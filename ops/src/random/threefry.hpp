#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace lacuna::kernels {

/// 64 bits as two words, the low one first.
using WordPair = std::array<std::uint32_t, 2>;

constexpr WordPair to_words(std::uint64_t bits) {
  return {static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32)};
}
constexpr std::uint64_t from_words(std::uint32_t low, std::uint32_t high) { return std::uint64_t{high} << 32 | low; }

/// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011): for each key, a
/// random-looking permutation of the counters. It only adds, rotates and xors, so a loop over it vectorises anywhere.
[[gnu::always_inline]] constexpr WordPair threefry(WordPair key, WordPair counter) {
  constexpr int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDAU};
  std::uint32_t a = counter[0] + schedule[0];
  std::uint32_t b = counter[1] + schedule[1];
#pragma GCC unroll 20
  for (std::uint32_t round = 0; round < 20; ++round) {
    a += b;
    b = std::rotl(b, rotations[round % 8]) ^ a;
    if (round % 4 == 3) {
      const std::uint32_t injection = round / 4 + 1;
      a += schedule[injection % 3];
      b += schedule[(injection + 1) % 3] + injection;
    }
  }
  return {a, b};
}

constexpr std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  const WordPair words = threefry(to_words(key), to_words(counter));
  return from_words(words[0], words[1]);
}

}  // namespace lacuna::kernels
