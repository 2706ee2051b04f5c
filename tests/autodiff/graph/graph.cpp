#include "lacuna/autodiff/graph.hpp"

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/random.hpp"
#include "lacuna/autodiff/transforms.hpp"
#include "tests/autodiff/values.hpp"

namespace lacuna::test {
namespace {

struct Line {
  Parameter w{"w", list({1, 2})};
  Graph graph = Graph::record([&](Recorder& r) {
    const Var input = r.placeholder("x", DType::f32, {any_size, 2});
    const Var target = r.placeholder("target", DType::f32, {any_size});
    r.name("loss", sum(square(r.name("y", matmul(input, w)) - target)));
  });
  Tensor x = tensor_of({1, 0, 1, 1}, {2, 2});
  NamedTensors feeds{{"x", x}, {"target", list({0, 1})}};
};

Graph of_one(DType dtype, const Shape& shape, const std::function<Var(const Var&)>& function) {
  return Graph::record([&](Recorder& r) { r.name("y", function(r.placeholder("x", dtype, shape))); });
}

TEST_CASE_FIXTURE(Line, "every value has a stable name, and a run computes only what it needs") {
  std::vector<std::string> names;
  for (const ValueInfo& value : graph.values()) names.push_back(value.name);
  CHECK(names == std::vector<std::string>{"x", "target", "w", "y", "sub_1", "square_1", "loss"});
  CHECK(values_of(graph.run({{"x", x}}, {"y"}).at("y")) == Values{1, 3});
  CHECK(values_of(graph.run(feeds, {"square_1"}).at("square_1")) == Values{1, 4});
  CHECK(graph.placeholders()[0].shape == Shape{any_size, 2});
  REQUIRE(graph.outputs().size() == 1);
  CHECK(graph.outputs()[0].name == "loss");
}

TEST_CASE_FIXTURE(Line, "gradients reach parameters, placeholders and intermediate values") {
  const NamedTensors gradients = graph.gradients(feeds, "loss", {"w", "x", "y", "target"});
  CHECK(values_of(gradients.at("w")) == Values{6, 4});
  CHECK(values_of(gradients.at("x")) == Values{2, 4, 4, 8});
  CHECK(values_of(gradients.at("y")) == Values{2, 4});
  CHECK(values_of(gradients.at("target")) == Values{-2, -4});
  CHECK(values_of(graph.gradients(feeds, "y", {"target"}).at("target")) == Values{0, 0});
}

TEST_CASE_FIXTURE(Line, "a graph is a function that can be trained, nested and compiled") {
  const Var target = feeds.at("target");
  CHECK(values_of(backward(graph(x, target))[w]) == Values{6, 4});

  const Graph outer =
      of_one(DType::f32, {any_size, 2}, [&](const Var& in) { return 2 * graph(in, ones({extent(in, 0)})); });
  CHECK(outer(x).item() == 8);
  auto step = compile([&](const Var& in) { w.assign(w - 0.125 * backward(outer(in))[w]); });
  step(x);
  CHECK(values_of(w) == Values{0, 1});
}

TEST_CASE_FIXTURE(Line, "parameters are listed, assigned and frozen") {
  REQUIRE(graph.parameters().size() == 1);
  CHECK(graph.parameters()[0].is(w));
  graph.parameter("w").assign(list({2, 2}));
  CHECK(values_of(graph.run(feeds, {"y"}).at("y")) == Values{2, 4});
  graph.parameter("w").set_frozen(true);
  CHECK_FALSE(graph(x, feeds.at("target")).is_tracked());
  CHECK(graph.summary().ends_with("4 ops, 2 parameters (0 trainable, 2 frozen)\n"));
  CHECK_FAILS("\"y\" is not a parameter", graph.parameter("y"));
}

TEST_CASE_FIXTURE(Line, "a bad feed or name is an error that names it") {
  CHECK_FAILS("\"target\", f32[?], is needed and has no feed", graph.run({{"x", x}}, {"loss"}));
  CHECK_FAILS(R"(the feed "z" is not one of the placeholders; they are "x", "target")", graph.run({{"z", x}}, {"w"}));
  CHECK_FAILS("\"x\" is f32[?, 2] and was fed f32[2]", graph.run({{"x", list({1, 2})}}, {"y"}));
  CHECK_FAILS("was fed f64[1, 2]", graph.run({{"x", Tensor::zeros({1, 2}, DType::f64)}}, {"y"}));
  CHECK_FAILS("no value is named \"los\"", graph.run(feeds, {"los"}));
  CHECK_FAILS("computing \"sub_1\": sub(f32[2], f32[3])", graph.run({{"x", x}, {"target", list({1, 2, 3})}}, {"loss"}));
  CHECK_FAILS("has 2 placeholders and was called with 1", graph(x));
}

TEST_CASE("a duplicate name is an error") {
  CHECK_FAILS("duplicate name: two values are named \"y\"",
              Graph::record([](Recorder& r) { r.name("y", r.placeholder("y", DType::f32, {}) + 1); }));
  const Parameter first("w", scalar(1));
  const Parameter second("w", scalar(2));
  CHECK_FAILS("two values are named \"w\"", Graph::record([&](Recorder& r) { r.name("y", first + second); }));
}

TEST_CASE("a Var belongs to its own recording") {
  Var leaked;
  of_one(DType::f32, {2}, [&](const Var& x) { return leaked = x + 1; });
  CHECK_FAILS("a Var from another recording", leaked + 1);
  CHECK_FAILS("a Var from another recording", of_one(DType::f32, {2}, [&](const Var& x) { return x + leaked; }));
}

TEST_CASE("a value or an open extent cannot be read while recording") {
  const State cell("cell", scalar(1));
  const auto record = [](const std::function<Var(const Var&)>& function) {
    of_one(DType::f32, {any_size, 3}, function);
  };
  CHECK_FAILS("has no elements", record([](const Var& x) { return x * sum(x).item(); }));
  CHECK_FAILS("use extent or shape_of", record([](const Var& x) { return x * x.shape()[0]; }));
  CHECK_FAILS("use extent or shape_of", record([](const Var& x) { return zeros(x.shape()); }));
  CHECK_FAILS("\"cell\" while recording", record([&](const Var& x) { return x * cell.value(); }));
  CHECK_NOTHROW(record([](const Var& x) { return x * x.shape()[1]; }));
}

TEST_CASE("sizes are found again on each run, and compile folds them") {
  const Graph graph = of_one(DType::f32, {any_size, 2}, [](const Var& x) {
    const Var rows = extent(x, 0);
    return reshape(x + full(shape_of(x), 1), {2, rows}) + cast(arange(rows), DType::f32) +
           broadcast_to(zeros_like(sum(x)), {rows});
  });
  auto compiled = compile([&](const Var& x) { return graph(x); });
  CHECK(values_of(graph(Tensor::zeros({1, 2}))) == Values{1, 1});
  CHECK(values_of(graph(Tensor::zeros({3, 2}))) == Values{1, 2, 3, 1, 2, 3});
  CHECK(values_of(compiled(Tensor::zeros({3, 2}))) == Values{1, 2, 3, 1, 2, 3});
}

TEST_CASE("axes and shapes that depend on data work in a graph, and compile refuses them by name") {
  const Var grid = tensor_of({1, 2, 3, 4}, {2, 2});
  const auto by_axis = [&](const Var& axis) { return sum(grid, axis); };
  const Graph graph = of_one(DType::i32, {}, by_axis);
  CHECK(values_of(graph(Tensor::full({}, 0, DType::i32))) == Values{4, 6});
  CHECK(values_of(graph(Tensor::full({}, -1, DType::i32))) == Values{3, 7});
  CHECK_FAILS("the attribute \"axes\" of sum depends on data", compile(by_axis)(Tensor::zeros({}, DType::i32)));

  const auto large = [](const Var& x) { return masked_select(x, greater(x, 2)); };
  CHECK(values_of(of_one(DType::f32, {2, 2}, large)(grid)) == Values{3, 4});
  CHECK_FAILS("compile: the shape of nonzero depends on data", compile(large)(grid));
}

TEST_CASE("detach and NoGrad hold in a replay") {
  const Graph graph = of_one(DType::f32, {}, [](const Var& x) {
    const Var scaled = x * detach(x);
    std::optional<NoGrad> guard(std::in_place);
    const Var doubled = x * 2;
    guard.reset();
    return scaled + x * doubled;
  });
  CHECK(graph.gradients({{"x", scalar(3)}}, "y", {"x"}).at("x").item() == 9);
}

TEST_CASE("gradients flow through a recorded transform") {
  const auto cubes = [](const Var& z) { return sum(z * z * z); };
  const auto slopes = [](const std::function<Var(const Var&)>& function) {
    return values_of(of_one(DType::f32, {any_size}, function).gradients({{"x", list({1, 2, 3})}}, "y", {"x"}).at("x"));
  };
  const Var fixed = list({1, 1, 2});
  CHECK(slopes([&](const Var& x) { return value_and_grad(cubes, x).value; }) == Values{3, 12, 27});
  CHECK(slopes([&](const Var& x) { return value_and_grad(cubes, x).derivative; }) == Values{6, 12, 18});
  CHECK(slopes([&](const Var& x) { return jvp(cubes, x, fixed).derivative; }) == Values{6, 12, 36});
  CHECK(slopes([&](const Var& x) { return jvp(cubes, fixed, x).derivative; }) == Values{3, 3, 12});
  CHECK(slopes([&](const Var& x) { return vjp(cubes, fixed, sum(x)).derivative; }) == Values{18, 18, 18});
  CHECK(slopes([&](const Var& x) { return hvp(cubes, x, fixed); }) == Values{6, 6, 12});
  CHECK(slopes([&](const Var& x) {
          const NoGrad constant;
          return value_and_grad(cubes, x).derivative;
        }) == Values{0, 0, 0});

  Parameter thawed("thawed", list({1, 2, 3}));
  thawed.set_frozen(true);
  const Graph graph = of_one(DType::f32, {3}, [&](const Var& x) {
    const Var slope = value_and_grad([&](const Var& z) { return cubes(z * thawed); }, x).derivative;
    CHECK_FALSE(slope.is_tracked());
    return sum(slope);
  });
  thawed.set_frozen(false);
  CHECK(values_of(backward(graph(ones({3})))[thawed]) == Values{9, 36, 81});
}

TEST_CASE("a parameter's gradient sums its reads before and after an assignment, as in eager code") {
  Parameter p("p", list({1, 2, 3}));
  const auto loss = [&] {
    const Var before = sum(p);
    p.assign(p * 2);
    return before + sum(square(p));
  };
  const Graph graph = Graph::record([&](Recorder& r) { r.name("loss", loss()); });
  for (const bool frozen : {true, false}) {
    p.set_frozen(frozen);
    CHECK(values_of(graph.gradients({}, "loss", {"p"}).at("p")) == Values{5, 9, 13});
  }
  CHECK(values_of(backward(loss())[p]) == Values{5, 9, 13});
}

TEST_CASE("a cell that eager code would start afresh on each call is refused") {
  const auto noisy = [](const Var& x) {
    Rng rng(1);
    return x + uniform(rng, {});
  };
  CHECK_FAILS("Rng: \"rng\" is made while recording", of_one(DType::f32, {}, noisy));
  CHECK_FAILS("Rng: \"rng\" is made while recording", compile(noisy)(scalar(1)));

  const auto counted = [](const Var& x) {
    State local("local", scalar(0));
    local.assign(local + x);
  };
  CHECK_FAILS("\"local\" is made and assigned inside the function", compile(counted)(scalar(1)));

  std::optional<State> kept;
  auto lazy = compile([&](const Var& x) {
    if (!kept) kept.emplace("kept", scalar(0));
    kept->assign(*kept + x);
    return Var(*kept);
  });
  CHECK(lazy(scalar(1)).item() == 1);
  CHECK(lazy(scalar(1)).item() == 2);
}

TEST_CASE("what must broadcast to a value of any size is checked on each run") {
  const std::vector<std::function<Var(const Var&, const Var&)>> functions{
      [](const Var& x, const Var& part) { return Masked(x, greater(part, 0)).fill(0); },
      [](const Var& x, const Var& part) { return mask(mask_nan(x), greater(part, 0)).fill(0); },
      [](const Var& x, const Var& part) { return mask_nan(x).fill(part); },
      [](const Var& x, const Var& part) { return masked_fill(x, greater(part, 0), 7); },
      [](const Var& x, const Var& part) { return masked_fill(x, greater(x, 0), part); },
      [](const Var& x, const Var& part) {
        return attention_weights(transpose(x), transpose(x), {.mask = greater(part, 0)}).fill(0);
      }};
  for (const auto& function : functions) {
    for (const std::int64_t declared : {any_size, std::int64_t{3}}) {
      CAPTURE(&function - functions.data());
      const Graph graph = Graph::record([&](Recorder& r) {
        const Var x = r.placeholder("x", DType::f32, {2, any_size});
        r.name("y", function(x, r.placeholder("part", DType::f32, {declared})));
      });
      const Var part = list({1, 0, 2});
      const Var x = tensor_of({1, 2, -3, 4, -5, 6}, {2, 3});
      CHECK(values_of(graph(x, part)) == values_of(function(x, part)));
      if (declared == any_size) CHECK(values_of(graph(x, list({1}))) == values_of(function(x, list({1}))));
      CHECK_FAILS("does not broadcast", graph(ones({2, 1}), part));
    }
  }
}

TEST_CASE("a step or sizes that come at run time are checked") {
  const Graph range = of_one(DType::f32, {}, [](const Var& step) { return arange(0, 1, step); });
  CHECK(values_of(range(scalar(0.5))) == Values{0, 0.5});
  CHECK_FAILS("the step cannot be 0", range(scalar(0)));
  CHECK_FAILS("must be finite", range(scalar(nan)));

  const Graph first = of_one(DType::i64, {2}, [](const Var& sizes) { return split(Var(list({1, 2, 3})), sizes)[0]; });
  CHECK(values_of(first(tensor_of({2, 1}, {2}, DType::i64))) == Values{1, 2});
  CHECK_FAILS("the size -2 is negative", first(tensor_of({5, -2}, {2}, DType::i64)));
  CHECK_FAILS("do not add up to 3", first(tensor_of({2, 2}, {2}, DType::i64)));
}

TEST_CASE("a call makes the recorded assignments and checks, and a run does not") {
  State total("total", scalar(0));
  const Graph graph = of_one(DType::f32, {}, [&](const Var& x) {
    total.assign(total + x);
    require_finite(total);
    return total * 2;
  });
  CHECK(total.value().item() == 0);
  CHECK(graph.run({{"x", scalar(1)}}, {"y"}).at("y").item() == 2);
  CHECK(total.value().item() == 0);
  CHECK(graph(scalar(1)).item() == 2);
  CHECK(graph(scalar(1)).item() == 4);
  CHECK_THROWS_AS(graph(scalar(std::numeric_limits<double>::infinity())), NonFiniteError);
  CHECK(graph.states()[0].value().item() == 2);
}

TEST_CASE("each run draws what the next eager call would") {
  Rng eager(5);
  Rng recorded(5);
  const Graph graph = of_one(DType::f32, {any_size}, [&](const Var& x) { return uniform(recorded, shape_of(x)); });
  for (const int size : {3, 3, 5}) {
    CHECK(same_bits(graph.run({{"x", Tensor::zeros({size})}}, {"y"}).at("y"), uniform(eager, {size}).value()));
  }
}

TEST_CASE("a recording keeps a borrowed constant as it was") {
  std::array<float, 2> buffer{1, 2};
  const Graph graph =
      of_one(DType::f32, {2}, [&](const Var& x) { return x + Tensor::borrow(TensorView(buffer.data(), {2})); });
  buffer = {};
  CHECK(values_of(graph(Tensor::zeros({2}))) == Values{1, 2});
}

TEST_CASE_FIXTURE(Line, "a summary and a drawing show ops, shapes and parameters") {
  CHECK(graph.summary() ==
        "name      op           type       inputs                         parameters\n"
        "x         placeholder  f32[?, 2]\n"
        "target    placeholder  f32[?]\n"
        "w         parameter    f32[2]                                             2\n"
        "y         matmul       f32[?]     x, w\n"
        "sub_1     sub          f32[?]     y, target\n"
        "square_1  square       f32[?]     sub_1\n"
        "loss      sum          f32[]      square_1, axes=0, keep_dims=0\n"
        "4 ops, 2 parameters (2 trainable, 0 frozen)\n");
  CHECK(graph.to_dot().find(R"(v3 [label="y\nmatmul\nf32[?]")") != std::string::npos);
  CHECK(graph.to_dot().find("v2 -> v3") != std::string::npos);
  CHECK(to_dot(matmul(x, w)).find(R"(v1 [label="w\nparameter\nf32[2]")") != std::string::npos);
}

TEST_CASE("names stay text in a drawing") {
  const Parameter odd("a\"]; \\N &lt;\n", scalar(1));
  CHECK(to_dot(odd).find(R"(label="a\"]; \\N &amp;lt;\\n\nparameter)") != std::string::npos);
}

}  // namespace
}  // namespace lacuna::test
