#include "interop/src/csv/calendar.hpp"

// Months are named in English whatever the program's locale is.
#define ONLY_C_LOCALE 1
#pragma GCC diagnostic push
#ifndef __clang__
// GCC 12 warns of a field that date rounds, and then discards, after a read has failed.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <date/date.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <charconv>

#include "interop/src/csv/cells.hpp"
#include "interop/src/reading.hpp"

namespace lacuna::interop::csv {
namespace {

// Where the letter of each field is, after its % and any width or modifier.
std::vector<std::size_t> field_places(std::string_view format) {
  std::vector<std::size_t> positions;
  for (std::size_t at = 0; (at = format.find('%', at)) != std::string_view::npos; ++at) {
    at = format.find_first_not_of("0123456789EO-", at + 1);
    if (at == std::string_view::npos) break;
    positions.push_back(at);
  }
  return positions;
}

std::string replaced(std::string text, std::string_view old, std::string_view replacement) {
  const std::size_t at = text.find(old);
  return at == std::string::npos ? text : text.replace(at, old.size(), replacement);
}

}  // namespace

TimeParser::TimeParser(std::string format) {
  // To date, %S takes the fraction that Python calls %f, and numbers never need their zeros.
  has_comma_fraction_ = format.find("%S,%f") != std::string::npos;
  format = replaced(replaced(format, "%S.%f", "%S"), "%S,%f", "%S");
  while (format.find("%-") != std::string::npos) format = replaced(format, "%-", "%");

  std::string fields;
  for (const std::size_t at : field_places(format)) fields += format[at];
  if (const std::size_t at = fields.find_first_not_of("aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%");
      at != std::string::npos || fields.empty()) {
    fail("the option times has the format {}, {}", quote(format),
         fields.empty() ? "which has no field such as %Y" : fmt::format("whose field %{} is not read", fields[at]));
  }
  const auto has_any = [&](std::string_view letters) { return fields.find_first_of(letters) != std::string::npos; };
  const auto require = [&](std::string_view letters, const std::string& field, const std::string& otherwise) {
    if (has_any(letters)) return;
    format.insert(0, field + "|");
    defaults_.insert(0, otherwise + "|");
  };
  require("YyGgFDcx", "%Y", "1970");
  require("mbBhjUVWFDcx", "%m", "1");
  require("dejUVWFDcx", "%d", "1");
  has_full_year_ = has_any("YF");

  formats_ = {format};
  if (format.find("%z") == std::string::npos) return;
  for (const char* offset : {"%Ez", "Z"}) formats_.push_back(replaced(format, "%z", offset));
}

std::optional<std::int64_t> TimeParser::parse(std::string_view text) {
  using namespace std::chrono;
  text_.assign(defaults_).append(text);
  if (const std::size_t comma = has_comma_fraction_ ? text_.rfind(',') : std::string::npos; comma != std::string::npos)
    text_[comma] = '.';
  // With a mark at the end of the text, the stream's end is no special case.
  text_ += '\x01';
  for (const std::string& format : formats_) {
    stream_.clear();
    stream_.str(text_);
    date::fields<nanoseconds> fields;
    std::string zone;
    minutes offset = minutes::max();
    date::from_stream(stream_, format.c_str(), fields, &zone, &offset);
    if (stream_.fail() || stream_.rdbuf()->in_avail() != 1 || !fields.ymd.ok()) continue;

    // %Y would take the 04 of 10/03/04 for the year 4.
    const int year = static_cast<int>(fields.ymd.year());
    if (has_full_year_ && year < 1000 && (year < 0 || text.find(fmt::format("{:04}", year)) == std::string_view::npos))
      continue;
    const nanoseconds clock = fields.tod.to_duration();
    if (!fields.tod.in_conventional_range() && (fields.tod.hours() != hours(24) || clock != hours(24))) continue;
    if (offset == minutes::max()) {
      // A name such as EST or IST does not settle an offset.
      if (!zone.empty() && zone != "UTC" && zone != "GMT" && zone != "Z") continue;
      offset = {};
    }
    if (abs(offset) >= hours(24)) continue;
    return (date::sys_days(fields.ymd).time_since_epoch() + round<microseconds>(clock) - offset).count();
  }
  return std::nullopt;
}

std::optional<std::int64_t> scaled_integer(std::string_view number, char decimal, int scale) {
  const std::size_t exponent_at = number.find_first_of("eE");
  int exponent = 0;
  if (exponent_at != std::string_view::npos) {
    const std::string_view text = number.substr(exponent_at + (number[exponent_at + 1] == '+' ? 2 : 1));
    if (std::from_chars(text.begin(), text.end(), exponent).ec != std::errc() || exponent > 400) return std::nullopt;
    number = number.substr(0, exponent_at);
  }
  if (std::ranges::none_of(number, is_digit)) return std::nullopt;

  constexpr std::int64_t last_before_limit = 100'000'000'000'000'000;
  std::int64_t wanted = std::ranges::count_if(number.substr(0, number.find(decimal)), is_digit) + scale + exponent;
  std::int64_t value = 0;
  for (std::size_t at = 0; wanted >= 0; ++at) {
    const char digit = at < number.size() ? number[at] : '0';
    if (!is_digit(digit)) continue;
    if (wanted > 0 && value >= last_before_limit) return std::nullopt;
    value = wanted-- > 0 ? value * 10 + (digit - '0') : value + (digit >= '5' ? 1 : 0);
  }
  return number.starts_with('-') || number.starts_with("\u2212") ? -value : value;
}

std::string time_text(std::int64_t time, Precision precision) {
  if (!is_in_calendar(time)) fail("{} microseconds from 1970 is outside the years 0 to 9999", time);
  const date::sys_time<std::chrono::microseconds> point{std::chrono::microseconds(time)};
  const date::sys_days midnight = std::chrono::floor<date::days>(point);
  const date::year_month_day day(midnight);
  const date::hh_mm_ss clock(point - midnight);
  std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                                 static_cast<unsigned>(day.day()));
  if (precision >= Precision::seconds)
    text += fmt::format(" {:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(), clock.seconds().count());
  if (precision == Precision::microseconds) text += fmt::format(".{:06}", clock.subseconds().count());
  return text;
}

}  // namespace lacuna::interop::csv
