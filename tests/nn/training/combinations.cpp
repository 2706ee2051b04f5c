// Linear combinations of losses add up exactly, however the data is split.
#include <lacuna/lacuna.hpp>

#include "tests/nn/training/experiment_checks.hpp"
#include "tests/nn/training/thread_ranks.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

constexpr int sample_count = 7;
constexpr int head_count = 4;
constexpr double step_size = 0.1;

/// Inputs, a target for each head with gaps of its own, and weights of which some are zero.
nn::Dataset heads_data(unsigned seed) {
  const auto draw = [&](const Shape& shape) { return Var(random_tensor(shape, DType::f64, seed++)); };
  const Var density = Tensor::from<double>({0.8, 0.2, -0.3, -0.7}, {head_count});
  return nn::Dataset(draw({sample_count, 3}),
                     Masked(draw({sample_count, head_count}), less(draw({sample_count, head_count}), density)),
                     relu(draw({sample_count, head_count}) + 0.5));
}

struct Heads {
  using Formula = std::function<Var(const Heads&, const Var& x, const Masked& y, const Var& weights)>;

  explicit Heads(Formula chosen) : formula(std::move(chosen)) {}

  Var loss(const nn::Dataset& batch) const { return formula(*this, batch.plain(0), batch.masked(1), batch.plain(2)); }
  nn::Objective objective() const {
    return [this](const Var& x, const Masked& y, const Var& weights) { return formula(*this, x, y, weights); };
  }
  nn::Loss error(int head, const Var& x, const Masked& y, const nn::LossOptions& options = {}) const {
    return (head % 2 == 0 ? nn::mse_loss : nn::l1_loss)(layer(x)(Slice{}, head), y(Slice{}, head), options);
  }
  Var parameters() const { return concat({flatten(layer.weight), Var(*layer.bias), Var(trust)(new_axis)}); }

  Formula formula;
  nn::ParameterStore store{{.seed = 3, .dtype = DType::f64}};
  nn::Linear layer{store.root() / "layer", 3, head_count};
  Parameter trust = store.root().parameter("trust", {}, nn::init::constant(0.3));
  nn::Sgd sgd{store.parameters(), {.learning_rate = step_size}};
};

/// Two to four losses, joined in any linear way, perhaps with a penalty and a mean over the samples.
Heads::Formula random_formula(unsigned seed, bool with_sample_mean) {
  return [=](const Heads& model, const Var& x, const Masked& y, const Var& weights) {
    std::mt19937 engine(seed);
    const auto below = [&](int count) { return static_cast<int>(engine() % count); };
    constexpr std::array reductions{nn::Reduction::mean, nn::Reduction::sum, nn::Reduction::mean_nonzero};
    const auto loss = [&](int head) -> Var {
      const Var chosen = below(2) == 0 ? weights(Slice{}, head) : Var();
      return model.error(head, x, y, {.weights = chosen, .reduction = reductions[below(3)]});
    };
    Var total = loss(0);
    for (int head = 1, count = 2 + below(3); head < count; ++head) {
      const int way = below(5);
      const Var next = loss(head);
      total = way == 0   ? total + 2.5 * next
              : way == 1 ? (total - next) / 3
              : way == 2 ? exp(-model.trust) * next + total + model.trust
              : way == 3 ? mean(stack({total, -next}))
                         : sum(stack({next, total}) * Tensor::from<double>({0.5, 2}, {2}));
    }
    if (below(2) == 0) total += 0.1 * sum(square(model.layer.weight));
    return with_sample_mean && below(2) == 0 ? total + mean(square(model.layer(x))) : total;
  };
}

/// The loss and the weights after one step, from all the data at once and with no `fit`.
std::pair<double, Var> in_one_batch(const Heads::Formula& formula, const nn::Dataset& data) {
  Heads model(formula);
  const Var loss = model.loss(data);
  model.sgd.step(backward(loss));
  return {loss.item(), model.parameters()};
}

bool agrees(double found, double wanted) { return std::abs(found - wanted) <= 1e-12 * (1 + std::abs(wanted)); }

