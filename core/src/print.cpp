#include "core/src/print.hpp"

#include <charconv>
#include <cmath>
#include <optional>

#include "core/src/dispatch.hpp"

namespace lacuna {
namespace {

// NumPy's defaults.
constexpr std::int64_t elision_threshold = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t line_width = 75;
constexpr int max_decimals = 8;

using Texts = std::vector<std::string>;
constexpr std::int64_t elided = -1;

std::vector<std::int64_t> shown_positions(std::int64_t extent, bool elide) {
  std::vector<std::int64_t> positions;
  for (std::int64_t position = 0; position < extent; ++position) {
    if (elide && extent > 2 * edge_items && position == edge_items) {
      positions.push_back(elided);
      position = extent - edge_items;
    }
    positions.push_back(position);
  }
  return positions;
}

// The entries that will be shown, in order, with nothing for a hidden one.
template <class T>
void collect(const TensorView& values, const TensorView& valid, bool elide, std::vector<std::optional<T>>& shown) {
  if (values.rank() == 0) return shown.push_back(*valid.data<bool>() ? std::optional(*values.data<T>()) : std::nullopt);
  for (const std::int64_t position : shown_positions(values.shape()[0], elide)) {
    if (position != elided) collect(values(position), valid(position), elide, shown);
  }
}

// The fewest decimals, up to NumPy's limit, that print `value` as well as the limit does or read back as it.
template <class T> int decimals_needed(T value, bool scientific) {
  const auto print = [&](int decimals) {
    return scientific ? fmt::format("{:.{}e}", value, decimals) : fmt::format("{:.{}f}", value, decimals);
  };
  const auto read = [](const std::string& text) {
    T parsed{};
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    return parsed;
  };
  const T best = read(print(max_decimals));
  int decimals = 0;
  while (decimals < max_decimals && read(print(decimals)) != best) ++decimals;
  return decimals;
}

// If one exponent has three digits, all get three.
void align_exponents(Texts& texts) {
  const auto has_exponent_digits = [](const std::string& text, std::size_t digits) {
    return text.size() > digits + 2 && text[text.size() - digits - 2] == 'e';
  };
  if (std::ranges::none_of(texts, [&](const std::string& text) { return has_exponent_digits(text, 3); })) return;
  for (std::string& text : texts) {
    if (has_exponent_digits(text, 2)) text.insert(text.size() - 2, 1, '0');
  }
}

template <std::floating_point T> Texts entry_texts(const std::vector<std::optional<T>>& shown) {
  T largest = 0;
  T smallest = std::numeric_limits<T>::infinity();
  for (const auto& value : shown) {
    if (!value || !std::isfinite(*value) || *value == 0) continue;
    largest = std::max(largest, std::abs(*value));
    smallest = std::min(smallest, std::abs(*value));
  }
  const bool scientific = largest >= T(1e8) || smallest < T(1e-4) || largest / smallest > T(1e3);
  int decimals = 0;
  for (const auto& value : shown) {
    if (value && std::isfinite(*value)) decimals = std::max(decimals, decimals_needed(*value, scientific));
  }
  Texts texts;
  for (const auto& value : shown) {
    if (!value || !std::isfinite(*value)) {
      texts.push_back(!value ? "--" : std::isnan(*value) ? "nan" : fmt::format("{}", *value));
    } else if (scientific) {
      std::string& text = texts.emplace_back(fmt::format("{:.{}e}", *value, decimals));
      if (decimals == 0) text.insert(text.find('e'), 1, '.');
    } else {
      // Trailing spaces line up the decimal points.
      const int own = decimals_needed(*value, false);
      texts.push_back(fmt::format("{:.{}f}{}{:{}}", *value, own, own == 0 ? "." : "", "", decimals - own));
    }
  }
  if (scientific) align_exponents(texts);
  return texts;
}

template <class T> std::string plain_text(const std::optional<T>& value) {
  if (!value) return "--";
  if constexpr (std::same_as<T, bool>) return *value ? "True" : "False";
  std::string text = fmt::format("{}", *value);
  if (text == "-nan") return "nan";
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return std::floating_point<T> && looks_whole ? text + ".0" : text;
}

template <std::integral T> Texts entry_texts(const std::vector<std::optional<T>>& shown) {
  Texts texts;
  for (const auto& value : shown) texts.push_back(plain_text(value));
  return texts;
}

// Lays entries out in nested brackets.
class Page {
 public:
  Page(const Shape& shape, bool elide, Texts entries, std::size_t least_width)
      : shape_(shape), elide_(elide), entries_(std::move(entries)), width_(least_width) {
    for (const std::string& entry : entries_) width_ = std::max(width_, entry.size());
    write(0);
  }

  std::string text() && { return std::move(text_); }

 private:
  void write(int axis) {
    const int inner_axes = shape_.rank() - 1 - axis;
    text_ += '[';
    bool first = true;
    for (const std::int64_t position : shown_positions(shape_[axis], elide_)) {
      const std::size_t length = position == elided ? 3 : width_;
      const bool wraps = text_.size() - line_start_ + 1 + length > line_width - shape_.rank();
      if (!first && (inner_axes > 0 || wraps)) {
        break_line(std::max(inner_axes, 1), axis + 1);
      } else if (!first) {
        text_ += ' ';
      }
      first = false;
      if (position == elided) {
        text_ += "...";
      } else if (inner_axes > 0) {
        write(axis + 1);
      } else {
        text_ += fmt::format("{:>{}}", entries_[next_entry_++], width_);
      }
    }
    text_ += ']';
  }

  void break_line(int newlines, int indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(newlines, '\n');
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  const Shape& shape_;
  bool elide_;
  Texts entries_;
  std::size_t width_;
  std::size_t next_entry_ = 0;
  std::size_t line_start_ = 0;
  std::string text_;
};

}  // namespace

std::string detail::to_string_with_gaps(const TensorView& values, const TensorView& valid) {
  if (values.size() == 0) return "[]";
  const bool elide = values.size() > elision_threshold;
  return dispatch(values.dtype(), [&]<class T>() {
    std::vector<std::optional<T>> shown;
    collect(values, valid, elide, shown);
    if (values.rank() == 0) return plain_text(shown[0]);
    const std::size_t least_width = std::same_as<T, bool> ? std::string_view("False").size() : 0;
    return Page(values.shape(), elide, entry_texts(shown), least_width).text();
  });
}

std::string to_string(const TensorView& tensor) {
  const bool valid = true;
  return detail::to_string_with_gaps(tensor, TensorView(&valid, tensor.shape(), Dims(tensor.rank(), 0)));
}

}  // namespace lacuna
