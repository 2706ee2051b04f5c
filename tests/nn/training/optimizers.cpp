#include "lacuna/nn/optimizers.hpp"

#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/core/safetensors.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

constexpr int path_steps = 20;

const Tensor& fixture(const std::string& name) {
  static const NamedTensors tensors = load_safetensors("tests/nn/training/fixtures/optimizers.safetensors").tensors;
  return tensors.at(name);
}

/// The problem of fixtures/generate.py.
struct Problem {
  DType dtype = DType::f64;
  Parameter weight{"weight", read("weight").value()};
  Parameter bias{"bias", read("bias").value()};

  Var read(const std::string& name) const { return cast(fixture(name), dtype); }
  Var loss() const { return mean(square(tanh(linear(read("x"), weight, bias)) - read("y"))); }
  Var position() const { return concat({flatten(weight), bias}); }
};

struct Case {
  std::string name;
  std::function<nn::Optimizer(const Problem&)> make;
  int bias_frozen_for = 0;
};

template <class Kind, class Options> auto with(const Options& options) {
  return [=](const Problem& problem) { return Kind({problem.weight, problem.bias}, options); };
}

std::vector<Case> all_cases() {
  using namespace nn;
  return {
      {"sgd", with<Sgd>(SgdOptions{})},
      {"sgd, momentum", with<Sgd, SgdOptions>({.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.01})},
      {"sgd, nesterov", with<Sgd, SgdOptions>({.learning_rate = 0.1, .momentum = 0.8, .nesterov = true})},
      {"adam", with<Adam>(AdamOptions{})},
      {"adam, options", with<Adam, AdamOptions>(
                            {.learning_rate = 0.05, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e-3, .weight_decay = 0.1})},
      {"adam, thawed", with<Adam, AdamOptions>({.learning_rate = 0.05}), 8},
      {"adamw", with<AdamW, AdamOptions>({.learning_rate = 0.05})},
      {"adamw, groups",
       [](const Problem& problem) {
         return AdamW(
             {{.parameters = {problem.weight}}, {.parameters = {problem.bias}, .rate_scale = 3, .weight_decay = 0}},
             {.learning_rate = 0.05, .weight_decay = 0.2});
       }},
      {"rmsprop", with<RmsProp>(RmsPropOptions{})},
      {"rmsprop, options", with<RmsProp, RmsPropOptions>({.learning_rate = 0.005,
                                                          .alpha = 0.9,
                                                          .epsilon = 1e-3,
                                                          .momentum = 0.5,
                                                          .centered = true,
                                                          .weight_decay = 0.01})},
      {"adagrad", with<AdaGrad>(AdaGradOptions{})},
      {"adagrad, options", with<AdaGrad, AdaGradOptions>(
                               {.learning_rate = 0.1, .initial_sum = 0.1, .epsilon = 1e-3, .weight_decay = 0.01})},
      {"clip by value", with<Sgd, SgdOptions>({.learning_rate = 0.5, .clip = {.value = 0.05}})},
      {"clip by norm", with<Sgd, SgdOptions>({.learning_rate = 0.5, .clip = {.norm = 0.3}})},
      {"step decay", with<Sgd, SgdOptions>({.learning_rate = 0.5, .schedule = step_decay(6, 0.5)})},
      {"warm-up and cosine",
       with<Adam, AdamOptions>({.learning_rate = 0.05, .schedule = warm_up(5, cosine_decay(15, 0.1))})},
  };
}

void check_against_pytorch(bool compiled) {
  for (const Case& item : all_cases()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      CAPTURE(item.name);
      CAPTURE(dtype);
      Problem problem{dtype};
      nn::Optimizer optimizer = item.make(problem);
      const auto step = [&] { optimizer.step(backward(problem.loss())); };
      auto planned = compile(step);
      std::vector<Var> path;
      for (int i = 0; i < path_steps; ++i) {
        problem.bias.set_frozen(i < item.bias_frozen_for);
        compiled ? planned() : step();
        path.push_back(problem.position());
      }
      check_close(stack(path), fixture(item.name), dtype == DType::f64 ? 1e-12 : 2e-6);
      CHECK(optimizer.steps() == path_steps);
    }
  }
}

void step_with(nn::Optimizer& optimizer, const Var& gradient) {
  Gradients gradients;
  gradients.set(optimizer.parameters().front(), gradient);
  optimizer.step(gradients);
}

bool has_subnormal(const Tensor& tensor) {
  return std::ranges::any_of(tensor.to_vector<float>(), [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; });
}

Var rosenbrock(const Var& p) { return square(1 - p(0)) + 100 * square(p(1) - square(p(0))); }

}  // namespace

TEST_CASE("optimizers follow PyTorch's for 20 steps") {
  on_each_instruction_set([] { check_against_pytorch(false); });
}

TEST_CASE("compiled optimizers follow PyTorch's for 20 steps") { check_against_pytorch(true); }

