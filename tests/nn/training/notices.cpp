// What would otherwise go wrong without a word.
#include <lacuna/lacuna.hpp>

#include "core/src/files.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

struct Scaler {
  nn::History fit(const nn::Dataset& data, const nn::Objective& objective, nn::FitOptions options = {}) {
    nn::Sgd sgd(store.parameters(), {.learning_rate = 0.01});
    if (options.progress == stderr) options.progress = nullptr;
    return nn::fit(store, sgd, data, objective, options);
  }

  nn::ParameterStore store;
  Parameter w = store.root().parameter("w", {}, nn::init::constant(1));
};

Masked with_gaps(const std::vector<double>& values) { return mask_nan(tensor_of(values, {values.size()})); }

void check_one_notice(const nn::History& history, const std::string& text) {
  std::vector<std::string> all;
  for (const nn::Epoch& epoch : history) all.insert(all.end(), epoch.notices.begin(), epoch.notices.end());
  REQUIRE(all.size() == 1);
  CHECK_MESSAGE(all[0].find(text) != std::string::npos, all[0]);
}

}  // namespace

TEST_CASE("every loss counts the valid targets that a hidden prediction leaves out") {
  const Masked x = with_gaps({1, nan, nan, 4});
  const Masked y = with_gaps({1, 1, nan, 1});
  for (const nn::Loss& loss :
       {nn::mse_loss(x, y), nn::l1_loss(x, y), nn::huber_loss(x, y), nn::hinge_loss(x, y), nn::poisson_nll_loss(x, y),
        nn::binary_cross_entropy_with_logits(x, y), nn::gaussian_nll_loss(ones({4}), y, x), nn::cosine_loss(x, y),
        nn::kl_div_loss(x, y), nn::cross_entropy(x, y), nn::cross_entropy(unsqueeze(x, 1), cast(y - 1, DType::i64)),
        nn::accuracy(unsqueeze(x, 1), cast(y - 1, DType::i64)), nn::Loss(2 * nn::mse_loss(x, y) + 1),
        nn::Loss(nn::mse_loss(x, y) + nn::l1_loss(x, y)), nn::Loss(sqrt(nn::mse_loss(x, y))),
        compile([](const Masked&a, const Masked&b) { return nn::mse_loss(a, b); })(x, y)}) {
    CHECK(loss.unscored().item() == 1);
  }
  CHECK(nn::mse_loss(x, ones({4})).unscored().item() == 0);
  CHECK(nn::mse_loss(x, Masked(ones({4}))).unscored().item() == 2);
  CHECK(nn::mse_loss(x.zero_filled(), y).unscored().item() == 0);
  CHECK(nn::mse_loss(x, y, {.weights = cast(x.valid(), DType::f32)}).unscored().item() == 0);
  CHECK(nn::cross_entropy(x, with_gaps({1, 0, 0, 0})).unscored().item() == 0);

  nn::Accumulator sums;
  for (int batch = 0; batch < 2; ++batch) sums.add(nn::mse_loss(x, y));
  CHECK(sums.loss().unscored().item() == 2);
}

TEST_CASE("fit and evaluate say once how many targets were not scored") {
  const nn::Dataset data(with_gaps({1, nan, nan, 4}), with_gaps({1, 2, nan, 4}));
  Scaler model;
  const auto objective = [&](const Masked& x, const Masked& y) {
    return nn::Outcome{nn::mse_loss(model.w * x, y), {{"mae", nn::l1_loss(model.w * x, y)}}};
  };
  for (const std::int64_t size : {1, 3, 4}) {
    check_one_notice(model.fit(data, objective, {.epochs = 3, .batches = {.size = size}, .validation = data}),
                     "1 of 3");
  }

  const std::unique_ptr<std::FILE, detail::CloseFile> log(std::tmpfile());
  nn::evaluate(data, objective, {.progress = log.get()});
  std::rewind(log.get());
  std::array<char, 400> line{};
  CHECK(std::string_view(std::fgets(line.data(), line.size(), log.get())).starts_with("notice: 1 of 3"));

  const auto filling = [&](const Masked& x, const Masked& y) { return nn::mse_loss(model.w * x.zero_filled(), y); };
  CHECK(model.fit(data, filling)[0].notices.empty());
}

