#include <lacuna/lacuna.hpp>

#include "core/src/pool.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/heap.hpp"

namespace lacuna::test {
namespace {

Var number(double value) { return Tensor::full({}, value); }

const auto running_total = [](const Var& total, const Var& x) { return std::tuple{total + x, total + x}; };

}  // namespace

TEST_CASE("a scan takes cells, tensors and vectors, and keeps the names of the other axes") {
  const Parameter first("first", tensor_of({1, 2}, {2}));
  const Masked xs = mask_nan(tensor_of({1, nan, 3, 4, 5, 6}, {2, 3})).rename({"sensor", "time"});
  const auto step = [](const std::tuple<Var, std::vector<Var>>& state, const Masked& x) {
    CHECK(x.axis_names() == std::vector<std::string>{"sensor"});
    const auto& [total, lagged] = state;
    return std::tuple{std::tuple{total + x.fill(0), std::vector{lagged[1], total}}, x + total};
  };
  const auto [last, ys] = scan(step, std::tuple{first, std::vector{zeros({2}), ones({2})}}, xs, {.axis = -1});
  check_values(std::get<0>(last), {5, 17});
  check_values(std::get<1>(last)[0], {2, 6});
  check_values(ys.fill(-1), {2, -1, 5, 6, 11, 17});
  CHECK(ys.axis_names() == std::vector<std::string>{"sensor", ""});
  check_values(backward(sum(ys))[first], {2, 3});
}

TEST_CASE("a Masked state may gain gaps and lose them") {
  const auto latest = [](const Masked& held, const Masked& x) {
    const Masked next = where(x.valid(), x, held);
    return std::tuple{next, next};
  };
  const Masked xs = mask_nan(tensor_of({nan, 1, nan, 7}, {4}));
  check_values(std::get<1>(scan(latest, mask_nan(number(nan)), xs)).fill(-1), {-1, 1, 1, 7});
  check_values(std::get<1>(scan(latest, Masked(number(0)), xs)).fill(-1), {0, 1, 1, 7});
}

TEST_CASE("a loop or a branch that is misused names the cause") {
  const auto grow = [](const Var& x) { return concat({x, x}); };
  const auto same = [](const Var& x) { return x; };
  CHECK_FAILS("iterate: a state keeps its dtype and shape, but value 0 of it is f32[1] before a step and f32[2] after",
              iterate(grow, ones({1}), 0));
  CHECK_FAILS("f32[] before a step and f64[]", iterate([](const Var& x) { return cast(x, DType::f64); }, number(1), 2));
  CHECK_FAILS("changes its length", iterate(
                                        [](const std::vector<Var>& x) {
                                          return std::vector{x[0], x[0]};
                                        },
                                        std::vector{number(1)}, 2));
  CHECK_FAILS("not negative, not [-1]", iterate(same, number(1), -1));
  CHECK_FAILS("cannot read", iterate([](const Var& x) { return x * x.item(); }, number(1), 2));
  CHECK_FAILS("scan: axis 1 is out of range", scan(running_total, number(0), ones({3}), {.axis = 1}));
  const auto of_pairs = [](const Var& state, const std::pair<Var, Var>& x) {
    return std::tuple{state, x.first + x.second};
  };
  CHECK_FAILS("one sequence has 3 steps and another 2", scan(of_pairs, number(0), std::pair{ones({3}), ones({2})}));
  CHECK_FAILS("the condition must be one boolean, not f32[]", while_loop(same, same, number(1)));
  CHECK_FAILS("the predicate must be one boolean, not bool[2]", cond(
                                                                    ones({2}, DType::boolean), [] {}, [] {}));
  const auto uneven = [&](const Var& x) {
    return cond(
        less(x(0), 0), [&] { return x; }, [&] { return grow(x); });
  };
  CHECK_FAILS("f32[1] if true and f32[2] if false", compile(uneven)(ones({1})));

  Var escaped;
  iterate([&](const Var& x) { return escaped = x + 1; }, number(1), 2);
  CHECK_FAILS("another recording", escaped + 1);
  const auto counts_alone = [](const Var& x) {
    State count("count", Tensor::zeros({}));
    count.assign(count + 1);
    return x * count;
  };
  CHECK_FAILS("\"count\" is made and assigned inside", iterate(counts_alone, number(1), 2));
}

TEST_CASE("a runaway loop is an error, and leaves its cells as they were") {
  State steps("steps", Tensor::zeros({}));
  const auto count_down = [&](const Var& x) {
    const auto step = [&](const Var& left) {
      steps.assign(steps + 1);
      return left - 1;
    };
    return while_loop([](const Var& left) { return greater(left, 0); }, step, x, {.max_steps = 3});
  };
  CHECK_FAILS("still true after 3 steps", count_down(number(4)));
  CHECK_FAILS("still true after 3 steps", compile(count_down)(number(4)));
  check_values(steps, {0});
  count_down(number(3));
  compile(count_down)(number(3));
  check_values(steps, {6});
  CHECK_FAILS("cannot be -2", compile([](const Var& n) {
                return iterate([](const Var& x) { return x + 1; }, number(0), n);
              })(full({}, -2, DType::i64)));
}

TEST_CASE("a branch that is not chosen, or a loop of no steps, cannot fail") {
  const Var table = tensor_of({5, 6}, {2});
  auto guarded = compile([&](const Var& at, const Var& x) {
    cond(
        less(at, 0), [&] { require_finite(x); }, [] {});
    const auto look_up = [&] { return take(table, at); };
    return cond(less(at, 2), look_up, [] { return number(-1); }) +
           while_loop([&](const Var& y) { return less(y, cast(2 - at, DType::f32)); },
                      [&](const Var& y) { return y + look_up(); }, number(0));
  });
  check_values(guarded(full({}, 1, DType::i64), number(nan)), {12});
  check_values(guarded(full({}, 9, DType::i64), number(nan)), {-1});
  CHECK_THROWS_AS(guarded(full({}, -1, DType::i64), number(nan)), NonFiniteError);
}

TEST_CASE("a gradient inside a body is refused where it would miss a path") {
  const Var w = track(number(2));
  const auto through_argument = [&](const Var& h) { return grad(h * h, w); };
  CHECK_FAILS("cannot go on through its argument", recompute(through_argument)(w * w));
  const auto through_state = [&](const Var& s) { return s * w + grad(s * w, w, {.differentiable = true}); };
  CHECK_FAILS("cannot go on through its argument", iterate(through_state, number(1), 2));
  auto constant = compile([](const Var& s) { return s * s; });
  CHECK_FAILS("tracked", iterate([&](const Var& s) { return constant(s) * w; }, number(1), 2));

  const auto descend = [&](const Var& s) { return s - 0.1 * grad(w * s * s, s, {.differentiable = true}); };
  check_close(grad(iterate(descend, w * w, 2), w), grad(descend(descend(w * w)), w));
}

TEST_CASE("a loss that comes out of recompute or cond trains, and keeps its weight") {
  const nn::Dataset data(mask_nan(tensor_of({1, nan, 2, 6}, {4})));
  for (const bool branches : {false, true}) {
    nn::ParameterStore store;
    const Parameter level = store.root().parameter("level", {}, nn::init::constant(0));
    nn::Sgd sgd(store.parameters(), {.learning_rate = 0.5});
    const auto error = [&](const Masked& y) { return nn::mse_loss(level * ones_like(y), y); };
    const auto objective = [&](const Masked& y) {
      const auto branch = [&] { return error(y); };
      return branches ? cond(less(level, 1), branch, branch) : recompute(error)(y);
    };
    nn::fit(store, sgd, data, objective, {.micro_batches = 2, .progress = nullptr});
    check_values(level, {3});
  }
}

TEST_CASE("branches must agree on the names of their axes") {
  auto chosen = compile([](const Var& which, const Masked& x) {
    return cond(
        which,
        [&] {
          return x.rename({"a", "b"});
        },
        [&] {
          return x.rename({"b", "a"});
        });
  });
  CHECK_FAILS("same names", chosen(greater(number(0), 1), Masked(ones({2, 2}))));
}

TEST_CASE("a loop can train a model, as its unrolled twin does") {
  const Var xs = random_tensor({5, 4, 2}, DType::f32, 1);
  const auto train = [&](int way) {
    nn::ParameterStore store;
    const nn::Linear layer(store.root(), 2, 1);
    nn::Adam adam(store.parameters(), {.learning_rate = 0.1});
    const auto step = [&](const Var& total, const Var& x) {
      const Var loss = nn::mse_loss(layer(x), sum(x, 1, {.keep_dims = true}));
      adam.step(backward(loss));
      return std::tuple{total + detach(loss), std::tuple{}};
    };
    const auto epoch = [&](const Var& batches) { return std::get<0>(scan(step, number(0), batches)); };
    Var total = way == 1 ? epoch(xs) : way == 2 ? compile(epoch)(xs) : number(0);
    for (int i = 0; way == 0 && i < 5; ++i) total = std::get<0>(step(total, xs(i)));
    CHECK(adam.steps() == 5);
    return concat({flatten(layer.weight), total(new_axis)});
  };
  check_close(train(1), train(0), 1e-6);
  check_close(train(2), train(0), 1e-5);
}

TEST_CASE("every read of a parameter that a loop assigns sends its gradient to that parameter") {
  Parameter w("w", Tensor::full({}, 2));
  const auto step = [&](const Var& x) {
    const Var before = x * w;
    w.assign(w + 1);
    return before * w;
  };
  // The product 2 * 3 * 3 * 4, and the sum of its slopes by each factor.
  const Var y = iterate(step, number(1), 2);
  check_values(y, {72});
  check_values(backward(y)[w], {36 + 24 + 24 + 18});
  check_values(w, {4});
}

TEST_CASE("a gradient that a loop does not reach is absent, and one over many steps does not drift") {
  const Parameter used("used", Tensor::full({}, 1));
  const Parameter unused("unused", Tensor::full({}, 1));
  const auto step = [&](const Var& total, const Var& x) { return std::tuple{total + used * x, x * unused}; };
  CHECK(!backward(std::get<0>(scan(step, number(0), ones({3})))).contains(unused));
  auto slope = compile([&](const Var& xs) { return backward(std::get<0>(scan(step, number(0), xs)))[used]; });
  check_values(slope(full({2'000'000}, 0.1)), {200'000});
}

TEST_CASE("a compiled loop's memory does not grow with its length, but for the states that it saves") {
  const Parameter table("table", random_tensor({1000, 100}, DType::f32, 1));
  const auto step = [&](const Var& state, const Var& row) {
    return std::tuple{tanh(state + take(table, row)), std::tuple{}};
  };
  const auto last = [&](const Var& rows) { return sum(std::get<0>(scan(step, zeros({100}), rows))); };
  auto forward = compile(last);
  auto gradient = compile([&](const Var& rows) { return backward(last(rows))[table]; });
  const auto arena = [](auto& compiled, std::int64_t steps) {
    return compiled.profile(zeros({steps}, DType::i64)).arena_bytes;
  };
  CHECK(arena(forward, 1600) == arena(forward, 16));
  CHECK(arena(gradient, 1600) - arena(gradient, 16) == (1600 - 16) * 100 * 4);
  // The table's gradient grows in place, so there is no second copy of it.
  CHECK(arena(gradient, 16) < 1000 * 100 * 4 / 10);
}

TEST_CASE("sixteen blocks under recompute need at most a third of the arena") {
  nn::ParameterStore store;
  std::vector<nn::TransformerBlock> blocks;
  blocks.reserve(16);
  for (int i = 0; i < 16; ++i) blocks.emplace_back(store.root() / i, 16, 2);
  const auto gradient = [&](bool recomputes) {
    return compile([&, recomputes](Var x) {
      for (const auto& block : blocks)
        x = recomputes ? recompute([&](const Var& given) { return block(given); })(x) : block(x);
      return backward(sum(sin(x)))[store.parameters()[0]];
    });
  };
  const Var x = random_tensor({8, 16, 16}, DType::f32, 1);
  check_close(gradient(true)(x), gradient(false)(x), 1e-4);
  CHECK(3 * gradient(true).profile(x).arena_bytes <= gradient(false).profile(x).arena_bytes);
}

TEST_CASE("a warm call with loops and branches takes nothing from the heap" *
          doctest::skip(!detail::pool_reuses_blocks)) {
  for (const std::int64_t width : {3, 100}) {
    auto slope = compile([](const Var& input, const Var& rows) {
      const Var x = track(input);
      const auto step = [&](const Var& state, const Var& row) {
        return std::tuple{cond(
                              less(row(0), 0), [&] { return state * row; }, [&] { return state + x; }),
                          state};
      };
      const auto halve = recompute([](const Var& y) { return y / 2; });
      const Var last = std::get<0>(scan(step, x, rows));
      return grad(sum(while_loop([](const Var& y) { return greater(sum(abs(y)), 1); }, halve, last)), x);
    });
    const Var x = ones({width});
    const Var rows = random_tensor({50, width}, DType::f32, 1);
    slope(x, rows);
    const std::int64_t before = heap_use().calls;
    slope(x, rows);
    CHECK(heap_use().calls == before);
  }
}

TEST_CASE("a GRU's second derivative records at a free length") {
  const RecurrentWeights weights{random_tensor({6, 3}, DType::f64, 1), random_tensor({6, 2}, DType::f64, 2)};
  const auto curvature = [&](const Var& x) {
    return hvp([&](const Var& at) { return sum(square(gru(at, weights).outputs)); }, x, cos(x));
  };
  const Graph graph = Graph::record([&](Recorder& r) {
    r.output("y", curvature(r.placeholder("x", DType::f64, {any_size, any_size, 3})));
  });
  for (const std::int64_t length : {0, 1, 6}) {
    const Var x = random_tensor({2, length, 3}, DType::f64, 3);
    check_close(graph(x), curvature(x));
  }
}

}  // namespace lacuna::test
