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

// Where a gradient has a convention, or a formula has a branch.
Vars kinks(const Var& x) {
  const Var y = unsqueeze(x, 1);
  return {clip(x, 0, 1),
          clip(x, y, 1),
          clip(x, 0, y),
          maximum(x, y),
          minimum(x, y),
          max(x),
          relu(x),
          elu(x),
          leaky_relu(x),
          abs(x),
          x * detach(x),
          atan2(x, y + 3),
          atan2(x + 3, y),
          xlogy(x, y + 3),
          logaddexp(x, y),
          hypot(x, y + 3),
          log1p(x + 1),
          expm1(x),
          erfc(x),
          sinc(x),
          log_ndtr(x),
          erfinv(x / 3),
          prod(x),
          sort(x),
          max_pool1d(unsqueeze(x, 0), 2, {.stride = 1})};
}

// Through asinh, so that each entry is judged by its own size.
Vars special_functions(const Var& x) {
  const Var leaf = track(x);
  Vars results{asinh(polygamma(3, x)), erfinv(detach(tanh(x / 2) * 0.9999)), log(-log_ndtr(minimum(x, 9)))};
  for (const Var& y : {lgamma(leaf), digamma(leaf), sinc(leaf), log_ndtr(leaf)}) {
    results.insert(results.end(), {asinh(y), asinh(grad(sum(y), leaf, {.differentiable = true}))});
  }
  return results;
}

// A branch in a loop in a scan, which all read values from outside.
Vars nested_loops(const Var& x) {
  const Var total = sum(x);
  const auto halved = [&](const Var& y) {
    return cond(
        greater(max(y), 9), [&] { return y / 3; }, [&] { return y / 2 - total / 100; });
  };
  const auto step = [&](const Var& state, const Var& row) {
    const Var next =
        while_loop([](const Var& y) { return greater(max(y), 1); }, halved, state + 3 * row, {.max_steps = 50});
    return std::tuple{next, sum(next * row)};
  };
  const auto [last, ys] = scan(step, sum(x, 0), x, {.reverse = true});
  return {last, ys, iterate([](const Var& y) { return 2 * y; }, total, extent(x, 0))};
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
      edge("ties and zeros", {list({-1, 0, 0.5, 1, 1, 2})}, kinks),
      edge("NaN in a clip", {list({NAN, 0, 2})},
           [](const Var& x) {
             return Vars{clip(detach(x), 0, 1), clip(detach(x), x(1), x(2))};
           }),
      edge("the range of the special functions",
           {list({-30.25, -7.5, -3.1, -2.9, -0.9, -0.3, 1e-4, 0.31, 0.33, 0.5, 1, 2, 6.2, 11, 3e4})},
           special_functions),
      edge("the poles of the special functions", {list({-HUGE_VAL, -3, -1, 0, 1, HUGE_VAL, NAN})},
           [](const Var& given) {
             const Var x = detach(given);
             return Vars{lgamma(x), digamma(x), polygamma(1, x), sinc(x), log_ndtr(x), erfinv(x)};
           }),
      edge("running extremes and products",
           {tensor_of({2, 2, NAN, 3, NAN, -HUGE_VAL, 0, -1, 0, 4}, {2, 5}), Tensor::zeros({2, 0}),
            Tensor::zeros({0, 2})},
           [](const Var& x) {
             const Masked gaps = mask_nan(x);
             return Vars{cummax(x, 1), cummin(x, 0), cumprod(clip(gaps.fill(1), -9, 9), 1, {.reverse = true}),
                         fill_backward(gaps, 1).fill(7), interpolate(gaps, 1).fill(7)};
           }),
      edge("loops of any length", {counting({4, 2}, DType::f32), counting({1, 3}, DType::f32), Tensor::zeros({0, 2})},
           nested_loops),
      edge("pivots", {tensor_of({0, 2, 1, 1e-9, 1, 5, 3, 1, 0}, {3, 3}), tensor_of({0, 1, 1, 0}, {2, 2})},
           [](const Var& x) {
             return Vars{inverse(x), solve(x, x(0) + 1), det(x), slogdet(x).sign, log_determinant(x)};
           }),
      edge("a singular matrix", {tensor_of({1, 2, 2, 4}, {2, 2})},
           [](const Var& x) {
             return Vars{det(detach(x)), slogdet(x).sign, slogdet(detach(x)).log_abs};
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
  // The gradients of the first are rounding noise, and those of the second are infinite.
  for (const std::string_view name : {"small arguments", "special functions of extremes"})
    std::ranges::find(cases, name, &ExportCase::name)->keeps_gradients = false;
  return cases;
}

}  // namespace lacuna::test
