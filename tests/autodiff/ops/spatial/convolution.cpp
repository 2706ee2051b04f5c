#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "tests/autodiff/ops/spatial/sliding.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

struct Layer {
  Axis down, across;
  std::int64_t images, groups, inputs, outputs;  // Channels are counted in one group.

  Shape x_shape() const { return {images, groups * inputs, down.extent, across.extent}; }
  Shape weight_shape() const { return {groups * outputs, inputs, down.taps, across.taps}; }
  Shape y_shape() const { return {images, groups * outputs, down.count(), across.count()}; }
};

// The result, and then the gradients of x, the weight and the bias.
std::vector<Var> run(const Layer& layer, const Var& x, const Var& weight, const Var& bias, const Var& cotangent) {
  auto options = options_for<ConvOptions>(layer.down, layer.across);
  options.groups = layer.groups;
  const std::vector leaves{track(x), track(weight), track(bias)};
  const Var y = conv2d(leaves[0], leaves[1], leaves[2], options);
  std::vector<Var> results = grad(sum(y * cotangent), leaves);
  results.insert(results.begin(), y);
  return results;
}

std::vector<List> by_definition(const Layer& layer, const List& x, const List& weight, const List& bias,
                                const List& cotangent) {
  List y(cotangent.size());
  List x_gradient(x.size());
  List weight_gradient(weight.size());
  List bias_gradient(bias.size());
  const std::int64_t windows = layer.down.count() * layer.across.count();
  const std::vector<Term> terms = terms_of(layer.down, layer.across);
  for (std::int64_t plane = 0; plane < layer.images * std::ssize(bias); ++plane) {
    const std::int64_t output = plane % std::ssize(bias);
    for (std::int64_t at = plane * windows; at < (plane + 1) * windows; ++at) {
      y[at] = bias[output];
      bias_gradient[output] += cotangent[at];
    }
    for (std::int64_t input = 0; input < layer.inputs; ++input) {
      const std::int64_t cells =
          (plane / layer.outputs * layer.inputs + input) * layer.down.extent * layer.across.extent;
      const std::int64_t taps = (output * layer.inputs + input) * layer.down.taps * layer.across.taps;
      for (const Term& term : terms) {
        y[plane * windows + term.window] += x[cells + term.cell] * weight[taps + term.tap];
        x_gradient[cells + term.cell] += cotangent[plane * windows + term.window] * weight[taps + term.tap];
        weight_gradient[taps + term.tap] += cotangent[plane * windows + term.window] * x[cells + term.cell];
      }
    }
  }
  return {y, x_gradient, weight_gradient, bias_gradient};
}

void check_against_definition(const Layer& layer) {
  INFO("down: ", layer.down.text(), "; across: ", layer.across.text(), "; weight ", layer.weight_shape());
  const Var x = whole_numbers(layer.x_shape(), DType::f64, 1);
  const Var weight = whole_numbers(layer.weight_shape(), DType::f64, 2);
  const Var bias = whole_numbers({layer.groups * layer.outputs}, DType::f64, 3);
  const Var cotangent = whole_numbers(layer.y_shape(), DType::f64, 4);
  const std::vector<List> expected = by_definition(layer, listed(x), listed(weight), listed(bias), listed(cotangent));
  on_each_instruction_set([&] {
    for (const DType dtype : {DType::f32, DType::f64}) {
      const auto results = run(layer, cast(x, dtype), cast(weight, dtype), cast(bias, dtype), cast(cotangent, dtype));
      for (int result = 0; result < 4; ++result) {
        INFO("result ", result, " in ", dtype);
        CHECK(listed(results[result]) == expected[result]);
      }
    }
  });
}

TEST_CASE("convolution and its gradients follow the definition for random windows") {
  std::minstd_rand engine(1);
  for (int trial = 0; trial < 150; ++trial) {
    check_against_definition({random_axis(engine, 9), random_axis(engine, 40), draw(engine, 1, 2), draw(engine, 1, 3),
                              draw(engine, 1, 4), draw(engine, 1, trial % 4 == 0 ? 37 : 6)});
  }
}

