#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "tests/autodiff/ops/spatial/sliding.hpp"

namespace lacuna::test {
namespace {

Dims with_entry(Dims numbers, int place, std::int64_t number) {
  numbers.push_back(number);
  std::rotate(numbers.begin() + place, numbers.end() - 1, numbers.end());
  return numbers;
}

// The options of an image for a volume that has one cell along the axis `flat`.
template <class Options> Options with_flat_axis(Options options, int flat) {
  options.stride = with_entry(options.stride.numbers(), flat, 1);
  options.dilation = with_entry(options.dilation.numbers(), flat, 1);
  options.padding = with_entry(with_entry(options.padding.cells(), 2 + flat, 0), flat, 0);
  return options;
}

Masked with_random_gaps(const Var& x, unsigned seed) {
  const Var valid = greater(random_tensor(x.shape(), DType::f64, seed), -0.5);
  return {where(valid, x, NAN), valid};
}

TEST_CASE("a flat volume has the values and the mask of an image, whichever way it lies") {
  std::minstd_rand engine(5);
  for (unsigned trial = 0; trial < 96; ++trial) {
    const Axis down = random_axis(engine, 6), across = random_axis(engine, 6);
    const auto rule = static_cast<ValidWhere>(trial % 4);
    const int flat = static_cast<int>(trial % 3);
    INFO(down.text(), "; ", across.text(), "; trial ", trial);
    const Masked image = with_random_gaps(whole_numbers({2, 2, down.extent, across.extent}, DType::f64, trial), trial);
    const Var weight = whole_numbers({2, 1, down.taps, across.taps}, DType::f64, trial + 1);
    const Masked volume = unsqueeze(image, 2 + flat);
    const auto check_same = [&](const Masked& found, const Masked& wanted) {
      CHECK(squeeze(found, 2 + flat).shape() == wanted.shape());
      CHECK(listed(found) == listed(wanted));
    };

    auto forward = options_for<ConvOptions>(down, across);
    forward.groups = 2;
    forward.valid_where = rule;
    const Masked responses = conv2d(image, weight, reals({1, 2}), forward);
    check_same(conv3d(volume, unsqueeze(weight, 2 + flat), reals({1, 2}), with_flat_axis(forward, flat)), responses);

    const ConvTransposeOptions back{forward.stride, forward.padding, forward.dilation, 2, 0, rule};
    if ((down.count() - 1) * down.stride + down.span() > down.before + down.after &&
        (across.count() - 1) * across.stride + across.span() > across.before + across.after) {
      check_same(conv_transpose3d(unsqueeze(responses, 2 + flat), unsqueeze(weight, 2 + flat), reals({1, 2}),
                                  with_flat_axis(back, flat)),
                 conv_transpose2d(responses, weight, reals({1, 2}), back));
    }

    const PoolOptions pool{forward.stride, forward.padding, forward.dilation, trial % 5 < 2, trial % 7 < 3, rule};
    const Dims window{down.taps, across.taps};
    check_same(max_pool3d(volume, with_entry(window, flat, 1), with_flat_axis(pool, flat)),
               max_pool2d(image, window, pool));
    check_same(fix_nan(avg_pool3d(volume, with_entry(window, flat, 1), with_flat_axis(pool, flat))),
               fix_nan(avg_pool2d(image, window, pool)));
  }
}

TEST_CASE("a pool over a volume weighs every valid cell alike") {
  const Masked x = with_gaps(reals({1, 2, 3, gap, gap, gap, gap, -10}, {2, 2, 2}));
  CHECK(listed(avg_pool3d(x, 2)) == List{-1});
  CHECK(listed(max_pool3d(-x, 2)) == List{10});
  CHECK(listed(avg_pool3d(x, 2, {.valid_where = ValidWhere::all})) == List{gap});
}

TEST_CASE("with `fits`, a volume that is padded on three sides has the outputs that it has alone") {
  const Masked alone(whole_numbers({2, 3, 4, 5}, DType::f64, 1));
  const Var weight = whole_numbers({2, 2, 3, 2, 3}, DType::f64, 2);
  const auto check_fits = [&](const auto& op) {
    const Masked wanted = op(alone);
    const Masked found = op(pad_hidden(alone, {{0, 3}, {0, 1}, {0, 2}}));
    const Dims& size = wanted.shape().dims();
    CHECK(count(found).item() == wanted.size());
    CHECK(listed(found(ellipsis, Slice{0, size[1]}, Slice{0, size[2]}, Slice{0, size[3]})) == listed(wanted));
  };
  for (const Padding& padding : {Padding(1), Padding(Padding::same), Padding(Padding::same_lower)}) {
    const PoolOptions pool{.stride = 2, .padding = padding, .count_padding = true, .valid_where = ValidWhere::fits};
    check_fits([&](const Masked& x) { return conv3d(x, weight, {}, {2, padding, 1, 1, ValidWhere::fits}); });
    check_fits([&](const Masked& x) {
      return conv_transpose3d(x, weight, {}, {2, padding, 1, 1, 0, ValidWhere::fits});
    });
    check_fits([&](const Masked& x) { return max_pool3d(x, 3, pool); });
    check_fits([&](const Masked& x) { return avg_pool3d(x, 3, pool); });
  }
}

TEST_CASE("ops on volumes say what is wrong with their operands") {
  const Var x = ones({2, 2, 4, 4});
  CHECK_FAILS("conv3d: needs volumes", conv3d(x(0), ones({1, 2, 1, 1, 1})));
  CHECK_FAILS("has 2 channels and the weight takes 3", conv3d(x, ones({1, 3, 2, 1, 1})));
  CHECK_FAILS("the bias must have the shape [3]", conv_transpose3d(x, ones({2, 3, 1, 1, 1}), ones({1})));
  CHECK_FAILS("the padding [1, 1] is not 6 numbers", conv3d(x, ones({1, 2, 1, 1, 1}), {}, {.padding = {1, 1}}));
  CHECK_FAILS("max_pool3d: the window [2, 2] is not 3 numbers", max_pool3d(x, {2, 2}));
  CHECK_FAILS("no depth, rows and columns", avg_pool3d(mask_nan(x(0, 0)), 2));

  const auto deep = [](const Var& volumes) { return conv3d(volumes, ones({1, 2, 3, 1, 1})); };
  const Graph graph = Graph::record([&](Recorder& r) {
    r.output("y", deep(r.placeholder("x", DType::f32, {2, any_size, 4, 4})));
  });
  CHECK_FAILS("spans 3 cells does not fit 2", deep(x));
  CHECK_FAILS("spans 3 cells does not fit 2", graph(x));
}

}  // namespace
}  // namespace lacuna::test
