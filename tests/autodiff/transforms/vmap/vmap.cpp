#include <lacuna/lacuna.hpp>

#include "tests/autodiff/ops/literals.hpp"

namespace lacuna::test {
namespace {

TEST_CASE("vmap gives each sample's gradient of a parameter, and a loss as a Var") {
  const Parameter weight("weight", reals({1, 2}).value());
  const auto [losses, gradients] = vmap([&](const Var& x, const Var& y) {
    const nn::Loss loss = nn::mse_loss(sum(x * weight), y);
    return std::tuple{loss, backward(loss, {.keep_graph = true})[weight]};
  })(reals({1, 1, 0, 3}, {2, 2}), reals({1, 2}));
  CHECK(listed(losses) == List{4, 16});
  CHECK(listed(gradients) == List{4, 4, 0, 24});
  CHECK(listed(backward(sum(losses))[weight]) == List{4, 28});
}

TEST_CASE("vmap takes and gives what compile and the transforms do") {
  const auto length = [](const Var& row) { return norm2(row); };
  const Var x = reals({3, 4, 0, 2}, {2, 2});
  auto compiled = compile(length);
  CHECK(listed(compile(vmap(length))(x)) == List{5, 2});
  CHECK(listed(vmap(compiled)(x)) == List{5, 2});
  CHECK(listed(compile(vmap(compile(length)))(x.value())) == List{5, 2});
  CHECK(listed(vmap([](const auto& row) { return max(row); })(x.value())) == List{4, 2});
  CHECK(listed(jvp(vmap(length), x, reals({0, 0, 0, 1}, {2, 2})).derivative) == List{0, 1});
}

TEST_CASE("the norms of outer products compile to what they are eagerly, at scales far apart too") {
  const auto norms = [](const Var& a, const Var& b) {
    const Var products = vmap([](const Var& left, const Var& right) { return outer(left, right); })(a, b);
    return concat({squared_norm(products, {1, 2}), flatten(squared_norm(products, {0, 1}))});
  };
  const Var a = 1e200 * (1 + grid({2, 20}));
  const Var b = 1e-200 * (1 + grid({2, 30}));
  CHECK(max(abs(compile(norms)(a, b) / norms(a, b) - 1)).item() < 1e-14);
}

TEST_CASE("masks and axis names go along, and a mask may be one for all rows") {
  const Masked x = Masked(grid({3, 2}), flags({1, 0})).rename({"sample", "feature"});
  const Masked sums = vmap([](const Masked& row) { return sum(row, "feature"); })(x);
  CHECK(listed(sums) == List{0, 2, 4});
  CHECK(sums.axis_names() == std::vector<std::string>{"sample"});
}

TEST_CASE("draws differ from row to row and from call to call, in loops and nested too") {
  Rng rng(1);
  const auto walk = [&](const Var& steps) {
    using Pair = std::pair<Var, Var>;
    const auto step = [&](const Pair& at) { return Pair{at.first - 1, at.second + uniform(rng, {})}; };
    return while_loop([](const Pair& at) { return at.first > 0; }, step, Pair{steps, zeros({})}).second;
  };
  auto compiled = compile([&](const Var& steps) { return vmap(vmap(walk))(steps); });
  const Var steps = indices({1, 1, 2, 2, 1, 1}, {2, 3});
  const Var all = sort(flatten(concat({compiled(steps), compiled(steps), vmap(vmap(walk))(steps)})));
  CHECK(min(diff(all, 0)).item() > 0);
}

TEST_CASE("a gradient inside vmap meets the draws that its value did") {
  Rng rng(2);
  const VarFunction scaled = recompute([&](const Var& x) { return x * uniform(rng, {}, {.dtype = DType::f64}); });
  const auto pairs = vmap([&](const Var& x) { return value_and_grad(scaled, x); })(reals({1, 1, 1}));
  CHECK(listed(pairs.value) == listed(pairs.derivative));
  const auto [value, slopes] = value_and_jacobian(scaled, reals({1, 1}));
  CHECK(listed(diagonal(slopes)) == listed(value));
}

TEST_CASE("a row never reaches a branch or a step that is not its own") {
  const Var table = reals({10, 20});
  const auto look_up = [&](const Var& i) {
    return cond(
        i < 2, [&] { return take(table, i); }, [&] { return -sum(table); });
  };
  CHECK(listed(vmap(look_up)(indices({1, 7, 0}))) == List{20, -30, 10});
  CHECK(listed(vmap(look_up)(indices({5, 7}))) == List{-30, -30});
  CHECK(vmap(look_up)(indices({})).shape() == Shape{0});

  const Var scale = track(reals({1}, {1, 1}));
  const auto root = [&](const Var& x) {
    return cond(
        x(0) > 0, [&] { return matmul(scale, sqrt(x)); }, [&] { return x; });
  };
  CHECK(backward(sum(vmap(root)(reals({4, -1}, {2, 1}))))[scale].item() == 2);
}

TEST_CASE("rows whose shapes or steps differ on the way go one at a time") {
  const Var x = reals({1, -2, 3, -4, -5, 6}, {2, 3});
  CHECK(listed(vmap([](const Var& row) { return sum(masked_select(row, row > 0)); })(x)) == List{4, 6});
  const auto doubled = [](const Var& steps) { return iterate([](const Var& v) { return 2 * v; }, ones({}), steps); };
  CHECK(listed(vmap(doubled)(indices({3, 0, 1}))) == List{8, 1, 2});
  CHECK_FAILS("vmap", vmap([](const Var& row) { return masked_select(row, row > 0); })(x));
}

TEST_CASE("a Graph maps any number of rows") {
  const Graph graph = Graph::record([](Recorder& recorder) {
    const Var x = recorder.placeholder("x", DType::f64, {any_size, 2});
    const auto slope = [](const Var& row) { return jacobian([](const Var& v) { return v(0) * v; }, row); };
    recorder.output("slopes", vmap(slope)(x));
  });
  CHECK(listed(graph.run({{"x", reals({3, 5}, {1, 2}).value()}}, {"slopes"}).at("slopes")) == List{6, 0, 5, 3});
  CHECK(graph.run({{"x", grid({0, 2}).value()}}, {"slopes"}).at("slopes").shape() == Shape{0, 2, 2});
}

TEST_CASE("vmap says what is wrong with its arguments or its assignments") {
  const auto add_both = vmap([](const Var& a, const Var& b) { return a + b; });
  CHECK_FAILS("different numbers of rows", add_both(grid({3}), grid({1})));
  CHECK_FAILS("has no rows", add_both(grid({3}), grid({})));
  State total("total", reals({0}, {}).value());
  CHECK_FAILS("a value of its own to \"total\"",
              vmap([&](const Var& x) { return total.assign(total + x), x; })(grid({3})));
  vmap([&](const Var& x) { return total.assign(total + 1), x; })(grid({3}));
  CHECK(total.value().item() == 1);
}

TEST_CASE("a Jacobian is the same by columns, by rows and in pieces") {
  const Var t = linspace(0, 1, 3, DType::f64);
  const auto tall = [&](const std::vector<Var>& p) { return p[0] * t + square(p[1]); };
  const auto [value, blocks] = value_and_jacobian(tall, {reals({2}, {}), reals({3})});
  CHECK(listed(blocks[0]) == List{0, 0.5, 1});
  CHECK(listed(blocks[1]) == List{6, 6, 6});
  CHECK(blocks[1].shape() == Shape{3, 1});

  // Its values are too large for all three columns to go together.
  const auto bulky = [](const Var& p) { return concat({p, mean(broadcast_to(p, {300'000, 3}), 0)(Slice{0, 1})}); };
  CHECK(listed(jacobian(bulky, grid({3}))) == List{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0});
}

TEST_CASE("a Jacobian through a user's rule is that of its rows, whatever the rule does") {
  const auto same = [](const std::vector<Var>& x) { return x[0]; };
  const CustomFunction clipped = custom_gradient(
      "clipped", same, [](const GradientCall& call) { return std::vector{clip(call.upstream, -1, 1)}; });
  const CustomFunction read =
      custom_gradient("read", same, [](const GradientCall& call) { return std::vector{Var(call.upstream.value())}; });
  CHECK(listed(jacobian([&](const Var& x) { return clipped(x) * reals({0.5, 4}); }, reals({1}))) == List{0.5, 1});
  CHECK(listed(jacobian([&](const Var& x) { return read(x) * reals({0.5, 4}); }, reals({1}))) == List{0.5, 4});
}

TEST_CASE("a custom op may have several results, of which some are unused") {
  const auto halves =
      custom_multi_op({.name = "whole and fraction",
                       .results =
                           [](std::span<const TensorType> in) {
                             return std::vector<TensorType>{{DType::i64, in[0].shape}, in[0]};
                           },
                       .kernel =
                           [](std::span<const TensorView> in, std::span<const TensorRef> out) {
                             for (std::int64_t i = 0; i < in[0].size(); ++i) {
                               double whole = 0;
                               out[1].data<double>()[i] = std::modf(in[0].data<double>()[i], &whole);
                               out[0].data<std::int64_t>()[i] = static_cast<std::int64_t>(whole);
                             }
                           },
                       .gradient = [](const MultiGradientCall& call) { return std::vector{call.upstreams[1]}; }});
  const Var x = track(reals({1.5, 2.25}));
  const std::vector<Var> parts = vmap([&](const Var& entry) { return halves({entry}); })(x);
  CHECK(listed(parts[0]) == List{1, 2});
  CHECK(listed(backward(sum(square(parts[1])))[x]) == List{1, 0.5});
}

}  // namespace
}  // namespace lacuna::test