TEST_CASE("a compiled step sees a new learning rate") {
  const Parameter x("x", Tensor::zeros({}));
  nn::Sgd sgd({x}, {.learning_rate = 1, .schedule = nn::step_decay(1, 0.5)});
  auto step = compile([&] { sgd.step(backward(-x)); });
  step();
  sgd.set_learning_rate(8);
  CHECK(sgd.learning_rate() == 8);
  CHECK(sgd.scheduled_learning_rate() == 4);
  step();
  check_values(x, {5});
}

TEST_CASE("an optimizer of a user's own gets groups, schedules, clipping and compile") {
  const auto along_sum_of_gradients = [](nn::Optimizer::Slot& slot) {
    return [weight = slot.parameter(), total = slot.moment("total")](const Var& gradient, const Var& rate) mutable {
      total.assign(total + gradient);
      weight.assign(weight - cast(rate, weight.dtype()) * total);
    };
  };
  const Parameter x("x", Tensor::zeros({}));
  nn::Optimizer optimizer({nn::ParameterGroup{.parameters = {x}, .rate_scale = 2}},
                          {.learning_rate = 1, .schedule = nn::step_decay(1, 0.5), .clip = {.value = 3}},
                          along_sum_of_gradients);
  auto step = compile([&] { optimizer.step(backward(-5 * x)); });
  step();
  step();
  check_values(x, {12});
  CHECK(optimizer.cells().back().name() == "x/total");

  CHECK_FAILS("gives no update for \"x\"", nn::Optimizer({x}, {}, {}));
  CHECK_FAILS("two cells are called \"x/total\"", nn::Optimizer({x}, {}, [&](nn::Optimizer::Slot& slot) {
                slot.moment("total");
                return along_sum_of_gradients(slot);
              }));
}

TEST_CASE("a parameter that the loss does not reach keeps its value") {
  const Parameter used("used", Tensor::full({}, 1));
  const Parameter idle("idle", Tensor::full({}, 1));
  nn::AdamW({used, idle}, {.learning_rate = 0.5, .weight_decay = 1}).step(backward(square(used)));
  check_values(stack({used, idle}), {0, 1});
}

TEST_CASE("a gradient whose square overflows is clipped to the norm") {
  const Parameter x("x", Tensor::zeros({2}));
  nn::Sgd sgd({x}, {.learning_rate = 1, .clip = {.norm = 1}});
  step_with(sgd, Tensor::from<float>({3e30, -4e30}, {2}));
  check_values(x, {-0.6, 0.8});
}

TEST_CASE("a gradient whose norm overflows is clipped to the norm") {
  const Parameter x("x", Tensor::zeros({2}));
  nn::Sgd sgd({x}, {.learning_rate = 1, .clip = {.norm = 1}});
  step_with(sgd, Tensor::from<float>({2.4e38, -3.2e38}, {2}));
  check_values(x, {-0.6, 0.8});
}

TEST_CASE("centred RMSProp stays finite under a steady gradient") {
  const Parameter x("x", Tensor::zeros({100}));
  nn::RmsProp optimizer({x}, {.alpha = 0.5, .centered = true});
  for (int i = 0; i < 60; ++i) step_with(optimizer, random_tensor({100}, DType::f32, 1));
  CHECK_NOTHROW(require_finite(x));
}

TEST_CASE("no subnormal stays in a moment or a weight") {
  const Parameter x("x", Tensor::zeros({3}));
  const std::vector<nn::Optimizer> optimizers{
      nn::Sgd({x}, {.momentum = 0.9}),
      nn::Sgd({x}, {.learning_rate = 0.1, .weight_decay = 1}),
      nn::Adam({x}, {.beta2 = 0.9}),
      nn::AdamW({x}, {.learning_rate = 0.1, .beta1 = 0.5, .weight_decay = 1}),
      nn::RmsProp({x}, {.alpha = 0.9, .momentum = 0.9, .centered = true}),
      nn::AdaGrad({x}),
  };
  for (nn::Optimizer optimizer : optimizers) {
    std::vector<State> cells = optimizer.cells();
    cells.push_back(x);
    int found = 0;
    for (int i = 0; i < 1000; ++i) {
      step_with(optimizer, i == 0 ? Tensor::from<float>({1e-2, -1e-2, 1e-20}, {3}) : Tensor::zeros({3}));
      found += std::ranges::count_if(cells, [](const State& cell) { return has_subnormal(cell.value()); });
    }
    CHECK(found == 0);
  }
}

TEST_CASE("Adam gives the same bits on one thread and two, from a strided gradient") {
  const Tensor gradient = random_tensor({331, 307}, DType::f32, 1).permute({1, 0});
  const auto run = [](const Tensor& given) {
    const Parameter x("x", random_tensor(given.shape(), DType::f32, 2));
    nn::Adam adam({x});
    for (int i = 0; i < 2; ++i) step_with(adam, given);
    return x.value();
  };
  CHECK(same_bits(with_threads(1, [&] { return run(gradient.contiguous()); }),
                  with_threads(2, [&] { return run(gradient); })));
}

