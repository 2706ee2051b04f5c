#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "lacuna/nn/checkpoint.hpp"
#include "tests/nn/training/experiment_checks.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

// Step 7 of `Experiment().fit({.epochs = 4})`, with early stopping. It stands for users' files, so never rewrite it.
constexpr auto format1 = "tests/nn/training/fixtures/format1.safetensors";

}  // namespace

TEST_CASE("a run that is killed in mid-epoch resumes to the bits of an unbroken one") {
  const ScratchFolder folder;
  const auto path = folder / "run.safetensors";
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const auto kill = at_step(9, [](nn::Training&) { std::raise(SIGKILL); });
    [&]() noexcept {
      Experiment().fit({.epochs = 4, .listeners = {nn::checkpoints(path, {.every_steps = 4}), kill}});
    }();
    _exit(1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WTERMSIG(status) == SIGKILL);
  CHECK(load_safetensors(path).tensors.at("fit/step").item() == 8);

  Experiment unbroken;
  Experiment resumed({.seed = 2});
  CHECK(same_history(resumed.fit({.epochs = 4, .resume_from = path}), unbroken.fit({.epochs = 4})));
  CHECK(same_bits(resumed.snapshot(), unbroken.snapshot()));
}

TEST_CASE("a run resumes from any step") {
  const ScratchFolder folder;
  const auto save = [&](nn::Training& training) { training.save_checkpoint(folder / std::to_string(training.step())); };
  const nn::Listener save_all{.on_start = save, .on_step = save};
  Experiment unbroken;
  const nn::History history = unbroken.fit({.epochs = 2, .listeners = {save_all}});
  for (const auto* step : {"0", "1", "4", "5", "6", "10"}) {
    CHECK(load_safetensors(folder / step).tensors.at("fit/step").item() == std::stoi(step));
    Experiment resumed({.seed = 2});
    CHECK(same_history(resumed.fit({.epochs = 2, .resume_from = folder / step}), history));
    CHECK(same_bits(resumed.snapshot(), unbroken.snapshot()));
  }
}

TEST_CASE("a run that went back to its best weights is extended from its latest, as an unbroken one would be") {
  const ScratchFolder folder;
  // Only the first epoch can improve by so much.
  const nn::Listener keep_first = nn::early_stopping({.patience = 100, .min_improvement = 1000});
  const std::vector listeners{nn::checkpoints(folder / "run"), keep_first};
  Experiment first;
  first.fit({.epochs = 2, .listeners = listeners});
  Experiment loaded({.seed = 2});
  nn::load_checkpoint(folder / "run", loaded.store);
  check_close_weights(loaded, first, 0);

  for (const int epochs : {2, 3, 4}) {
    Experiment unbroken;
    Experiment resumed({.seed = 2});
    CHECK(same_history(resumed.fit({.epochs = epochs, .listeners = listeners, .resume_from = folder / "run"}),
                       unbroken.fit({.epochs = epochs, .listeners = {keep_first}})));
    CHECK(same_bits(resumed.snapshot(), unbroken.snapshot()));
  }
}

TEST_CASE("a file in format 1 resumes") {
  Experiment resumed({.seed = 2});
  const nn::History history = resumed.fit({.epochs = 4, .listeners = {nn::early_stopping()}, .resume_from = format1});
  std::vector<double> losses;
  for (const nn::Epoch& epoch : history)
    losses.insert(losses.end(), {epoch.training.at("loss"), epoch.validation.at("loss")});
  // Those of the unbroken run that wrote the file. Another processor may round otherwise.
  const Tensor wanted =
      tensor_of({0.937150, 0.519117, 0.341840, 0.219417, 0.674936, 0.322401, 0.699435, 0.226715}, {8});
  check_close(tensor_of(losses, {losses.size()}), wanted, 1e-4);

  // The second epoch gains too little on the best loss in the file's notes.
  const nn::Listener impatient = nn::early_stopping({.patience = 1, .min_improvement = 0.4});
  CHECK(Experiment().fit({.epochs = 4, .listeners = {impatient}, .resume_from = format1}).size() == 2);
}

TEST_CASE("a checkpoint holds the schedule's place, and parameters that are in no store") {
  const ScratchFolder folder;
  nn::ParameterStore empty;
  const Parameter x("x", Tensor::zeros({}));
  const Parameter fresh("x", Tensor::zeros({}));
  nn::Sgd saved({x}, {.learning_rate = 1, .schedule = nn::step_decay(1, 0.5)});
  nn::Sgd loaded({fresh}, {.schedule = nn::step_decay(1, 0.5)});
  for (int i = 0; i < 3; ++i) saved.step(backward(-x));
  nn::save_checkpoint(folder / "run", empty, saved);
  nn::load_checkpoint(folder / "run", empty, loaded);
  CHECK(loaded.scheduled_learning_rate() == 0.125);
  check_values(fresh, {1.75});
  CHECK_FAILS("two cells called \"optimizer/x/weights\"",
              nn::save_checkpoint(folder / "run", empty, nn::Sgd({x, fresh})));
}

TEST_CASE("a model loads alone from a checkpoint of fit's") {
  Experiment model({.seed = 2});
  nn::load_checkpoint(format1, model.store);
  CHECK(same_bits(model.out.weight.value(), load_safetensors(format1).tensors.at("model/out.weight")));
  CHECK(model.optimizer.steps() == 0);
  CHECK_FAILS("use nn::load_checkpoint", model.store.load(format1));
}

TEST_CASE("a checkpoint that does not fit is refused and changes nothing") {
  const ScratchFolder folder;
  const auto path = folder / "run";
  Experiment model({.seed = 2});
  const std::vector<Tensor> before = model.snapshot();
  const auto resume_with = [&](const std::string& name, const Tensor& tensor, const std::string& version = "1") {
    NamedTensors tensors = load_safetensors(format1).tensors;
    tensors[name] = tensor;
    if (!tensor.has_value()) tensors.erase(name);
    save_safetensors(path, tensors, {{"lacuna.kind", "checkpoint"}, {"lacuna.format_version", version}});
    model.fit({.resume_from = path});
  };
  CHECK_FAILS("has format version 2", resume_with("new", {}, "2"));
  CHECK_FAILS("model/out.bias", resume_with("model/out.bias", Tensor::zeros({2})));
  CHECK_FAILS("optimizer/out.bias/steps", resume_with("optimizer/out.bias/steps", {}));
  CHECK_FAILS("model/more", resume_with("model/more", Tensor::zeros({2})));
  CHECK_FAILS("its batch_size is 16 and this call's is 8",
              resume_with("fit/order/batch_size", Tensor::full({}, 16, DType::i64)));
  CHECK_FAILS("must be 0 or more, not -1", resume_with("fit/step", Tensor::full({}, -1, DType::i64)));
  CHECK_FAILS("must be f64[1], not f64[0]", resume_with("fit/history/training/loss", Tensor::zeros({0}, DType::f64)));
  CHECK_FAILS("no tensor \"fit/seconds\"", resume_with("fit/seconds", {}));
  CHECK_FAILS("absent", model.fit({.resume_from = folder / "absent"}));

  nn::Sgd other(model.store.parameters());
  CHECK_FAILS("first_moment", nn::load_checkpoint(format1, model.store, other));
  nn::save_checkpoint(path, model.store, model.optimizer);
  CHECK_FAILS("holds no position in the data", model.fit({.resume_from = path}));
  model.store.save(path);
  CHECK_FAILS("not a Lacuna checkpoint", nn::load_checkpoint(path, model.store));
  CHECK(same_bits(model.snapshot(), before));
}

}  // namespace lacuna::test