TEST_CASE("convolution follows the definition where it keeps the width, and so reads shifted planes") {
  std::minstd_rand engine(2);
  for (int trial = 0; trial < 40; ++trial) {
    Axis columns{draw(engine, 1, 35), draw(engine, 1, 4), 1, draw(engine, 1, 3)};
    columns.before = draw(engine, 0, columns.span() - 1);
    columns.after = columns.span() - 1 - columns.before;
    Axis rows = random_axis(engine, 9);
    rows.stride = 1;
    check_against_definition({rows, columns, draw(engine, 1, 2), draw(engine, 1, 2), draw(engine, 1, 3), 2});
  }
}

TEST_CASE("convolution follows the definition where its work is cut into pieces") {
  const Axis same{14, 3, 1, 1, 1, 1};
  check_against_definition({same, same, 3, 1, 31, 17});                              // Channels.
  check_against_definition({{61, 3, 1, 2, 2, 2}, {75, 3, 1, 1, 1, 1}, 1, 1, 2, 3});  // Rows.
  check_against_definition({{99, 4, 2, 1, 1, 2}, {190, 2, 2}, 1, 2, 1, 2});          // Rows, with strides.
  check_against_definition({{3, 2}, {4501, 5, 1, 3, 4, 0}, 1, 1, 2, 2});             // One row.
  check_against_definition({{1, 1}, {700, 300}, 1, 1, 2, 16});                       // A window deeper than a piece.
  check_against_definition({{5, 1, 1, 1, 3, 4}, {5, 2, 1, 1, 40, 6}, 2, 1, 2, 2});   // Windows wholly in the padding.
}

TEST_CASE("convolution takes no images, no inputs and no outputs") {
  const Axis axis{4, 2};
  check_against_definition({axis, axis, 0, 1, 2, 3});
  check_against_definition({axis, axis, 2, 1, 0, 3});
  check_against_definition({axis, axis, 2, 1, 2, 0});
}

TEST_CASE("convolution gives the same bits on any number of threads") {
  const Axis same{20, 3, 1, 1, 1, 1};
  for (const Layer& layer : {Layer{same, same, 9, 1, 8, 20}, Layer{same, same, 9, 16, 1, 2}}) {
    const auto on = [&](int threads) {
      const auto draw_real = [](const Shape& shape) { return random_tensor(shape, DType::f32, 5); };
      return with_threads(threads, [&] {
        return run(layer, draw_real(layer.x_shape()), draw_real(layer.weight_shape()),
                   draw_real({layer.groups * layer.outputs}), draw_real(layer.y_shape()));
      });
    };
    const std::vector<Var> one = on(1);
    const std::vector<Var> three = on(3);
    for (int result = 0; result < 4; ++result) CHECK(same_bits(one[result].value(), three[result].value()));
  }
}

TEST_CASE("a NaN reaches only the windows that read it") {
  const Var x = track(update_slice(ones({1, 3, 3}, DType::f64), {0, 1, 0}, nan));
  const Var weight = track(ones({1, 1, 1, 3}, DType::f64));
  const Var y = conv2d(x, weight, {}, {.padding = {0, 1}});
  CHECK(listed(mask_nan(y)) == List{2, 3, 2, gap, gap, 2, 2, 3, 2});
  CHECK(listed(mask_nan(grad(sum(y), weight))) == List{gap, gap, 6});
}

TEST_CASE("same padding puts its odd cell at the end, or at the start") {
  const Var x = signal({1, 2, 3, 4, 5});
  const Var weight = reals({1, 10}, {1, 1, 2});
  CHECK(listed(conv1d(x, weight, {}, {.padding = Padding::same})) == List{21, 32, 43, 54, 5});
  CHECK(listed(conv1d(x, weight, {}, {.padding = Padding::same_lower})) == List{10, 21, 32, 43, 54});
  CHECK(listed(conv1d(x, weight, {}, {.stride = 2, .padding = Padding::same})) == List{21, 43, 5});
  CHECK(listed(conv1d(x, weight, {}, {.stride = 3, .padding = Padding::same})) == List{21, 54});
  CHECK(listed(conv1d(x, weight, {}, {.padding = {1, 0}})) == List{10, 21, 32, 43, 54});
}

