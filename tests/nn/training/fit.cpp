#include <pty.h>
#include <unistd.h>

#include <csignal>

#include "core/src/files.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "nn/src/fit/reports.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

using File = std::unique_ptr<std::FILE, detail::CloseFile>;

/// One number, which SGD moves by a tenth of each gradient.
struct Slider {
  nn::ParameterStore store;
  Parameter x = store.root().parameter("x", {}, nn::init::constant(0));
  nn::Sgd sgd{{x}, {.learning_rate = 0.1}};

  /// With one sample to a step, in order.
  nn::History fit(const std::vector<double>& samples, const nn::Objective& objective, nn::FitOptions options = {}) {
    options.batches = {.size = 1, .shuffle = false};
    if (options.progress == stderr) options.progress = nullptr;
    return nn::fit(store, sgd, nn::Dataset(tensor_of(samples, {samples.size()})), objective, options);
  }

  /// x grows by 0.1 in each epoch, and its validation loss is the distance from 0.3.
  nn::History drift(nn::FitOptions options, const std::string& metric = "closeness") {
    options.validation = nn::Dataset(tensor_of({0.3}, {1}));
    const auto objective = [&](const Var& goal, nn::Mode mode) {
      const Var loss = mode == nn::Mode::training ? -x * goal : abs(x - goal);
      return nn::Outcome{nn::reduce_loss(loss), {{metric, nn::reduce_loss(-loss)}}};
    };
    return fit({1}, objective, std::move(options));
  }
};

