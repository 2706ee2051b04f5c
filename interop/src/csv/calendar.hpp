#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

// Between one time's text and its microseconds since the start of 1970 in UTC.
namespace lacuna::interop::csv {

inline constexpr std::int64_t one_second = 1'000'000;
inline constexpr std::int64_t one_day = 86'400 * one_second;

/// Reads times in one strftime format. What it lacks of the date is taken from 1 January 1970.
class TimeParser {
 public:
  explicit TimeParser(std::string format);

  /// Nothing unless the whole text is a time that exists. Finer fractions are rounded.
  std::optional<std::int64_t> parse(std::string_view text);

 private:
  std::vector<std::string> formats_;  // Several, if there is an offset, which has several spellings.
  std::string defaults_;              // Put before the text, for the fields that are put before the format.
  bool has_full_year_ = false;
  bool has_comma_fraction_ = false;
  std::string text_;
  std::istringstream stream_;
};

/// A number times 10 to the power of `scale`, rounded, without passing through floating point. Nothing if that is
/// beyond 10^18. The text has the form of a number.
std::optional<std::int64_t> scaled_integer(std::string_view number, char decimal, int scale);

enum class Precision : std::uint8_t { days, seconds, microseconds };

/// The coarsest that keeps all of a time.
constexpr Precision precision_of(std::int64_t time) {
  return time % one_day == 0 ? Precision::days : time % one_second == 0 ? Precision::seconds : Precision::microseconds;
}

/// Whether its year has four digits.
constexpr bool is_in_calendar(std::int64_t time) { return time >= -719'528 * one_day && time < 2'932'897 * one_day; }

/// Such as "2004-03-10 18:00:00".
std::string time_text(std::int64_t time, Precision precision);
inline std::string time_text(std::int64_t time) { return time_text(time, precision_of(time)); }

}  // namespace lacuna::interop::csv