void check_every_split(const Heads::Formula& formula, const nn::Dataset& data, int rank_count) {
  double loss = 0;
  Var stepped;
  std::tie(loss, stepped) = in_one_batch(formula, data);
  for (int parts = 1; parts <= sample_count; ++parts) {
    CAPTURE(parts);
    const auto results = on_thread_ranks(rank_count, [&](const nn::Ranks& team) {
      const nn::Ranks* ranks = rank_count > 1 ? &team : nullptr;
      Heads model(formula);
      const nn::Metrics scores = nn::evaluate(data, model.objective(), {.batch_size = parts, .ranks = ranks});
      model.sgd.set_learning_rate(0);
      const nn::History still = nn::fit(model.store, model.sgd, data, model.objective(),
                                        {.batches = {.size = parts}, .progress = nullptr, .ranks = ranks});
      model.sgd.set_learning_rate(step_size);
      const nn::History moved =
          nn::fit(model.store, model.sgd, data, model.objective(),
                  {.batches = {.size = sample_count}, .micro_batches = parts, .progress = nullptr, .ranks = ranks});
      return std::pair(std::array{scores.at("loss"), still[0].training.at("loss"), moved[0].training.at("loss")},
                       model.parameters());
    });
    for (const auto& [losses, parameters] : results) {
      for (const double found : losses) CHECK_MESSAGE(agrees(found, loss), found, " is not ", loss);
      check_close(parameters, stepped);
    }
  }
}

std::vector<std::string> notices_of(const Heads::Formula& formula, std::int64_t batch_size) {
  Heads model(formula);
  model.trust.set_frozen(true);
  const nn::History history = nn::fit(model.store, model.sgd, heads_data(1), model.objective(),
                                      {.epochs = 2, .batches = {.size = batch_size}, .progress = nullptr});
  CHECK(history[1].notices.empty());
  return history[0].notices;
}

}  // namespace

TEST_CASE("a sum of losses scores and steps alike for every batch size, micro-batch count and number of ranks") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    for (const int ranks : {1, 2, 3}) check_every_split(random_formula(seed, true), heads_data(10 * seed), ranks);
  }
}

TEST_CASE("an Accumulator adds up a sum of losses, tracked or not, eager or compiled") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const Heads::Formula formula = random_formula(seed, false);
    const nn::Dataset data = heads_data(10 * seed);
    const auto [loss, stepped] = in_one_batch(formula, data);
    for (const std::int64_t size : {1, 3, 7}) {
      Heads model(formula);
      auto compiled = compile([&](const std::vector<Masked>& columns) { return model.loss(nn::Dataset(columns)); });
      std::array<nn::Accumulator, 5> sums;
      for (const nn::Dataset& batch : nn::Batches(data, {.size = size})) {
        sums[0].backward(model.loss(batch));
        sums[1].add(compiled(batch.columns()));
        sums[2].add(detach(model.loss(batch)));
        const NoGrad constant;
        sums[3].add(model.loss(batch));
      }
      sums[4].add(sums[3].loss());
      for (const nn::Accumulator& each : sums) CHECK(agrees(each.loss().item(), loss));
      model.sgd.step(sums[0].gradients());
      check_close(model.parameters(), stepped);
    }
  }
}

TEST_CASE("a sum that is divided by the batch's size is a mean over the samples") {
  const Heads::Formula divided = [](const Heads& model, const Var& x, const Masked& y, const Var&) {
    const nn::LossOptions summed{.reduction = nn::Reduction::sum};
    return (model.error(0, x, y, summed) + model.error(1, x, y, summed)) / x.shape()[0] + model.error(2, x, y);
  };
  const Heads::Formula one_by_one = [](const Heads& model, const Var& x, const Masked& y, const Var&) {
    Var total = 0 * sum(model.layer(x));
    for (std::int64_t row = 0; row < x.shape()[0]; ++row) {
      total += model.error(0, x(Slice{row, row + 1}), y(Slice{row, row + 1})) / x.shape()[0];
    }
    return total;
  };
  for (const Heads::Formula& formula : {divided, one_by_one}) {
    for (const int ranks : {1, 3}) check_every_split(formula, heads_data(4), ranks);
    CHECK(notices_of(formula, 2).empty());
  }
}

TEST_CASE("plain sums add up beside losses that are sums, and a loss of the weights alone counts once") {
  static const nn::LossOptions summed{.reduction = nn::Reduction::sum};
  const Heads::Formula variational = [](const Heads& model, const Var& x, const Masked& y, const Var&) {
    return model.error(0, x, y, summed) + -0.5 * sum(1 - square(model.layer(x)));
  };
  const Heads::Formula divided = [&](const Heads& model, const Var& x, const Masked& y, const Var& weights) {
    return variational(model, x, y, weights) / x.shape()[0];
  };
  const Heads::Formula anchored = [](const Heads& model, const Var& x, const Masked& y, const Var&) {
    return model.error(0, x, y) + nn::mse_loss(model.layer.weight, ones_like(model.layer.weight), summed);
  };
  const Var one = Tensor::full({2}, 1, DType::f64);
  const Heads::Formula against_earlier = [baseline = detach(nn::mse_loss(one, 3 * one, summed))](
                                             const Heads& model, const Var& x, const Masked& y, const Var&) {
    return model.error(0, x, y) / baseline + 0.01 * baseline;
  };
  for (const Heads::Formula& formula : {variational, divided, anchored, against_earlier}) {
    for (const int ranks : {1, 3}) check_every_split(formula, heads_data(4), ranks);
    CHECK(notices_of(formula, 2).empty());
  }
}

