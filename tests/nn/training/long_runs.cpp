// Averages of weights, plateaus, and the checkpoints that go with them.
#include "lacuna/nn/checkpoint.hpp"
#include "lacuna/nn/weight_average.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

/// A run whose loss in each epoch is given.
struct ScriptedRun {
  nn::History fit(std::int64_t epochs, const nn::Listener& listener, const std::filesystem::path& last = {},
                  bool resumes = false) {
    const Var losses = tensor_of({5, 4, 4, 4.5, 4, 6, 3, 3, 3, 3, 3}, {11});
    const nn::BatchSource source{1, [&](const nn::BatchRequest& request) {
                                   return nn::Dataset(losses(Slice{request.pass, request.pass + 1}));
                                 }};
    nn::FitOptions options{.epochs = epochs, .listeners = {listener}, .progress = nullptr};
    if (!last.empty()) options.listeners.push_back(nn::checkpoints(last));
    if (resumes) options.resume_from = last;
    return nn::fit(
        store, optimizer, source, [&](const Var& loss) { return sum(loss + 0 * weight); }, options);
  }

  nn::ParameterStore store;
  Parameter weight = store.root().parameter("weight", {}, nn::init::constant(1));
  nn::Sgd optimizer{{weight}, {.learning_rate = 8}};
};

}  // namespace

TEST_CASE("the rate falls on each plateau, down to its floor, across a resumption") {
  const ScratchFolder folder;
  const nn::Listener plateau = nn::reduce_on_plateau({.patience = 2, .factor = 0.5, .min_rate = 0.75});
  ScriptedRun().fit(5, plateau, folder / "last");
  std::vector<double> rates;
  for (const nn::Epoch& epoch : ScriptedRun().fit(11, plateau, folder / "last", true))
    rates.push_back(epoch.learning_rate);
  // An epoch is noted before the listeners see it.
  CHECK(rates == std::vector<double>{8, 8, 8, 8, 4, 4, 2, 2, 2, 1, 1});
  CHECK(load_safetensors(folder / "last").tensors.at("optimizer/learning_rate").item() == 0.75);
  CHECK_FAILS("factor must be between 0 and 1", nn::reduce_on_plateau({.factor = 1}));
}

TEST_CASE("the best checkpoint is that of the last improvement") {
  const ScratchFolder folder;
  const auto saved_step = [&] { return load_safetensors(folder / "best").tensors.at("fit/step").item(); };
  ScriptedRun().fit(3, nn::best_checkpoint(folder / "best"), folder / "last");
  CHECK(saved_step() == 2);
  ScriptedRun().fit(6, nn::best_checkpoint(folder / "best"), folder / "last", true);
  CHECK(saved_step() == 2);
  ScriptedRun().fit(11, nn::best_checkpoint(folder / "best", {.higher_is_better = true}));
  CHECK(saved_step() == 6);
  CHECK_FAILS("set higher_is_better", nn::best_checkpoint(folder / "best", {.metric = "accuracy"}));

  std::filesystem::create_directory(folder / "copy");
  const nn::Listener first = nn::best_checkpoint(folder / "copy/best");
  const nn::Listener second = nn::best_checkpoint(folder / "best");
  ScriptedRun().fit(11, {.on_epoch = [&](nn::Training& training) {
                      first.on_epoch(training);
                      second.on_epoch(training);
                    }});
  CHECK(saved_step() == 7);
}

TEST_CASE("several optimizers share one checkpoint") {
  const ScratchFolder folder;
  const auto optimizers_of = [](const Experiment& model) {
    return nn::NamedOptimizers{{"all", model.optimizer}, {"head", nn::Sgd({model.out.weight}, {.momentum = 0.9})}};
  };
  Experiment saved;
  nn::NamedOptimizers optimizers = optimizers_of(saved);
  saved.fit({});
  optimizers.at("head").step(backward(sum(square(saved.out.weight))));
  nn::save_checkpoint(folder / "both", saved.store, optimizers);

  Experiment loaded({.seed = 2});
  CHECK_FAILS("optimizers/head/steps", nn::load_checkpoint(folder / "both", loaded.store, {{"all", loaded.optimizer}}));
  const nn::NamedOptimizers others = optimizers_of(loaded);
  nn::load_checkpoint(folder / "both", loaded.store, others);
  CHECK(same_bits(loaded.snapshot(), saved.snapshot()));
  CHECK(same_bits(others.at("head").cells().back().value(), optimizers.at("head").cells().back().value()));
  CHECK_FAILS("has no slash", nn::save_checkpoint(folder / "both", saved.store, {{"a/b", saved.optimizer}}));
}

TEST_CASE("an average of weights owes nothing to their first values, and stands in for them for a while") {
  nn::ParameterStore store;
  Parameter weight = store.root().parameter("weight", {}, nn::init::constant(100));
  nn::WeightAverage decaying(store.root() / "decaying", {weight}, {.decay = 0.5});
  nn::WeightAverage even(store.root() / "even", {weight}, {.decay = 1, .skip = 1, .every = 2});
  const auto read = [&] { return Var(weight).item(); };
  CHECK(decaying.use(read) == 100);
  for (const double value : {1, 2, 4, 8, 16}) {
    weight.assign(Tensor::full({}, value));
    decaying.update();
    even.update();
  }
  CHECK(decaying.use(read) == doctest::Approx((16 + 4 + 1 + 0.25 + 0.0625) / 1.9375));
  CHECK(even.use(read) == 10);
  CHECK_FAILS("inside use", even.use([&] { even.update(); }));
  CHECK(read() == 16);
  CHECK_FALSE(weight.is_frozen());
  CHECK(store.state_dict().size() == 1);
  even.assign_to_weights();
  CHECK(read() == 10);
}

TEST_CASE("an average follows fit through a checkpoint") {
  const ScratchFolder folder;
  const auto run = [&](std::int64_t epochs, const std::filesystem::path& start) {
    Experiment model;
    const nn::WeightAverage average(model.store.root() / "average", model.store.parameters(), {.decay = 0.9});
    model.fit(
        {.epochs = epochs, .listeners = {average.listener(), nn::checkpoints(folder / "run")}, .resume_from = start});
    CHECK(average.count() == 5 * epochs);
    return model.snapshot();
  };
  const std::vector<Tensor> unbroken = run(3, {});
  run(1, {});
  CHECK(same_bits(run(3, folder / "run"), unbroken));

  Experiment served;
  nn::load_checkpoint(folder / "run", served.store);
  CHECK(same_bits(served.out.weight.value(),
                  load_safetensors(folder / "run").tensors.at("model/" + served.out.weight.name())));
  CHECK_FAILS("model/average.count", nn::load_checkpoint(folder / "run", served.store, served.optimizer));
}

}  // namespace lacuna::test