TEST_CASE("fit names the parameters that no gradient reaches, unless they are frozen") {
  Scaler model;
  const nn::Linear encoder(model.store.root() / "encoder", 1, 1);
  auto compiled_encoder = compile([&](const Var& x) { return encoder(x); });
  const auto objective = [&](const Var& x) { return nn::mse_loss(model.w * compiled_encoder(x), x); };
  const nn::Dataset data(ones({3, 1}));
  check_one_notice(model.fit(data, objective, {.epochs = 2, .batches = {.size = 2}}),
                   R"(reaches "encoder.weight", "encoder.bias", which)");
  (model.store.root() / "encoder").set_frozen(true);
  CHECK(model.fit(data, objective)[0].notices.empty());
}

TEST_CASE("a frozen batch norm's statistics move, with a notice, until they are frozen too") {
  for (const bool affine : {true, false}) {
    Scaler model;
    const nn::Scope scope = model.store.root() / "norm";
    const nn::BatchNorm norm(scope, 1, {.affine = affine});
    const auto objective = [&](const Var& x, nn::Mode mode) { return nn::mse_loss(model.w * norm(x, mode), x); };
    const nn::Dataset data(tensor_of({4, 6}, {2, 1}));
    auto step = compile([&](const Var& x) { return norm(x, nn::Mode::training); });
    const auto batches_seen = [&] { return norm.num_batches_tracked.value().item(); };

    CHECK(model.fit(data, objective)[0].notices.empty());
    scope.set_frozen(true);
    check_one_notice(model.fit(data, objective), "batch norm \"norm\"");
    step(data.plain(0));
    CHECK(batches_seen() == 3);

    scope.set_frozen(true, {.statistics = true});
    CHECK(model.fit(data, objective)[0].notices.empty());
    check_close(step(data.plain(0)), norm(data.plain(0), nn::Mode::evaluation), 1e-6);
    CHECK(batches_seen() == 3);

    scope.set_frozen(false);
    step(data.plain(0));
    CHECK(batches_seen() == 4);
  }
}

TEST_CASE("a metric with nothing valid is NaN, and never the best") {
  Scaler model;
  const nn::Dataset empty(with_gaps({nan, nan}));
  const auto error = [&](const Masked& y, nn::Reduction reduction = nn::Reduction::mean) {
    return nn::mse_loss(model.w * ones_like(y), y, {.reduction = reduction});
  };
  const auto objective = [&](const Masked& y) {
    return nn::Outcome{error(y),
                       {{"sum", error(y, nn::Reduction::sum)},
                        {"penalised", nn::Loss(error(y) + square(model.w))},
                        {"root", nn::Loss(sqrt(error(y) + 1))}}};
  };
  for (const auto& metric : nn::evaluate(empty, objective)) CHECK_MESSAGE(std::isnan(metric.second), metric.first);
  CHECK(error(empty.masked(0)).item() == 0);
  const auto unsupervised = [&](const Masked& y) { return error(y) + mean(y.zero_filled() + 3 * model.w); };
  CHECK(nn::evaluate(empty, unsupervised).at("loss") == 3);

  const nn::History history = model.fit(nn::Dataset(with_gaps({3})), objective,
                                        {.epochs = 9, .validation = empty, .listeners = {nn::early_stopping()}});
  CHECK(history.size() == 3);
  check_values(model.w, {3 - 2 * std::pow(0.98, 3)});
}

TEST_CASE("a huge gradient leaves no optimizer with an infinite moment") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (int kind = 0; kind < 4; ++kind) {
      CAPTURE(kind);
      const Parameter w("w", Tensor::zeros({}, dtype));
      nn::Optimizer optimizer = kind == 0   ? nn::Optimizer(nn::Adam({w}, {.learning_rate = 0.1}))
                                : kind == 1 ? nn::Optimizer(nn::RmsProp({w}, {.learning_rate = 0.01}))
                                : kind == 2 ? nn::Optimizer(nn::RmsProp({w}, {.alpha = 0.5, .centered = true}))
                                            : nn::Optimizer(nn::AdaGrad({w}, {.learning_rate = 0.1}));
      for (int step = 0; step < 20; ++step) {
        const double before = w.value().item();
        optimizer.step(backward(w * (dtype == DType::f32 ? 1e25 : 1e200)));
        CHECK(w.value().item() < before);
        if (step == 0 && kind != 2) check_values(w, {-0.1});
      }
      for (const State& cell : optimizer.cells()) CHECK(std::isfinite(cell.value().item()));
      optimizer.step(backward(w * inf));
      CHECK(!std::isfinite(w.value().item()));
    }
  }
}

}  // namespace lacuna::test
