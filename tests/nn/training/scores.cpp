#include "lacuna/nn/metrics.hpp"
#include "lacuna/nn/predict.hpp"
#include "tests/nn/training/experiment_checks.hpp"

namespace lacuna::test {

TEST_CASE("AUROC, F1 and the confusion matrix are scikit-learn's on the valid pairs") {
  const NamedTensors file = load_safetensors("tests/nn/training/fixtures/scores.safetensors").tensors;
  for (const std::string task : {"multi-label/", "multi-class/"}) {
    INFO(task);
    const Masked scores = mask_nan(file.at(task + "scores"));
    const Masked labels = mask_nan(file.at(task + "labels"));
    const Masked decisions = task == "multi-label/" ? scores > 0 : scores;
    check_close(nn::confusion_matrix(decisions, labels), file.at(task + "confusion"));
    check_close(nn::auroc_by_class(scores, labels).fill(NAN), file.at(task + "auroc by class"));
    check_close(nn::f1_by_class(decisions, labels).fill(NAN), file.at(task + "f1 by class"));
    std::vector<double> areas;
    std::vector<double> f1;
    for (const auto average : {nn::ClassAverage::macro, nn::ClassAverage::weighted, nn::ClassAverage::micro}) {
      areas.push_back(nn::auroc(scores, labels, {average}));
      f1.push_back(nn::f1_score(decisions, labels, {average}));
    }
    check_close(Tensor::from(areas, {3}), file.at(task + "auroc"));
    check_close(Tensor::from(f1, {3}), file.at(task + "f1"));
  }

  const Masked scores = mask_nan(file.at("multi-label/scores")(Slice{}, 0));
  const Masked labels = mask_nan(file.at("multi-label/labels")(Slice{}, 0));
  CHECK(nn::auroc(scores, labels) == doctest::Approx(file.at("multi-label/auroc by class")(0).item()));
  CHECK(nn::f1_score(scores > 0, labels) == doctest::Approx(file.at("multi-label/f1 by class")(0).item()));
}

TEST_CASE("a score that would be plausible and wrong is refused") {
  const Var logits = tensor_of({2, -1, 0, 1, 3, 0}, {2, 3});
  const Var labels = tensor_of({0, 1}, {2}, DType::i64);
  CHECK_FAILS("give softmax(logits)", nn::auroc(logits, labels, {nn::ClassAverage::macro}));
  CHECK_FAILS("choose an average", nn::f1_score(logits, labels));
  CHECK_FAILS("need a threshold", nn::f1_score(logits(Slice{}, 0), labels));
  CHECK_FAILS("the label -1 is not a class", nn::confusion_matrix(logits, labels - 1));
  CHECK(std::isnan(nn::auroc(logits(Slice{}, 0), labels * 0)));
  const auto objective = [](const Var& x, const Var& y) { return nn::cross_entropy(x, y) * nn::f1_score(x, y); };
  CHECK_FAILS("no mean over batches", nn::evaluate(nn::Dataset(logits, labels), objective));
}

TEST_CASE("predict gives the model's results for all the data in order, in evaluation mode") {
  const Experiment model;
  const nn::Dataset data = gappy_data(34);
  const Masked wanted = model.predict(data.masked(0), nn::Mode::evaluation);
  const auto both = [&](const auto& x, const auto& y, nn::Mode mode) {
    return std::tuple{model.predict(x, mode), y.valid()};
  };
  const auto [found, valid] = nn::predict(data, both, {.batch_size = 8});
  check_close(found.fill(NAN), wanted.fill(NAN), 1e-6);
  check_close(valid, data.masked(1).valid());
  CHECK(std::get<0>(nn::predict(data.slice({0, 0}), both)).shape() == Shape{0, 1});
  CHECK_FAILS("the first axis must count them",
              nn::predict(data, [](const Masked& x, const Masked&) { return sum(x); }));
  CHECK_FAILS("takes 1 columns, but the data has 2", nn::predict(data, [](const Masked& x) { return x; }));
}

TEST_CASE("a generic objective gets Maskeds for its auto parameters") {
  const nn::Dataset data(gappy_data(6).masked(1), ones({6, 1}));
  const double wanted = nn::mse_loss(data.masked(0), data.plain(1)).item();
  const auto loss_of = [&](const nn::Objective& objective) {
    return nn::evaluate(data, objective, {.progress = nullptr}).at("loss");
  };
  CHECK(loss_of([](const auto& x, const auto& y) { return nn::mse_loss(x, y); }) == doctest::Approx(wanted));
  CHECK(loss_of([](auto x, const Var& y, nn::Mode) { return nn::mse_loss(x, y); }) == doctest::Approx(wanted));
}

TEST_CASE("an evaluation can make the same draws each time, and leave training's alone") {
  const auto run = [](std::optional<bool> same_draws, bool validates) {
    nn::ParameterStore store;
    const Parameter weight = store.root().parameter("weight", {}, nn::init::constant(1));
    Rng noise = store.root().rng("noise");
    nn::Sgd still({weight}, {.learning_rate = 0});
    const auto objective = [&](const Var& x) { return nn::mse_loss(weight * x, normal(noise, x.shape())); };
    const nn::Dataset data(arange(0.0, 8.0));
    nn::FitOptions options{
        .epochs = 2, .batches = {.size = 4}, .progress = nullptr, .same_validation_draws = same_draws};
    if (validates) options.validation = data;
    nn::History history = nn::fit(store, still, data, objective, options);
    CHECK(nn::evaluate(data, objective, {.same_draws = true}) == nn::evaluate(data, objective, {.same_draws = true}));
    return history;
  };
  const nn::History fixed = run(true, true);
  CHECK(fixed[0].validation == fixed[1].validation);
  CHECK(fixed[1].training == run({}, false)[1].training);
  CHECK(fixed[0].notices.empty());
  const nn::History fresh = run({}, true);
  CHECK(fresh[0].validation != fresh[1].validation);
  CHECK(fresh[0].notices.size() == 1);
  CHECK(fresh[1].notices.empty());
  CHECK(run(false, true)[0].notices.empty());
}

TEST_CASE("a summary counts each weight once, by scope") {
  Experiment model;
  (model.store.root() / "out").set_frozen(true);
  const std::string summary = model.store.summary();
  CHECK(summary.find("29 parameters: 24 trainable and 5 frozen") != std::string::npos);
  CHECK(summary.find("f32[4, 3]") != std::string::npos);
  CHECK(model.store.summary({.depth = 1}).find("f32[4, 3]") == std::string::npos);
}

}  // namespace lacuna::test
