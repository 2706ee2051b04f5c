#pragma once

#include <fmt/format.h>
#include <fmt/os.h>

#include <algorithm>
#include <cmath>
#include <lacuna/lacuna.hpp>
#include <string>
#include <vector>

// Charts in SVG, for the examples.
namespace chart {

/// One series of a panel. Its hidden entries are not drawn.
struct Mark {
  enum class Kind : std::uint8_t { dots, line, bars, band };

  Kind kind;
  std::string colour;
  lacuna::Var x;
  lacuna::Masked y;
  lacuna::Masked top = y;  ///< Bars and a band reach from y to this.
};

struct Panel {
  std::string title;
  std::vector<Mark> marks;
};

inline constexpr double left = 70, width = 800, height = 100, spacing = 140;

/// Any text as that of an element. Bytes that are not UTF-8, and control characters, are spelt as in C++.
inline std::string text(double x, double y, std::string_view anchor, std::string_view words) {
  const std::string quoted = fmt::format("{:?}", words);
  std::string escaped;
  for (const char c : quoted.substr(1, quoted.size() - 2))
    escaped += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string{c};
  return fmt::format("<text x='{}' y='{}' text-anchor='{}'>{}</text>\n", x, y, anchor, escaped);
}

/// The path of a mark whose numbers are already pixels.
inline std::string path(const Mark& mark) {
  const auto list = [](const lacuna::Var& values) { return values.value().to_vector<double>(); };
  const std::vector<double> x = list(mark.x), y = list(mark.y.fill(NAN)), top = list(mark.top.fill(NAN));
  const auto is_drawn = [&](std::size_t i) { return i < x.size() && std::isfinite(y[i] + top[i]); };
  std::string steps;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!is_drawn(i)) continue;
    if (mark.kind == Mark::Kind::dots || mark.kind == Mark::Kind::bars) {
      steps += fmt::format("M{:.1f} {:.1f}V{:.1f}", x[i], y[i], top[i]);
    } else if (is_drawn(i + 1)) {
      steps += fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x[i], y[i], x[i + 1], y[i + 1]);
      if (mark.kind == Mark::Kind::band) steps += fmt::format("V{:.1f}L{:.1f} {:.1f}Z", top[i + 1], x[i], top[i]);
    }
  }
  if (mark.kind == Mark::Kind::band) return fmt::format("<path fill='{}' d='{}'/>\n", mark.colour, steps);
  return fmt::format("<path stroke='{}' stroke-width='{}' stroke-linecap='round' d='{}'/>\n", mark.colour,
                     mark.kind == Mark::Kind::line ? 1.3 : 3.6, steps);
}

inline std::string drawn(const Panel& panel, double top) {
  using namespace lacuna;
  std::vector<Masked> xs, ys;
  for (const Mark& mark : panel.marks) {
    xs.emplace_back(cast(mark.x, DType::f64));
    ys.push_back(cast(concat({mark.y, mark.top}), DType::f64));
  }
  const auto ends = [](const Masked& values) {
    const Masked finite = mask(values, is_finite(values).zero_filled());
    const double least = min(finite).zero_filled().item(), most = max(finite).zero_filled().item();
    return least < most ? std::pair(least, most) : std::pair(least - 1, most + 1);
  };
  const std::pair x = ends(concat(xs)), y = ends(concat(ys));
  const auto up = [&](const Masked& values) {
    return top + height * (y.second - cast(values, DType::f64)) / (y.second - y.first);
  };
  // With enough digits to tell the two ends of a meter's readings apart.
  const double digits = std::clamp(3 + std::log10(std::abs(y.first) / (y.second - y.first)), 5.0, 17.0);
  const auto figure = [&](double value) { return fmt::format("{:.{}g}", value, static_cast<int>(digits)); };

  std::string svg = fmt::format("<rect x='{}' y='{}' width='{}' height='{}' fill='#f6f7f9'/>\n", left - 4, top - 4,
                                width + 8, height + 8);
  svg += text(left + width / 2, top - 9, "middle", panel.title);
  svg += text(left - 8, top + 4, "end", figure(y.second)) + text(left - 8, top + height + 4, "end", figure(y.first));
  svg += text(left, top + height + 17, "start", figure(x.first)) +
         text(left + width, top + height + 17, "end", figure(x.second));
  for (const Mark& mark : panel.marks) {
    const Var across = left + width * (cast(mark.x, DType::f64) - x.first) / (x.second - x.first);
    svg += path({mark.kind, mark.colour, across, up(mark.y), up(mark.top)});
  }
  return svg;
}

/// Draws the panels one above another.
inline void save(const std::string& file, std::string_view caption, const std::vector<Panel>& panels) {
  std::string svg = text(left, 20, "start", caption);
  double top = 55;
  for (const Panel& panel : panels) svg += drawn(panel, std::exchange(top, top + spacing));
  fmt::output_file(file).print(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' font-size='12'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
      left + width + 20, top - 10, svg);
}

}  // namespace chart