TEST_CASE("transposed convolution agrees with PyTorch") {
  const Var x = signal({1, 2, 3});
  CHECK(listed(conv_transpose1d(x, reals({1, 10, 100}, {1, 1, 3}), reals({0.5}),
                                {.stride = 2, .padding = 1, .output_padding = 1})) ==
        List{10.5, 102.5, 20.5, 203.5, 30.5, 300.5});
  const Var pair = reals({1, 10}, {1, 1, 2});
  CHECK(listed(conv_transpose1d(x, pair, {}, {.dilation = 2, .output_padding = 1})) == List{1, 2, 13, 20, 30, 0});
  CHECK(listed(conv_transpose1d(x, pair, reals({5}), {.stride = 3, .padding = Padding::same})) ==
        List{6, 15, 5, 7, 25, 5, 8, 35, 5});
}

TEST_CASE("validity does not creep into the hidden end of a signal") {
  const Var weight = ones({1, 1, 3}, DType::f64);
  const auto smooth = [&](const Masked& x, ValidWhere rule = ValidWhere::centre) {
    return conv1d(x, weight, {}, {.padding = 1, .valid_where = rule});
  };
  const Masked x = with_gaps(signal({1, 2, 3, gap, gap}));
  CHECK(listed(smooth(smooth(x))) == List{9, 14, 11, gap, gap});
  CHECK(listed(smooth(x, ValidWhere::any)) == List{3, 6, 5, 3, gap});
  CHECK(listed(smooth(x, ValidWhere::all)) == List{3, 6, gap, gap, gap});
}

TEST_CASE("padding that keeps the length keeps the mask, however it is shared between the ends") {
  const Masked x = with_gaps(signal({gap, 1, 2, gap, 3, gap, gap}));
  const Var three = ones({1, 1, 3}, DType::f64);
  const Var two = ones({1, 1, 2}, DType::f64);
  CHECK(listed(conv1d(x, three, {}, {.padding = {2, 0}})) == List{gap, 1, 3, gap, 5, gap, gap});
  CHECK(listed(conv1d(x, three, {}, {.stride = 2, .padding = {2, 0}})) == List{gap, 3, 5, gap});
  CHECK(listed(conv1d(x, two, {}, {.padding = Padding::same_lower})) == List{gap, 1, 3, gap, 3, gap, gap});
  CHECK(listed(conv1d(x, two, {}, {.padding = Padding::same, .dilation = 2})) == List{gap, 2, 1, gap, 0, gap, gap});
  CHECK(listed(conv_transpose1d(x, three, {}, {.padding = {0, 2}})) == List{gap, 1, 3, gap, 5, gap, gap});
  CHECK(listed(max_pool1d(x, 3, {.stride = 1, .padding = {2, 0}})) == List{gap, 1, 2, gap, 3, gap, gap});
}

TEST_CASE("the centre is the earlier of two, and the nearest entry stands in for padding") {
  const Masked x = with_gaps(signal({1, 2, gap, 4}));
  CHECK(listed(conv1d(x, ones({1, 1, 2}, DType::f64))) == List{3, 2, gap});
  CHECK(listed(conv1d(x, ones({1, 1, 3}, DType::f64), {}, {.padding = 2})) == List{1, 3, 3, gap, 4, 4});
}