TEST_CASE("reduce_loss of a sum of losses leaves each its own weight") {
  const Heads model(random_formula(3, false));
  const auto objective = [&](const Var& x, const Masked& y, const Var& weights) {
    return nn::reduce_loss(model.formula(model, x, y, weights));
  };
  CHECK(agrees(nn::evaluate(heads_data(3), objective, {.batch_size = 2}).at("loss"), model.loss(heads_data(3)).item()));
}

TEST_CASE("micro-batches weigh each loss by the masks that the objective draws") {
  const nn::Dataset data = heads_data(2);
  const auto drawing = [](Rng rng) -> Heads::Formula {
    return [rng](const Heads& model, const Var& x, const Masked& y, const Var&) mutable {
      return model.error(0, x, mask(y, bernoulli(rng, y.shape(), 0.6))) + model.error(1, x, y);
    };
  };
  Heads fitted(drawing(Rng(8)));
  nn::fit(fitted.store, fitted.sgd, data, fitted.objective(),
          {.batches = {.size = 7, .shuffle = false}, .micro_batches = 3, .progress = nullptr});

  Heads manual(drawing(Rng(8)));
  nn::Accumulator sums;
  for (const Slice& part : {Slice{0, 2}, Slice{2, 4}, Slice{4, 7}}) sums.backward(manual.loss(data.slice(part)));
  manual.sgd.step(sums.gradients());
  check_close(fitted.parameters(), manual.parameters());
}

TEST_CASE("a combination that is not linear gets one notice, where the split matters") {
  const std::pair<Heads::Formula, std::string> cases[] = {
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) {
         return sqrt(m.error(0, x, y) + 1) + m.error(1, x, y);
       },
       "applies sqrt"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) { return m.error(0, x, y) * m.error(1, x, y); },
       "applies mul"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) { return m.error(0, x, y) * mean(abs(x)); },
       "computed from the batch"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) {
         return 2 * m.error(0, x, y, {.weights = exp(m.layer(x)(Slice{}, 1))});
       },
       "tracked"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) {
         return m.error(0, x, y) + sum(abs(m.layer(x)));
       },
       "plain sum"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) { return m.error(0, x, y) * x.shape()[0]; },
       "a mean in it has a factor"},
      {[](const Heads& m, const Var& x, const Masked& y, const Var&) {
         const Var both = m.error(0, x, y) + m.error(1, x, y);
         return x.shape()[0] > 1 ? both + m.error(2, x, y) : both;
       },
       "its losses change"},
  };
  for (const auto& [formula, cause] : cases) {
    const std::vector<std::string> notices = notices_of(formula, 2);
    REQUIRE(notices.size() == 1);
    CHECK(notices[0].find(cause) != std::string::npos);
    CHECK(notices_of(formula, sample_count).empty());
  }
}

TEST_CASE("a sum of losses can stand beside metrics, and resumes in the middle of an epoch") {
  const ScratchFolder folder;
  const auto run = [](nn::FitOptions options) {
    Heads model(random_formula(5, true));
    const auto objective = [&](const Var& x, const Masked& y, const Var& weights) {
      return nn::Outcome{nn::Loss(model.formula(model, x, y, weights)),
                         {{"both", nn::Loss(model.error(2, x, y) + model.error(3, x, y))},
                          {"third", model.error(2, x, y)},
                          {"fourth", model.error(3, x, y)}}};
    };
    options.batches = {.size = 2};
    options.progress = nullptr;
    return nn::fit(model.store, model.sgd, heads_data(3), objective, options);
  };
  const nn::History whole = run({});
  CHECK(agrees(whole[0].training.at("both"), whole[0].training.at("third") + whole[0].training.at("fourth")));
  run({.listeners = {at_step(2, [](nn::Training& training) { training.stop(); }), nn::checkpoints(folder / "run")}});
  CHECK(same_history(run({.resume_from = folder / "run"}), whole));
}

TEST_CASE("a running total of losses stays right past the length that is remembered") {
  const Var one = ones({1});
  Var total = zeros({});
  for (int step = 0; step < 20'000; ++step) total += nn::mse_loss(one, 3 * one);
  nn::Accumulator sums;
  sums.add(total);
  CHECK(sums.loss().item() == 80'000);
}

}  // namespace lacuna::test