std::int64_t occurrences(std::string_view text, std::string_view part) {
  std::int64_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("fit takes the steps of a loop written by hand") {
  Experiment fitted;
  const nn::History history = fitted.fit({.epochs = 3});
  REQUIRE(history.size() == 3);

  Experiment manual;
  for (int pass = 0; pass < 3; ++pass) {
    nn::Accumulator sums;
    for (const nn::Dataset& batch : nn::Batches(gappy_data(34), {.size = 8, .seed = 5}, pass)) {
      const nn::Loss loss = nn::mse_loss(manual.predict(batch.masked(0), nn::Mode::training), batch.masked(1));
      manual.optimizer.step(backward(loss));
      sums.add(loss);
    }
    const nn::Dataset held = gappy_data(48).slice({34});
    const nn::Loss error = nn::l1_loss(manual.predict(held.masked(0), nn::Mode::evaluation), held.masked(1));
    CHECK(history[pass].step == 5 * (pass + 1));
    CHECK(history[pass].learning_rate == manual.optimizer.scheduled_learning_rate());
    CHECK(history[pass].training.at("loss") == doctest::Approx(sums.loss().item()));
    CHECK(history[pass].validation.at("error") == doctest::Approx(error.item()));
  }
  check_close_weights(fitted, manual);
}

TEST_CASE("metrics divide once, whatever the batches") {
  const nn::Dataset data(mask_nan(tensor_of({4, nan, nan, nan, nan, nan, 0, 0, 0}, {9})));
  const auto objective = [](const Masked& terms) {
    return nn::Outcome{nn::reduce_loss(terms), {{"sum", nn::reduce_loss(terms, {.reduction = nn::Reduction::sum})}}};
  };
  for (const int size : {1, 3, 4, 100}) {
    CHECK(nn::evaluate(data, objective, {.batch_size = size}) == nn::Metrics{{"loss", 1}, {"sum", 4}});
  }
  const nn::Dataset plain(tensor_of({0, 0, 0, 4}, {4}));
  CHECK(nn::evaluate(plain, [](const Var& x) { return mean(x); }, {.batch_size = 3}).at("loss") == 1);
}

TEST_CASE("micro-batches with unequal valid counts, or none, give the whole batch's steps") {
  Experiment whole({.dropout = 0, .batch_norm = false});
  Experiment parts(whole.options);
  CHECK(same_history(parts.fit({.epochs = 2, .micro_batches = 4}), whole.fit({.epochs = 2}), 1e-5));
  check_close_weights(parts, whole);
}

TEST_CASE("a batch with nothing valid does no harm") {
  Slider model;
  const auto objective = [&](const Var& y) { return nn::reduce_loss(square(model.x - mask_nan(y))); };
  CHECK(model.fit({nan, 1, nan}, objective).back().training.at("loss") == 1);
  check_values(model.x, {0.2});
}

TEST_CASE("a loss that holds a gradient has the same value in training, validation and evaluation") {
  Slider model;
  model.sgd.set_learning_rate(0);
  const auto slope = [&](const Var& sample) {
    const Var t = track(sample);
    return mean(grad(sum((model.x + 1) * square(t)), t, {.differentiable = true}));
  };
  const nn::Dataset data(tensor_of({3}, {1}));
  const nn::Epoch epoch = model.fit({3}, slope, {.validation = data}).back();
  CHECK(epoch.training.at("loss") == 6);
  CHECK(epoch.validation.at("loss") == 6);
  CHECK(nn::evaluate(data, slope).at("loss") == 6);
}

TEST_CASE("epochs may be shorter or longer than a pass") {
  Slider model;
  const auto objective = [&](const Var& y) { return mean(y + 0 * model.x); };
  const nn::History history = model.fit({1, 2, 4}, objective, {.steps = 5, .steps_per_epoch = 2});
  REQUIRE(history.size() == 3);
  CHECK(history[1].training.at("loss") == 2.5);
  CHECK(history[2].training.at("loss") == 2);
  CHECK(history[2].step == 5);
  CHECK(model.fit({1}, objective, {.epochs = 0}).empty());
}

TEST_CASE("a loss or a gradient that is not finite names its step and changes nothing") {
  for (const double bad : {-1, 0}) {
    Slider model;
    const auto objective = [&](const Var& y) { return mean(sqrt(y + (model.x - detach(model.x)))); };
    CHECK_THROWS_WITH_AS(model.fit({1, 1, bad, 1}, objective), doctest::Contains("step 3"), NonFiniteError);
    check_values(model.x, {-0.1});
    CHECK(model.sgd.steps() == 2);
  }
}

TEST_CASE("no optimizer leaves a weight that is not finite") {
  const std::vector<std::function<nn::Optimizer(const Parameter&)>> makers{
      [](const Parameter& x) { return nn::Sgd({x}, {.momentum = 0.9, .clip = {.norm = 1}}); },
      [](const Parameter& x) { return nn::Adam({x}); },
      [](const Parameter& x) { return nn::RmsProp({x}, {.centered = true}); },
      [](const Parameter& x) { return nn::AdaGrad({x}); },
  };
  for (const auto& make : makers) {
    for (const double slope : {std::numeric_limits<double>::infinity(), nan}) {
      Slider model;
      nn::Optimizer optimizer = make(model.x);
      const auto objective = [&](const Var& /*y*/) { return chain(model.x, Tensor::full({}, slope)); };
      CHECK_THROWS_WITH_AS(
          nn::fit(model.store, optimizer, nn::Dataset(Tensor::zeros({1})), objective, {.progress = nullptr}),
          doctest::Contains("step 1"), NonFiniteError);
      check_values(model.x, {0});
    }
  }

  Slider model;
  model.sgd.set_learning_rate(1e30);
  CHECK_THROWS_WITH_AS(model.fit({1, 1e30}, [&](const Var& y) { return mean(y * (model.x - detach(model.x))); }),
                       doctest::Contains("step 2"), NonFiniteError);
  check_values(model.x, {-1e30});
}

TEST_CASE("a listener may thaw a parameter and set the learning rate") {
  Slider model;
  Parameter late = model.store.root().parameter("late", {}, nn::init::constant(0));
  late.set_frozen(true);
  model.sgd = nn::Sgd({model.x, late}, {.learning_rate = 0.1});
  const auto thaw = at_step(2, [&](nn::Training& training) {
    late.set_frozen(false);
    training.optimizer().set_learning_rate(1);
  });
  model.fit({1, 1, 1}, [&](const Var& y) { return -mean(y * (model.x + late)); }, {.listeners = {thaw}});
  check_values(stack({model.x, late}), {1.2, 1});
}

TEST_CASE("a metric that is NaN stays in the history across a resumption") {
  const ScratchFolder folder;
  Slider model;
  const auto objective = [&](const Var& y) { return mean(y * model.x); };
  nn::FitOptions options{.validation = nn::Dataset(tensor_of({nan}, {1})),
                         .listeners = {nn::checkpoints(folder / "run")}};
  model.fit({1}, objective, options);
  options.resume_from = folder / "run";
  CHECK(std::isnan(model.fit({1}, objective, options).back().validation.at("loss")));
}

TEST_CASE("fit refuses what it cannot train") {
  Slider model;
  const auto fine = [&](const Var& y) { return mean(y * model.x); };
  const auto repeats = [&](const Var& y) {
    return nn::Outcome{nn::reduce_loss(y * model.x), {{"loss", nn::reduce_loss(y)}}};
  };
  CHECK_FAILS("0 samples do not make one batch", model.fit({}, fine));
  CHECK_FAILS("takes 2 columns, but the data has 1", model.fit({1}, [](const Var& a, const Var& b) { return a + b; }));
  CHECK_FAILS("must give a floating-point scalar, not f32[1]",
              model.fit({1}, [&](const Var& y) { return y * model.x; }));
  CHECK_FAILS("two scores called \"loss\"", model.fit({1}, repeats));
  CHECK_FAILS("micro_batches must be from 1", model.fit({1}, fine, {.micro_batches = 2}));
  CHECK_FAILS("steps_per_epoch must be above 0", model.fit({1}, fine, {.steps_per_epoch = 0}));
  CHECK_FAILS("validation data has no samples", model.fit({1}, fine, {.validation = nn::Dataset(Tensor::zeros({0}))}));
  CHECK_FAILS("depends on none of the optimizer's parameters", Slider().fit({1}, fine));
  CHECK_FAILS("the validation data has the columns (f32, i64), but the training data (f32)",
              model.fit({1}, fine, {.validation = nn::Dataset(zeros({2}), arange(2))}));
  CHECK_FAILS("empty path", nn::checkpoints(""));
  model.x.set_frozen(true);
  CHECK_FAILS("parameters that are not frozen", model.fit({1}, fine));
  CHECK(model.sgd.steps() == 0);
}

TEST_CASE("early stopping waits, stops and goes back to the best epoch") {
  const auto check = [](const nn::EarlyStoppingOptions& options, std::size_t epochs, double x) {
    Slider model;
    CHECK(model.drift({.epochs = 8, .listeners = {nn::early_stopping(options)}}).size() == epochs);
    check_values(model.x, {x});
  };
  check({.patience = 2}, 5, 0.3);
  check({.patience = 2, .restore_best = false}, 5, 0.5);
  check({.metric = "closeness", .higher_is_better = true, .patience = 1}, 4, 0.3);
  check({.patience = 1, .min_improvement = 0.15}, 2, 0.1);
  check({.patience = 100}, 8, 0.3);
  CHECK_FAILS(R"(no metric "los", only "closeness" "loss")",
              Slider().drift({.listeners = {nn::early_stopping({.metric = "los"})}}));
}

TEST_CASE("early stopping says when it takes a score for an error and keeps the worst epoch") {
  const auto notices = [](const nn::EarlyStoppingOptions& options) {
    return Slider().drift({.epochs = 8, .listeners = {nn::early_stopping(options)}}).back().notices;
  };
  const std::vector<std::string> told = notices({.metric = "closeness", .patience = 2});
  REQUIRE(told.size() == 1);
  CHECK(told[0].find("set higher_is_better") != std::string::npos);
  CHECK(notices({.metric = "closeness", .higher_is_better = true, .patience = 2}).empty());

  // An error that falls with the loss, but too slowly to count.
  Slider model;
  const auto falling = [&](const Var& y) {
    return nn::Outcome{nn::reduce_loss(-model.x * y), {{"error", nn::reduce_loss(-model.x * y)}}};
  };
  const nn::Listener slow = nn::early_stopping({.metric = "error", .min_improvement = 5});
  CHECK(model.fit({1}, falling, {.epochs = 8, .listeners = {slow}}).back().notices.empty());
}

TEST_CASE("early stopping also restores parameters that are in no store, across a resumption too") {
  const ScratchFolder folder;
  nn::FitOptions options{.epochs = 4,
                         .listeners = {nn::early_stopping({.patience = 2}), nn::checkpoints(folder / "run")}};
  for (const std::size_t epochs : {4, 5}) {
    Slider model;
    model.store = nn::ParameterStore();
    CHECK(model.drift(options).size() == epochs);
    check_values(model.x, {0.3});
    options.epochs = 8;
    options.resume_from = folder / "run";
  }
}

TEST_CASE("early stopping keeps each metric's best apart") {
  const nn::Listener on_loss = nn::early_stopping({.patience = 3});
  const nn::Listener on_closeness =
      nn::early_stopping({.metric = "closeness", .higher_is_better = true, .patience = 2});
  Slider both;
  CHECK(both.drift({.epochs = 8, .listeners = {on_loss, on_closeness}}).size() == 5);
  check_values(both.x, {0.3});

  const ScratchFolder folder;
  Slider().drift({.listeners = {on_loss, nn::checkpoints(folder / "run")}});
  CHECK(Slider().drift({.epochs = 8, .listeners = {on_closeness}, .resume_from = folder / "run"}).size() == 5);
}

TEST_CASE("an interrupt saves a checkpoint, from which early stopping goes on, and gives the signal back") {
  const ScratchFolder folder;
  const auto path = folder / "run.safetensors";
  nn::FitOptions options{.epochs = 8,
                         .listeners = {nn::checkpoints(path, {.every_epochs = 0}), nn::early_stopping({.patience = 2}),
                                       at_step(4, [](nn::Training&) { std::raise(SIGINT); })},
                         .catch_interrupts = true};
  const auto earlier = std::signal(SIGINT, SIG_IGN);
  Slider first;
  CHECK_THROWS_WITH_AS(first.drift(options), doctest::Contains("after step 4; it can resume from"), nn::Interrupted);
  CHECK((std::signal(SIGINT, earlier) == SIG_IGN));
  check_values(first.x, {0.4});

  options.resume_from = path;
  for (int again = 0; again < 2; ++again) {
    Slider resumed;
    CHECK(resumed.drift(options).size() == 5);
    check_values(resumed.x, {0.3});
  }
}

TEST_CASE("a signal after the last step is not lost") {
  const nn::Listener::Hook terminate = [](nn::Training&) { std::raise(SIGTERM); };
  for (const nn::Listener& late : {nn::Listener{.on_epoch = terminate}, nn::Listener{.on_end = terminate}}) {
    CHECK_THROWS_AS(Slider().drift({.listeners = {late}, .catch_interrupts = true}), nn::Interrupted);
  }
}

TEST_CASE("the CSV log has a row for each epoch, once, after a resumption too") {
  const ScratchFolder folder;
  const nn::Listener log = nn::csv_log(folder / "log.csv");
  const auto save = at_step(2, [&](nn::Training& training) { training.save_checkpoint(folder / "run"); });
  Slider().drift({.epochs = 3, .listeners = {log, save}});
  const nn::History history = Slider().drift({.epochs = 4, .listeners = {log}, .resume_from = folder / "run"});

  const std::string text = detail::read_file(folder / "log.csv");
  CHECK(text.starts_with(R"(epoch,step,seconds,learning_rate,"training_closeness","training_loss",)"
                         "\"validation_closeness\",\"validation_loss\"\n1,1,"));
  CHECK(occurrences(text, "\n") == 5);
  CHECK(occurrences(text, "\n3,3,") == 1);
  CHECK(text.ends_with(fmt::format(",{}\n", history.back().validation.at("loss"))));
}

TEST_CASE("a metric's name stays text in the CSV and the SVG") {
  const ScratchFolder folder;
  Slider().drift({.epochs = 3, .listeners = {nn::csv_log(folder / "log.csv"), nn::svg_curves(folder / "curves.svg")}},
                 "=a,\"é\"\n<b>&\xff");
  CHECK(occurrences(detail::read_file(folder / "log.csv"), R"(,"training_=a,""é""\n<b>&\xff",)") == 1);
  const std::string svg = detail::read_file(folder / "curves.svg");
  CHECK(occurrences(svg, R"(>=a,"é"\n&lt;b&gt;&amp;\xff</text>)") == 1);
  CHECK(occurrences(svg, "<polyline") == 4);
  CHECK(occurrences(svg, "<circle") == 12);
}

TEST_CASE("curves are drawn for any values") {
  const std::vector<std::vector<double>> cases{{0}, {2, 2}, {1, nan, 3}, {1e-320, 0}, {-1e300, 1e300}, {1, 1 + 1e-15}};
  for (const std::vector<double>& losses : cases) {
    nn::History history;
    for (const double loss : losses) history.push_back({.training = {{"loss", loss}}});
    const std::string svg = detail::to_svg(history);
    CHECK(occurrences(svg, "nan") + occurrences(svg, "inf") == 0);
    CHECK(occurrences(svg, "<circle") == std::ranges::count_if(losses, [](double x) { return !std::isnan(x); }));
  }
}

TEST_CASE("a file that cannot be written is reported before the first step") {
  const ScratchFolder folder;
  const auto path = folder / "absent" / "file";
  for (const nn::Listener& listener : {nn::checkpoints(path), nn::csv_log(path), nn::svg_curves(path)}) {
    Slider model;
    CHECK_FAILS("absent/file: cannot write", model.drift({.listeners = {listener}}));
    CHECK(model.sgd.steps() == 0);
  }
}

TEST_CASE("names that a checkpoint could not hold are reported before the first step") {
  const ScratchFolder folder;
  Slider model;
  model.sgd = nn::Sgd({model.x, Parameter("x", Tensor::zeros({}))}, {.momentum = 0.5});
  CHECK_FAILS("two cells called", model.drift({.listeners = {nn::checkpoints(folder / "run")}}));
  CHECK(model.sgd.steps() == 0);
}

TEST_CASE("progress is plain lines in a file") {
  const ScratchFolder folder;
  Slider().drift({.epochs = 2, .progress = File(std::fopen((folder / "progress").c_str(), "w")).get()}, "\x1b[2J");
  const std::string text = detail::read_file(folder / "progress");
  CHECK(occurrences(text, R"(epoch 2 | loss -0.1000, \x1b[2J 0.1000 | validation loss 0.1000, )") == 1);
  CHECK(text.ends_with(" steps/s, 0:00 left\n"));
  CHECK(text.find_first_of("\r\x1b") == std::string::npos);
}

TEST_CASE("progress is a bar on a terminal") {
  int screen = -1;
  int terminal = -1;
  REQUIRE(openpty(&screen, &terminal, nullptr, nullptr, nullptr) == 0);
  setenv("TERM", "xterm", 1);
  const auto outlast_redraw = at_step(1, [](nn::Training&) { usleep(110'000); });
  Slider().drift({.epochs = 4,
                  .steps_per_epoch = 2,
                  .listeners = {outlast_redraw},
                  .progress = File(fdopen(terminal, "w")).get()});
  std::string text;
  for (char byte = 0; read(screen, &byte, 1) == 1;) text += byte;
  close(screen);
  CHECK(occurrences(text, "\r\x1b[K[#####...............] 2/8 | ") == 1);
  CHECK(occurrences(text, "\r\x1b[Kepoch ") == 4);
}

}  // namespace lacuna::test
