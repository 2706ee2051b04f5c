#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/autodiff/ops/spatial/sliding.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

constexpr std::int64_t planes = 3;

struct Pooled {
  List largest, largest_gradient, sums, sums_gradient;
};

Pooled by_definition(const Axis& down, const Axis& across, const List& x, const List& cotangent) {
  Pooled result{List(cotangent.size(), -inf), List(x.size()), List(cotangent.size()), List(x.size())};
  std::vector<std::int64_t> winners(cotangent.size(), -1);
  for (const Term& term : terms_of(down, across)) {
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      const std::int64_t window = plane * down.count() * across.count() + term.window;
      const std::int64_t cell = plane * down.extent * across.extent + term.cell;
      result.sums[window] += x[cell];
      result.sums_gradient[cell] += cotangent[window];
      if (x[cell] <= result.largest[window]) continue;
      result.largest[window] = x[cell];
      winners[window] = cell;
    }
  }
  for (std::size_t window = 0; window < winners.size(); ++window) {
    if (winners[window] >= 0) result.largest_gradient[winners[window]] += cotangent[window];
  }
  return result;
}

void check_against_definition(const Axis& down, const Axis& across, DType dtype) {
  INFO("down: ", down.text(), "; across: ", across.text(), "; ", dtype);
  const Var x = track(whole_numbers({planes, down.extent, across.extent}, dtype, 1));
  const Var cotangent = whole_numbers({planes, down.count(), across.count()}, dtype, 2);
  const Pooled expected = by_definition(down, across, listed(x), listed(cotangent));
  auto options = options_for<PoolOptions>(down, across);
  options.count_padding = true;
  on_each_instruction_set([&] {
    const Var largest = max_pool2d(x, {down.taps, across.taps}, options);
    CHECK(listed(largest) == expected.largest);
    CHECK(listed(grad(sum(largest * cotangent), x)) == expected.largest_gradient);
    const Var sums = avg_pool2d(x, {down.taps, across.taps}, options) * (down.taps * across.taps);
    CHECK(listed(round(sums, 3)) == expected.sums);
    CHECK(listed(grad(sum(sums * cotangent), x)) == expected.sums_gradient);
  });
}

TEST_CASE("pools and their gradients follow the definition for random windows") {
  std::minstd_rand engine(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Axis down = random_axis(engine, 7);
    check_against_definition(down, random_axis(engine, 70), trial % 2 == 0 ? DType::f32 : DType::f64);
  }
}

TEST_CASE("pools give the same bits on any number of threads") {
  const Var x = random_tensor({300, 21, 21}, DType::f32, 1);
  const auto on = [&](int threads) {
    return with_threads(threads, [&] { return max_pool2d(x, 3) + avg_pool2d(x, 3); });
  };
  CHECK(same_bits(on(1).value(), on(3).value()));
}

TEST_CASE("in a max pool the first NaN wins, and -inf beats padding") {
  const Var x = track(signal({-inf, -inf, 1, nan, nan}));
  const Var y = max_pool1d(x, 3, {.padding = 1});
  CHECK(listed(mask_nan(y)) == List{-inf, gap});
  CHECK(listed(grad(sum(y), x)) == List{1, 0, 0, 1, 0});
}

TEST_CASE("ceil mode and counted padding agree with PyTorch") {
  const Var x = signal({1, 2, 3, 4, 5, 6});
  PoolOptions options{.stride = 2, .padding = 1, .ceil_mode = true};
  CHECK(listed(avg_pool1d(x, 3, options)) == List{1.5, 3, 5, 6});
  CHECK(listed(avg_pool1d(x(Slice{}, Slice{0, 5}), 2, options)) == List{1, 2.5, 4.5});
  options.count_padding = true;
  CHECK(listed(avg_pool1d(x, 3, options)) == List{1, 3, 5, 3});
  CHECK(listed(max_pool1d(x, 2, {.dilation = 2, .ceil_mode = true})) == List{3, 5, 5});
}

TEST_CASE("same padding is left out of an average") {
  CHECK(listed(avg_pool1d(signal({2, 4, 8}), 2, {.stride = 1, .padding = Padding::same})) == List{3, 6, 8});
}