TEST_CASE("optimizers refuse bad settings") {
  const Parameter x("x", Tensor::zeros({2}));
  CHECK_FAILS("no parameters", nn::Adam(std::vector<Parameter>()));
  CHECK_FAILS("\"x\" is listed twice", nn::Adam({x, x}));
  CHECK_FAILS("learning_rate must be 0 or more, not -1", nn::Sgd({x}, {.learning_rate = -1}));
  CHECK_FAILS("learning_rate must be 0 or more, not nan", nn::Sgd({x}).set_learning_rate(nan));
  CHECK_FAILS("nesterov needs a momentum", nn::Sgd({x}, {.nesterov = true}));
  CHECK_FAILS("beta2 must be at least 0 and below 1, not 1", nn::Adam({x}, {.beta2 = 1}));
  CHECK_FAILS("epsilon must be above 0", nn::RmsProp({x}, {.epsilon = 0}));
  CHECK_FAILS("clip.norm must be above 0", nn::AdaGrad({x}, {.clip = {.norm = 0}}));
  CHECK_FAILS("period must be above 0", nn::step_decay(0, 0.5));
  const nn::Schedule narrow = [](const Var& steps) { return cast(steps, DType::f32); };
  CHECK_FAILS("must give an f64 scalar, not f32[]", nn::Sgd({x}, {.schedule = narrow}).step({}));
}

TEST_CASE("a cosine schedule keeps its last value, and a warm-up may stand alone or be empty") {
  const auto at = [](const nn::Schedule& schedule, int step) { return schedule(Tensor::full({}, step, DType::f64)); };
  check_values(at(nn::cosine_decay(10, 0.25), 17), {0.25});
  check_values(at(nn::warm_up(4), 1), {0.5});
  check_values(at(nn::warm_up(4), 9), {1});
  check_values(at(nn::warm_up(0, nn::cosine_decay(10)), 0), {1});
}

TEST_CASE("L-BFGS with a fixed step follows PyTorch's for 20 steps") {
  for (int steps = 1; steps <= path_steps; ++steps) {
    const Problem problem;
    const nn::LbfgsResult result = nn::lbfgs({problem.weight, problem.bias}, [&] { return problem.loss(); },
                                             {.max_iterations = steps, .history = 5, .fixed_step = 0.2});
    CHECK(result.iterations == steps);
    CHECK(!result.converged);
    check_close(problem.position(), fixture("lbfgs")(steps - 1), 1e-10);
  }
}

TEST_CASE("L-BFGS finds the floor of Rosenbrock's valley in few evaluations") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Parameter p("p", tensor_of({-1.2, 1}, {2}, dtype));
    const nn::LbfgsResult result = nn::lbfgs({p}, [&] { return rosenbrock(p); });
    CHECK(result.converged);
    CHECK(result.evaluations < (dtype == DType::f64 ? 60 : 100));
    CHECK(result.loss == rosenbrock(p).item());
    check_close(p, Tensor::full({2}, 1), dtype == DType::f64 ? 1e-7 : 1e-4);
  }
}

TEST_CASE("L-BFGS backs away from where the loss is not finite, and leaves frozen parameters") {
  const Parameter x("x", Tensor::full({}, 0.5, DType::f64));
  Parameter slope("slope", Tensor::full({}, 100, DType::f64));
  slope.set_frozen(true);
  CHECK(nn::lbfgs({x, slope}, [&] { return slope * x - log(x); }).converged);
  check_close(stack({x, slope}), tensor_of({0.01, 100}, {2}, DType::f64), 1e-7);
  CHECK_THROWS_AS(nn::lbfgs({x}, [&] { return log(-x); }), NonFiniteError);
}

TEST_CASE("L-BFGS lengthens a step that is too short to change the loss") {
  const Parameter p("p", Tensor::zeros({}));
  CHECK(nn::lbfgs({p}, [&] { return square(p - 1e9); }).converged);
  CHECK(p.value().item() == doctest::Approx(1e9));
}

TEST_CASE("L-BFGS has not converged when the loss rises where its gradient says that it falls") {
  const Parameter p("p", Tensor::full({}, 1));
  CHECK(!nn::lbfgs({p}, [&] { return 2 * detach(square(p)) - square(p); }).converged);
  CHECK(p.value().item() == 1);
}

TEST_CASE("L-BFGS does not claim to have fitted parameters that the loss never reads") {
  const Parameter given("given", Tensor::zeros({}));
  const Parameter read("read", Tensor::zeros({}));
  CHECK_FAILS("depends on none of the parameters", nn::lbfgs({given}, [&] { return square(read - 3); }));
  CHECK_FAILS("empty function", nn::lbfgs({given}, {}));
}

TEST_CASE("L-BFGS leaves the last accepted step when the loss throws") {
  const Parameter p("p", tensor_of({-1.2, 1}, {2}));
  int calls = 0;
  CHECK_FAILS("second", nn::lbfgs({p}, [&] { return ++calls == 2 ? throw Error("second call") : rosenbrock(p); }));
  check_values(p, {-1.2, 1});
}

}  // namespace lacuna::test
