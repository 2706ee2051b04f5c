#include <cmath>

#include "lacuna/lacuna.hpp"
#include "tests/harness/ways.hpp"
#include "tests/interop/export/cases.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using Vars = std::vector<Var>;

// A function of one input, all of whose extents are free.
ExportCase edge(const std::string& name, const std::vector<Tensor>& inputs,
                const std::function<Vars(const Var&)>& body) {
  const Graph graph = Graph::record([&](Recorder& recorder) {
    int count = 0;
    for (const Var& y : body(recorder.placeholder("x", inputs[0].dtype(), Dims(inputs[0].rank(), any_size)))) {
      recorder.output(fmt::format("y{}", count++), y);
    }
  });
  std::vector<NamedTensors> feeds;
  feeds.reserve(inputs.size());
  for (const Tensor& input : inputs) feeds.push_back({{"x", input}});
  return {name, graph, feeds};
}

Tensor list(const std::vector<double>& values, DType dtype = DType::f32) {
  return tensor_of(values, {values.size()}, dtype);
}

Vars every_slice(const Var& x) {
  Vars slices;
  using Bound = std::optional<std::int64_t>;
  for (const Bound start : {Bound(), Bound(-9), Bound(-1), Bound(1), Bound(9)}) {
    for (const Bound stop : {Bound(), Bound(-9), Bound(0), Bound(9)}) {
      for (const int step : {-2, 1}) slices.push_back(x(Slice{start, stop, step}));
    }
  }
  return slices;
}

Vars divisions(const Var& x) {
  const Var divisors = unsqueeze(x, 1);
  return {x / divisors, floor_div(x, divisors), mod(x, divisors), fmod(x, divisors)};
}

// The outputs and masks of windows of every fit, over an image whose negative entries are hidden.
template <ValidWhere Rule> Vars every_window(const Var& x) {
  const Masked image(where(less(x, -0.3), NAN, x), greater_equal(x, -0.3));
  const Var weight = random_tensor({1, 1, 3, 2}, DType::f32, 4);
  Vars results;
  const auto add = [&](const Masked& y) { results.insert(results.end(), {y.zero_filled(), y.valid()}); };
  for (const Padding& padding :
       {Padding(0), Padding(2, 0, 1, 1), Padding(Padding::same), Padding(Padding::same_lower)}) {
    for (const int stride : {1, 3}) {
      const PoolOptions pool{
          .stride = stride, .padding = padding, .dilation = {1, 2}, .ceil_mode = stride == 3, .valid_where = Rule};
      add(max_pool2d(image, {3, 2}, pool));
      add(avg_pool2d(image, {3, 2}, pool));
      add(conv2d(image, weight, {}, {.stride = stride, .padding = padding, .valid_where = Rule}));
      add(conv_transpose2d(image, weight, {}, {.stride = stride, .padding = padding, .valid_where = Rule}));
      results.push_back(max_pool2d(x, {3, 2}, pool));
    }
  }
  return results;
}

Tensor padded_image(std::int64_t rows, std::int64_t columns) {
  return pad(Var(random_tensor({1, 1, rows, columns}, DType::f32, 1, -0.4, 1)), {{0, 1}, {0, 3}}, -1).value();
}

// Only the state's weights are a cell, so the recording has folded the input's projection.
Vars recurrence_over_constants(const Var& x) {
  const RecurrentWeights weights{random_tensor({6, 3}, DType::f32, 1), reshape(x, {6, 2})};
  return {gru(Var(random_tensor({2, 4, 3}, DType::f32, 2)), weights).outputs};
}

// Rounded so coarsely that any generator gives the same. Each bound is over 15 standard errors away.
Vars moments_of_draws(Rng& rng, const Var& x) {
  const Integers shape{extent(x, 0) * 100'000};
  const Var spread = uniform(rng, shape, {.low = 2, .high = 8});
  const Var bell = normal(rng, shape, {.mean = -1, .stddev = 2});
  const Var dice = random_integers(rng, shape, 1, 6);
  const Var covariance = mean((uniform(rng, shape) - 0.5) * (uniform(rng, shape) - 0.5));
  return {round(stack({mean(spread), variance(spread), mean(bell), variance(bell), 20 * covariance})), min(dice),
          max(dice)};
}

}  // namespace

std::vector<ExportCase> edge_cases() {
  Rng rng(0);
  std::vector<ExportCase> cases{
      edge("bounds beyond the ends", {list({1, 2, 3, 4}), list({5})}, every_slice),
      edge("signs in a division", {list({-7, -2, 3, 6}, DType::i64)}, divisions),
      edge("signs in a floating division", {list({-7.5, -2, 0.75, 6})}, divisions),
      edge("every quadrant", {list({-2, -0.0, 0, 1})}, [](const Var& x) { return Vars{atan2(x, unsqueeze(x, 1))}; }),
      edge("small arguments", {list({1e-9, -3e-8, 2e-5})},
           [](const Var& x) {
             return Vars{log1p(x) / x, expm1(x) / x};
           }),
      edge("the tail of erfc", {list({-3, 0, 1.9, 2.1, 5, 9})}, [](const Var& x) { return Vars{log(erfc(x))}; }),
      edge("special functions of extremes", {list({-HUGE_VAL, -3e30, 0, 1e-30, 4e30, HUGE_VAL})},
           [](const Var& x) {
             const Var y = unsqueeze(x, 1);
             return Vars{log(hypot(x, y)), asinh(logaddexp(x, y)), xlogy(0, x), xlogy(x, 0)};
           }),
      edge("bytes wrap around", {list({0, 3, 200, 255}, DType::u8)},
           [](const Var& x) {
             return Vars{x + 100, -x, x * x, sum(x), cumsum(x, 0), min(x(Slice{0, 0})), sort(x, 0, {true})};
           }),
      edge("NaNs and ties in a sort", {list({2, NAN, -HUGE_VAL, 2, HUGE_VAL, NAN, 0})},
           [](const Var& x) {
             return Vars{argsort(x), argsort(x, 0, {true}), top_k(mask_nan(x), 6).indices.fill(-1)};
           }),
      edge("valid entries that are very low", {tensor_of({-HUGE_VAL, NAN, -3e38, NAN}, {2, 2})},
           [](const Var& x) {
             return Vars{max_pool1d(mask_nan(x), 2).fill(7)(0), softmax(mask_nan(x(1))).fill(7)};
           }),
      edge("windows of every fit",
           {random_tensor({1, 1, 7, 8}, DType::f32, 1), random_tensor({2, 1, 6, 4}, DType::f32, 2)},
           every_window<ValidWhere::centre>),
      edge("windows of padded images", {padded_image(7, 8), padded_image(4, 3)}, every_window<ValidWhere::fits>),
      edge("a gradient through a free extent of 1", {counting({1, 3}, DType::f32), counting({4, 3}, DType::f32)},
           [](const Var& x) {
             const Var leaf = track(x);
             return Vars{grad(sum(leaf * counting({4, 3}, DType::f32)), leaf)};
           }),
      edge("a recurrence over constants", {random_tensor({12}, DType::f32, 3)}, recurrence_over_constants),
      edge("moments of draws", {list({0, 0})}, [&](const Var& x) { return moments_of_draws(rng, x); }),
  };
  cases.back().has_fixed_results = true;
  return cases;
}

}  // namespace lacuna::test