TEST_CASE("pools leave hidden terms out") {
  const Masked x = with_gaps(signal({-1e300, gap, gap, -4, gap, gap, 2, 6}));
  CHECK(listed(max_pool1d(x, 2)) == List{-1e300, gap, gap, 6});
  CHECK(listed(max_pool1d(x, 2, {.valid_where = ValidWhere::any})) == List{-1e300, -4, gap, 6});
  CHECK(listed(avg_pool1d(x, 2, {.valid_where = ValidWhere::any})) == List{-1e300, -4, gap, 4});
  CHECK(listed(avg_pool1d(x, 2, {.valid_where = ValidWhere::all})) == List{gap, gap, gap, 4});
  CHECK(listed(avg_pool1d(with_gaps(signal({6, gap})), 3, {.padding = 1, .count_padding = true})) == List{3});
}

TEST_CASE("a valid -inf gets the gradient of a max pool before a hidden entry") {
  const Var x = track(signal({5, -inf}));
  const Masked y = max_pool1d(Masked(x, flags({0, 1})), 2, {.valid_where = ValidWhere::any});
  CHECK(listed(y) == List{-inf});
  CHECK(listed(grad(y, x)) == List{0, 1});
}

TEST_CASE("pools name what is wrong with their arguments") {
  const Var x = ones({4, 4});
  CHECK_FAILS("max_pool2d: the window [0, 0]", max_pool2d(x, 0));
  CHECK_FAILS("wholly in the padding", avg_pool2d(x, 2, {.padding = 2}));
  CHECK_FAILS("spans 5 cells does not fit 4", max_pool2d(x, 5));
  CHECK_FAILS("no rows and columns", max_pool2d(x(0), 2));
  CHECK_FAILS("use cast", max_pool2d(cast(x, DType::i32), 2));
}

TEST_CASE("upsampling repeats cells of any dtype") {
  CHECK(listed(upsample2d(indices({1, 2, 3, 4}, {2, 2}), {2, 3})) ==
        List{1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 3, 3, 3, 4, 4, 4});
  CHECK(listed(upsample1d(with_gaps(signal({1, gap})), 2)) == List{1, 1, gap, gap});
  CHECK_FAILS("upsample2d: the factor [0, 0]", upsample2d(ones({2, 2}), 0));
}

TEST_CASE("linear upsampling agrees with PyTorch, and treats a gap as an edge") {
  const UpsampleOptions linear{.interpolation = Interpolation::linear};
  CHECK(listed(round(upsample2d(reals({12, 24, 36, 84}, {2, 2}), {2, 3}, linear), 9)) ==
        List{12, 12, 16, 20, 24, 24, 18, 18, 25, 32, 39, 39, 30, 30, 43, 56, 69, 69, 36, 36, 52, 68, 84, 84});
  CHECK(listed(upsample1d(with_gaps(signal({0, 8, gap})), 4, linear)) ==
        List{0, 0, 1, 3, 5, 7, 8, 8, gap, gap, gap, gap});
}

TEST_CASE("linear upsampling of nothing is nothing") {
  const UpsampleOptions linear{.interpolation = Interpolation::linear};
  const Var empty = track(zeros({2, 0}));
  CHECK(upsample1d(empty, 3, linear).shape() == Shape{2, 0});
  CHECK(upsample1d(mask_nan(empty), 2, linear).shape() == Shape{2, 0});
  CHECK(upsample2d(empty, 2, linear).shape() == Shape{4, 0});
  CHECK(backward(sum(upsample1d(empty, 2, linear)))[empty].shape() == Shape{2, 0});

  const Graph graph = Graph::record([&](Recorder& r) {
    r.name("y", upsample1d(r.placeholder("x", DType::f32, {1, any_size}), 2, linear));
  });
  CHECK(graph(zeros({1, 0})).shape() == Shape{1, 0});
  CHECK(listed(graph(Tensor::from<float>({0, 8}, {1, 2}))) == List{0, 2, 6, 8});
}

}  // namespace
}  // namespace lacuna::test
