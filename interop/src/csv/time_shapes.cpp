#include "interop/src/csv/time_shapes.hpp"

#include <span>

#include "interop/src/csv/cells.hpp"

namespace lacuna::interop::csv {
namespace {

// In a shape, n is one or two digits, N four, 6 and 8 that many, # any other count, and "a" a word of three letters or
// more. Of pieces that start alike, the longer comes first.
struct TimePiece {
  std::string_view shape;
  std::string_view format;
  std::string_view month_first = {};
};

constexpr TimePiece date_pieces[] = {{"N-n-n", "%Y-%m-%d"},
                                     {"N/n/n", "%Y/%m/%d"},
                                     {"N.n.n", "%Y.%m.%d"},
                                     {"8", "%Y%m%d"},
                                     {"N-Wn-n", "%G-W%V-%u"},
                                     {"n/n/N", "%d/%m/%Y", "%m/%d/%Y"},
                                     {"n-n-N", "%d-%m-%Y", "%m-%d-%Y"},
                                     {"n.n.N", "%d.%m.%Y", "%m.%d.%Y"},
                                     {"n a N", "%d %b %Y"},
                                     {"n-a-N", "%d-%b-%Y"},
                                     {"n/a/N", "%d/%b/%Y"},
                                     {"naN", "%d%b%Y"},
                                     {"N-a-n", "%Y-%b-%d"},
                                     {"a n, N", "%b %d, %Y"},
                                     {"a n N", "%b %d %Y"},
                                     {"a, n a N", "%a, %d %b %Y"},
                                     {"a, a n, N", "%a, %b %d, %Y"}};
constexpr TimePiece month_pieces[] = {
    {"N-n", "%Y-%m"}, {"N/n", "%Y/%m"}, {"n/N", "%m/%Y"}, {"a N", "%b %Y"}, {"a-N", "%b-%Y"}};
// A space in a format matches any number of them.
constexpr TimePiece joint_pieces[] = {{"T", "T"}, {"t", "t"}, {" ", " "}, {", ", ", "}};
constexpr TimePiece clock_pieces[] = {{"n:n:n", "%H:%M:%S"}, {"n:n", "%H:%M"}};
// Only after a date is it plain that these are times.
constexpr TimePiece bare_clock_pieces[] = {{"n.n.n", "%H.%M.%S"}, {"6", "%H%M%S"}, {"N", "%H%M"}};
constexpr TimePiece half_day_pieces[] = {{"AM", " %p"}, {"PM", " %p"}, {"am", " %p"}, {"pm", " %p"}};
constexpr TimePiece zone_pieces[] = {{"Z", " Z"},   {"z", " z"},   {"a", " %Z"},  {"+n:n", " %z"}, {"-n:n", " %z"},
                                     {"+N", " %z"}, {"-N", " %z"}, {"+n", " %z"}, {"-n", " %z"}};

// Builds a format by taking pieces from the front of a shape.
struct ShapeCursor {
  std::string_view rest;
  std::string format = {};

  const TimePiece* take(std::span<const TimePiece> pieces) {
    for (const TimePiece& piece : pieces) {
      if (!rest.starts_with(piece.shape)) continue;
      rest.remove_prefix(piece.shape.size());
      format += piece.format;
      return &piece;
    }
    return nullptr;
  }

  void skip_space() { rest.remove_prefix(rest.starts_with(' ') ? 1 : 0); }

  bool take_clock(bool follows_date) {
    const std::size_t hour = format.size() + 1;
    if (take(clock_pieces) == nullptr && (!follows_date || take(bare_clock_pieces) == nullptr)) {
      if (!format.ends_with('T') || !rest.starts_with('n')) return false;
      rest.remove_prefix(1);
      format += "%H";
    }
    if (format.ends_with('S') && rest.size() > 1 && (rest[0] == '.' || rest[0] == ',') &&
        std::string_view("nN68#").find(rest[1]) != std::string_view::npos) {
      format.append({rest[0], '%', 'f'});
      rest.remove_prefix(2);
    }
    skip_space();
    if (take(half_day_pieces) != nullptr) format[hour] = 'I';
    skip_space();
    take(zone_pieces);
    return rest.empty();
  }
};

}  // namespace

std::string time_shape(std::string_view text) {
  const auto is_alphabetic = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string shape;
  for (std::size_t at = 0, end = 1; at < text.size(); at = end++) {
    if (is_digit(text[at])) {
      while (end < text.size() && is_digit(text[end])) ++end;
      shape += end - at <= 8 ? "nn#N#6#8"[end - at - 1] : '#';
    } else if (is_alphabetic(text[at])) {
      while (end < text.size() && is_alphabetic(text[end])) ++end;
      shape += end - at >= 3 ? "a" : text.substr(at, end - at);
    } else if (text[at] != ' ' || !shape.ends_with(' ')) {
      shape += text[at];
    }
  }
  return shape;
}

std::optional<ShapeFormats> formats_of_shape(std::string_view shape) {
  ShapeCursor cursor{shape};
  if (const TimePiece* date = cursor.take(date_pieces)) {
    if (!cursor.rest.empty() && (cursor.take(joint_pieces) == nullptr || !cursor.take_clock(true))) return std::nullopt;
    if (date->month_first.empty()) return ShapeFormats{cursor.format, cursor.format, {}};
    return ShapeFormats{cursor.format, std::string(date->month_first) + cursor.format.substr(date->format.size()),
                        date->shape};
  }
  if (cursor.take(month_pieces) != nullptr)
    return cursor.rest.empty() ? std::optional(ShapeFormats{cursor.format, cursor.format, {}}) : std::nullopt;
  return cursor.take_clock(false) ? std::optional(ShapeFormats{cursor.format, cursor.format, "clock"}) : std::nullopt;
}

}  // namespace lacuna::interop::csv
