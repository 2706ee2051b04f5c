// `ValidWhere::fits`: padding a signal or an image with hidden cells changes none of its outputs, and adds none.
#include <functional>

#include "lacuna/lacuna.hpp"
#include "tests/autodiff/ops/entries.hpp"
#include "tests/harness/comparison.hpp"
#include "tests/harness/ways.hpp"

namespace lacuna::test {
namespace {

constexpr ValidWhere fits = ValidWhere::fits;

// Convolutions and pools with drawn settings, from two channels to two.
class WindowStack {
 public:
  WindowStack(unsigned seed, int axes) : engine_(seed * 7919 + 1), axes_(axes) {
    for (std::int64_t depth = between(1, 3); depth > 0; --depth) layers_.push_back(draw_layer());
  }

  Masked operator()(Masked x) const {
    for (const Layer& layer : layers_) x = layer(x);
    return x;
  }

  // Nothing, if x is too short for some layer.
  std::optional<Masked> if_long_enough(Masked x) const {
    try {
      for (const Layer& layer : layers_) {
        x = layer(x);
        if (x.size() == 0) return std::nullopt;
      }
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (message.find("does not fit") == message.npos && message.find("leaves an output") == message.npos) throw;
      return std::nullopt;
    }
    return x;
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() / 16) % (high - low + 1);
  }

 private:
  using Layer = std::function<Masked(const Masked&)>;

  Dims per_axis(std::int64_t low, std::int64_t high) {
    Dims numbers;
    for (int axis = 0; axis < axes_; ++axis) numbers.push_back(between(low, high));
    return numbers;
  }

  // `beyond` is how far it may exceed what one window can straddle.
  Padding draw_padding(const Dims& window, const Dims& dilation, int beyond) {
    const std::int64_t kind = between(0, 5);
    if (kind < 2) return kind == 0 ? Padding::same : Padding::same_lower;
    Dims cells;
    for (int side = 0; side < 2 * axes_; ++side) {
      const std::int64_t reach = (window[side % axes_] - 1) * dilation[side % axes_];
      const std::int64_t causal = side < axes_ ? reach : 0;
      cells.push_back(kind == 2 ? causal : between(0, reach + beyond));
    }
    return cells;
  }

  Layer draw_layer() {
    const std::int64_t kind = between(0, 4);
    const Dims window = per_axis(1, 4);
    const Dims stride = per_axis(1, 3);
    const Dims dilation = per_axis(1, 2);
    const Padding padding = draw_padding(window, dilation, kind < 2 ? 1 : 0);
    const bool flat = axes_ == 1;
    if (kind >= 2) {
      const PoolOptions options{stride, padding, dilation, between(0, 1) == 1, between(0, 1) == 1, fits};
      if (kind == 2)
        return [=](const Masked& x) { return flat ? max_pool1d(x, window, options) : max_pool2d(x, window, options); };
      return [=](const Masked& x) { return flat ? avg_pool1d(x, window, options) : avg_pool2d(x, window, options); };
    }
    const std::int64_t groups = between(1, 2);
    Dims extents{2, 2 / groups};
    extents.append(window);
    const Var weight = random_tensor(extents, DType::f64, engine_() % 1000);
    const Var bias = random_tensor({2}, DType::f64, engine_() % 1000);
    if (kind == 0) {
      const ConvOptions options{stride, padding, dilation, groups, fits};
      return
          [=](const Masked& x) { return flat ? conv1d(x, weight, bias, options) : conv2d(x, weight, bias, options); };
    }
    const Dims added = per_axis(0, padding.rule() == Padding::given ? 1 : 0);
    const ConvTransposeOptions options{stride, padding, dilation, groups, added, fits};
    return [=](const Masked& x) {
      return flat ? conv_transpose1d(x, weight, bias, options) : conv_transpose2d(x, weight, bias, options);
    };
  }

