#pragma once

namespace lacuna::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#elif defined(__has_feature)
// NOLINTNEXTLINE(misc-redundant-expression): in any one build, both are constants.
inline constexpr bool is_sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool is_sanitized = false;
#endif

/// How often a long test repeats its work. Sanitizers make it ten times slower, so there it takes a fifth as many
/// turns.
constexpr int turns(int count) { return is_sanitized ? count / 5 : count; }

}  // namespace lacuna::test
