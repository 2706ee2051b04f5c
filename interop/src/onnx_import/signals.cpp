// Window functions and the short-time Fourier transform.
#include <numbers>
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

constexpr double whole_turn = 2 * std::numbers::pi;

Var cosine_window(const Node& node, double level, double first, double second) {
  const Var size = cast(node.scalar(0), DType::i64);
  const Var period = cast(node.flag("periodic", true) ? size : size - 1, DType::f64);
  const Var angles = whole_turn * cast(positions(node, size), DType::f64) / period;
  const DType dtype = node.integer("output_datatype", 1) == 1 ? DType::f32 : DType::f64;
  return cast(level - first * cos(angles) + second * cos(2 * angles), dtype);
}

// It takes (signal [batch, samples, 1 or 2], step, window, length). Frames are short, so a product with the transform's
// matrix serves.
Var short_time_spectra(const Node& node) {
  const Var& signal = node.floating(0);
  const std::optional<std::int64_t> parts = signal.rank() == 3 ? number_in(extent(signal, 2)) : 1;
  if (parts != 1) node.refuse("of a signal that is not known to be real");
  const Var step = cast(node.scalar(1), DType::i64);
  const Var length = node.has_input(2) ? extent(node[2], 0) : cast(node.scalar(3), DType::i64);
  const Var bins = node.flag("onesided", true) ? length / 2 + 1 : length;
  const Var count = floor_div(extent(signal, 1) - length, step) + 1;
  node.reserve({count, length}, DType::i64);
  node.reserve({length, bins, entry(2)}, DType::f64);
  Var frames = take(flatten(signal, 1), unsqueeze(arange(count) * step, 1) + arange(length), 1);
  if (node.has_input(2)) frames *= node[2];
  const Var turns = mod(unsqueeze(arange(length), 1) * arange(bins), length);
  const Var angles = whole_turn * cast(turns, DType::f64) / cast(length, DType::f64);
  const auto along_with = [&](const Var& waves) { return matmul(frames, cast(waves, signal.dtype())); };
  // The highest bin is real. Models take its phase, which a trace of rounding would turn by a whole turn.
  const Var sines = where(equal(2 * turns, length), 0, sin(angles));
  return stack({along_with(cos(angles)), along_with(-sines)}, -1);
}

constexpr std::string_view window_settings = "output_datatype=1|11 periodic";

constexpr Converter signals_converters[] = {
    {"BlackmanWindow",
     [](const Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); },
     {setting},
     window_settings},
    {"HammingWindow",
     [](const Node& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); },
     {setting},
     window_settings},
    {"HannWindow", [](const Node& node) { return cosine_window(node, 0.5, 0.5, 0); }, {setting}, window_settings},
    {"STFT", short_time_spectra, {term, setting, setting, setting}, "onesided"},
};

}  // namespace

Family onnx_signals() { return signals_converters; }

}  // namespace lacuna::interop::importing
