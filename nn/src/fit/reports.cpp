#include "nn/src/fit/reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "core/src/printable.hpp"

namespace lacuna::detail {
namespace {

struct Series {
  std::string_view label;
  nn::Metrics nn::Epoch::*metrics;
  std::string_view colour;
};

// Blue and orange, which colour-blind readers can tell apart.
constexpr std::array<Series, 2> all_series{{
    {"training", &nn::Epoch::training, "#0072b2"},
    {"validation", &nn::Epoch::validation, "#e69f00"},
}};

using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string replace_all(std::string_view text, Replacements replacements) {
  std::string result;
  while (!text.empty()) {
    const auto* match = std::find_if(replacements.begin(), replacements.end(),
                                     [&](const auto& replacement) { return text.starts_with(replacement.first); });
    const bool found = match != replacements.end();
    result += found ? match->second : text.substr(0, 1);
    text.remove_prefix(found ? match->first.size() : 1);
  }
  return result;
}

// The drawing, in pixels.
constexpr int page_width = 640;
constexpr int panel_height = 260;
constexpr int plot_left = 72;
constexpr int plot_right = page_width - 24;
constexpr int plot_top = 40;
constexpr int plot_bottom = panel_height - 44;
// Past this many points, dots would run together.
constexpr std::size_t most_dots = 40;

struct Point {
  double epoch;
  double value;
};

/// A range of numbers, widened to round ticks, and the pixels that it covers.
class Scale {
 public:
  Scale(double low, double high, double least_step, int first_pixel, int last_pixel)
      : first_pixel_(first_pixel), last_pixel_(last_pixel) {
    // The labels have six digits, and a constant still needs a range.
    const double wanted = std::max({high / 5 - low / 5, std::abs(high) * 1e-4, least_step});
    const double decade = std::pow(10, std::floor(std::log10(wanted)));
    step_ = decade * (wanted <= decade ? 1 : wanted <= 2 * decade ? 2 : wanted <= 5 * decade ? 5 : 10);
    first_tick_ = std::floor(low / step_);
    intervals_ = std::max(1, static_cast<int>(std::ceil(high / step_) - first_tick_));
  }

  int intervals() const { return intervals_; }
  double tick(int index) const { return (first_tick_ + index) * step_; }
  double pixel(double value) const {
    return first_pixel_ + (value / step_ - first_tick_) / intervals_ * (last_pixel_ - first_pixel_);
  }

 private:
  int first_pixel_;
  int last_pixel_;
  double step_;
  double first_tick_;  // In steps.
  int intervals_;
};

std::vector<Point> points_of(const nn::History& history, const Series& series, std::string_view name) {
  std::vector<Point> points;
  for (std::size_t row = 0; row < history.size(); ++row) {
    const nn::Metrics& metrics = history[row].*series.metrics;
    const auto found = metrics.find(name);
    if (found != metrics.end() && std::isfinite(found->second)) points.push_back({row + 1.0, found->second});
  }
  return points;
}

std::string label(double x, double y, std::string_view attributes, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes,
                     replace_all(printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
}

std::string draw_axes(const Scale& across, const Scale& up) {
  std::string svg;
  for (int i = 0; i <= up.intervals(); ++i) {
    const double y = up.pixel(up.tick(i));
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='{}'/>\n", plot_left, y, plot_right, i == 0 ? "#888" : "#ddd");
    svg += label(plot_left - 8, y + 4, "text-anchor='end'", fmt::format("{:g}", up.tick(i)));
  }
  for (int i = 0; i <= across.intervals(); ++i) {
    svg += label(across.pixel(across.tick(i)), plot_bottom + 18, "text-anchor='middle'",
                 fmt::format("{:.0f}", across.tick(i)));
  }
  return svg + label((plot_left + plot_right) / 2.0, plot_bottom + 36, "text-anchor='middle'", "epoch");
}

std::string draw_curve(const std::vector<Point>& points, std::string_view colour, const Scale& across,
                       const Scale& up) {
  std::string corners;
  std::string dots;
  for (const Point& point : points) {
    const double x = across.pixel(point.epoch);
    const double y = up.pixel(point.value);
    corners += fmt::format("{:.1f},{:.1f} ", x, y);
    if (points.size() > most_dots) continue;
    dots += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='3' fill='{}'/>\n", x, y, colour);
  }
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>\n{}", corners, colour, dots);
}

std::string draw_panel(const nn::History& history, std::string_view name) {
  std::string svg = label(plot_left, plot_top - 16, "font-size='15' font-weight='bold'", name);
  std::array<std::vector<Point>, all_series.size()> curves;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (std::size_t i = 0; i < curves.size(); ++i) {
    curves[i] = points_of(history, all_series[i], name);
    for (const Point& point : curves[i]) {
      low = std::min(low, point.value);
      high = std::max(high, point.value);
    }
  }
  if (low > high) return svg;

  const Scale across(1, static_cast<double>(history.size()), 1, plot_left, plot_right);
  const Scale up(low, high, low == 0 && high == 0 ? 1 : 1e-300, plot_bottom, plot_top);
  svg += draw_axes(across, up);
  for (std::size_t i = 0; i < curves.size(); ++i) {
    if (curves[i].empty()) continue;
    const Series& series = all_series[i];
    svg += draw_curve(curves[i], series.colour, across, up);
    svg += label(plot_right - (i == 0 ? 80 : 0), plot_top - 16,
                 fmt::format("text-anchor='end' font-weight='bold' fill='{}'", series.colour), series.label);
  }
  return svg;
}

}  // namespace

std::string csv_header(const nn::Epoch& model) {
  std::string line = "epoch,step,seconds,learning_rate";
  // With a word in front and quotes around it, no spreadsheet takes a name for a formula or splits it.
  for (const Series& series : all_series) {
    for (const auto& [name, value] : model.*series.metrics) {
      line += fmt::format(",\"{}_{}\"", series.label, replace_all(printable(name), {{"\"", "\"\""}}));
    }
  }
  return line + "\n";
}

std::string csv_row(const nn::Epoch& model, std::size_t number, const nn::Epoch& epoch) {
  std::string line = fmt::format("{},{},{:.3f},{}", number, epoch.step, epoch.seconds, epoch.learning_rate);
  for (const Series& series : all_series) {
    const nn::Metrics& metrics = epoch.*series.metrics;
    for (const auto& [name, value] : model.*series.metrics) {
      line += metrics.contains(name) ? fmt::format(",{}", metrics.at(name)) : ",";
    }
  }
  return line + "\n";
}

std::string to_svg(const nn::History& history) {
  std::set<std::string_view> others;
  for (const nn::Epoch& epoch : history) {
    for (const Series& series : all_series) {
      for (const auto& [name, value] : epoch.*series.metrics) others.insert(name);
    }
  }
  others.erase("loss");
  std::vector<std::string_view> names{"loss"};
  names.insert(names.end(), others.begin(), others.end());

  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' font-family='sans-serif' "
      "font-size='12' fill='#333'>\n<rect width='{0}' height='{1}' fill='white'/>\n",
      page_width, panel_height * names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    svg += fmt::format("<g transform='translate(0 {})'>\n{}</g>\n", panel_height * i, draw_panel(history, names[i]));
  }
  return svg + "</svg>\n";
}

}  // namespace lacuna::detail