TEST_CASE("a mask that differs by channel is read group by group") {
  const Masked x = with_gaps(reals({1, gap, gap, 2, 3, gap, gap, gap, 4, gap, 5, 6}, {4, 3}));
  const Var weight = ones({4, 2, 1}, DType::f64);
  const List some{3, 3, gap, 3, 3, gap, gap, 5, 10, gap, 5, 10};
  const List all{3, gap, gap, 3, gap, gap, gap, gap, 10, gap, gap, 10};
  CHECK(listed(conv1d(x, weight, {}, {.groups = 2})) == some);
  CHECK(listed(conv1d(x, weight, {}, {.groups = 2, .valid_where = ValidWhere::all})) == all);
  CHECK(listed(conv_transpose1d(x, weight, {}, {.groups = 2})) == some);
  CHECK(listed(conv_transpose1d(x, weight, {}, {.groups = 2, .valid_where = ValidWhere::all})) == all);
  CHECK(listed(conv1d(x, ones({1, 4, 1}, DType::f64))) == List{3, 8, 10});
}

TEST_CASE("a small mask gives what the full one does") {
  const Masked small(whole_numbers({2, 4, 3, 5}, DType::f64, 1), reshape(flags({1, 0, 1}), {3, 1}));
  const Masked full(small.zero_filled(), small.valid().value().contiguous());
  const Var weight = whole_numbers({6, 2, 2, 2}, DType::f64, 2);
  for (const ValidWhere rule : {ValidWhere::centre, ValidWhere::any, ValidWhere::all}) {
    const ConvOptions options{.padding = 1, .groups = 2, .valid_where = rule};
    CHECK(listed(conv2d(small, weight, {}, options)) == listed(conv2d(full, weight, {}, options)));
  }
}

TEST_CASE("a transposed convolution is valid where the nearest input is") {
  const Masked x = with_gaps(signal({1, gap, 3}));
  const auto spread = [&](ValidWhere rule) {
    return listed(
        conv_transpose1d(x, ones({1, 1, 4}, DType::f64), {}, {.stride = 2, .padding = 1, .valid_where = rule}));
  };
  CHECK(spread(ValidWhere::centre) == List{1, 1, gap, gap, 3, 3});
  CHECK(spread(ValidWhere::any) == List{1, 1, 1, 3, 3, 3});
  CHECK(spread(ValidWhere::all) == List{1, gap, gap, gap, gap, 3});
}

TEST_CASE("convolution names what is wrong with its arguments") {
  const Var x = ones({4, 5, 5});
  const Var weight = ones({6, 4, 3, 3});
  CHECK_FAILS("the input has 4 channels and the weight takes 8", conv2d(x, weight, {}, {.groups = 2}));
  CHECK_FAILS("6 channels cannot be cut into 4 groups", conv2d(x, weight, {}, {.groups = 4}));
  CHECK_FAILS("into 0 groups", conv2d(x, weight, {}, {.groups = 0}));
  CHECK_FAILS("the bias must have the shape [6]", conv2d(x, weight, ones({4})));
  CHECK_FAILS("spans 7 cells does not fit 5", conv2d(x, weight, {}, {.dilation = 3}));
  CHECK_FAILS("conv2d: the stride [1, 0]", conv2d(x, weight, {}, {.stride = {1, 0}}));
  CHECK_FAILS("the padding [1, 2, 3]", conv2d(x, weight, {}, {.padding = {1, 2, 3}}));
  CHECK_FAILS("the padding [-1, -1, -1, -1]", conv2d(x, weight, {}, {.padding = -1}));
  CHECK_FAILS("over the limit", conv2d(x, weight, {}, {.padding = 1 << 30}));
  CHECK_FAILS("use cast", conv2d(cast(x, DType::f64), weight));
  CHECK_FAILS("needs images (..., C, H, W)", conv2d(x(0), weight));
  CHECK_FAILS("conv1d: needs signals", conv1d(x, weight));
  CHECK_FAILS("one number and not [1, 2]", conv1d(x(Slice{}, 0), weight(ellipsis, 0), {}, {.stride = {1, 2}}));
  CHECK_FAILS("leaves an output of -1 cells", conv_transpose2d(x, ones({4, 1, 3, 3}), {}, {.padding = 4}));
  CHECK_FAILS("does not go with `same`",
              conv_transpose2d(x, weight, {}, {.padding = Padding::same, .output_padding = 1}));
}

}  // namespace
}  // namespace lacuna::test