  std::minstd_rand engine_;
  int axes_;
  std::vector<Layer> layers_;
};

// x [2, ...] with hidden cells after it, up to the extents of `shape`.
Masked padded_to(const Masked& x, const Shape& shape) {
  const std::int64_t columns = shape[-1] - x.shape()[-1];
  if (x.rank() == 2) return pad_hidden(x, {{0, columns}});
  return pad_hidden(x, {{0, shape[-2] - x.shape()[-2]}, {0, columns}});
}

NamedVars values_and_mask(const Masked& y) { return {{"values", y.fill(-7)}, {"valid", y.valid()}}; }

// Whether the stack had outputs to compare.
bool check_padded_batch(unsigned seed, int axes, bool with_gaps) {
  WindowStack layers(seed, axes);
  std::vector<Masked> samples;
  for (unsigned sample = 0; sample < 4; ++sample) {
    Dims extents{2};
    for (int axis = 0; axis < axes; ++axis) extents.push_back(layers.between(1, 14));
    const Var values = random_tensor(extents, DType::f64, seed + sample);
    samples.push_back(with_gaps ? Masked(values, greater(values, -0.6)) : Masked(values));
  }
  const Computation computation = [&](const NamedVars& in) { return values_and_mask(layers(mask_nan(in.at("x")))); };
  const auto batch_of = [&](std::int64_t length) {
    std::vector<Var> rows;
    rows.reserve(samples.size());
    for (const Masked& sample : samples) rows.push_back(padded_to(sample, {length, length}).fill(nan));
    return NamedTensors{{"x", stack(rows).value()}};
  };
  const NamedTensors feeds = batch_of(layers.between(14, 19));
  const std::optional<Masked> whole = layers.if_long_enough(Masked(Var(feeds.at("x"))));
  if (!whole) return false;

  const auto outputs_alone = [&](const Shape& shape) {
    std::vector<Masked> rows;
    for (const Masked& sample : samples) {
      const std::optional<Masked> alone = layers.if_long_enough(sample);
      rows.push_back(padded_to(alone.value_or(mask_nan(full(Dims(axes + 1, 1), nan, DType::f64))), shape));
      rows.back() = broadcast_to(rows.back(), Dims(std::span(shape.dims()).subspan(1)));
    }
    const Masked all = stack(rows);
    return NamedTensors{{"values", all.fill(-7).value()}, {"valid", all.valid().value()}};
  };
  const NamedTensors expected = outputs_alone(whole->shape());
  require_close(run_eagerly(computation, feeds), expected, 1e-12);
  require_close(compiled(computation)(feeds), expected, 1e-12);
  const Graph graph = record(computation, feeds, {{"x", axes == 1 ? Dims{0, 2} : Dims{0, 2, 3}}});
  const NamedTensors longer = run_graph(graph, batch_of(23));
  require_close(longer, outputs_alone(longer.at("values").shape()), 1e-12);
  return true;
}

TEST_CASE("any stack of convolutions and pools gives a padded sample the outputs that it has alone") {
  constexpr unsigned seeds = 600;
  unsigned compared = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    CHECK_NOTHROW(compared += check_padded_batch(seed, seed % 3 == 0 ? 2 : 1, seed % 4 == 0) ? 1 : 0);
  }
  CHECK(compared > seeds * 3 / 4);
}

TEST_CASE("a window that does not fit before the padding gives no output") {
  const Masked padded = gappy({1, 2, 3, hidden});
  CHECK(entries(avg_pool1d(padded, 2)) == Entries{1.5, 3});
  CHECK(entries(avg_pool1d(padded, 2, {.valid_where = fits})) == Entries{1.5, hidden});
  CHECK(entries(nn::MaxPool1d(3, {.stride = 1, .padding = 1, .valid_where = fits})(padded)) ==
        Entries{2, 3, 3, hidden});
  CHECK(entries(avg_pool1d(gappy({hidden, hidden}), 1, {.valid_where = fits})) == Entries{hidden, hidden});
}

TEST_CASE("a gap before the end of a signal is no padding") {
  const Masked x = gappy({hidden, 2, hidden, 4, 5, hidden});
  CHECK(entries(avg_pool1d(x, 3, {.stride = 1, .padding = 1, .count_padding = true, .valid_where = fits})) ==
        Entries{hidden, 2, hidden, 4.5, 3, hidden});
}

TEST_CASE("a convolution layer pads each signal as `same` would alone") {
  const nn::ParameterStore store;
  nn::Conv1d layer(store.root(), 1, 1, 3, {.stride = 2, .padding = Padding::same, .bias = false, .valid_where = fits});
  layer.weight.assign(ones({1, 1, 3}));
  CHECK(entries(layer(gappy({1, 2, 4, hidden, hidden, hidden}, {1, 6}))) == Entries{3, 6, hidden});
  CHECK(entries(layer(gappy({1, 2, 4, 8, hidden}, {1, 5}))) == Entries{7, 12, hidden});
}

}  // namespace
}  // namespace lacuna::test
