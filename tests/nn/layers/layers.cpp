#include "lacuna/nn/layers.hpp"

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "nn/src/ranks/sharing.hpp"
#include "tests/nn/layers/catalogue.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using namespace nn;

constexpr StoreOptions in_f64{.dtype = DType::f64};

TEST_CASE("first values fill the ranges that PyTorch's do") {
  const ParameterStore store;
  const Scope root = store.root();
  const auto check_bound = [](const Var& values, double bound) {
    CHECK(norm_max(values).item() <= bound);
    CHECK(norm_max(values).item() > 0.9 * bound);
  };
  check_bound(Linear(root / 0, 16, 100).weight, 0.25);
  check_bound(*Conv2d(root / 1, 8, 100, 2, {.groups = 2}).bias, 0.25);
  check_bound(Lstm(root / 2, 9, 16).layers[0][0].weight_ih, 0.25);
  const MultiheadAttention heads(root / 3, 24, 2);
  check_bound(heads.in_proj_weight, 0.25);
  CHECK(norm_max(*heads.out_proj.bias).item() == 0);
  CHECK(stddev(Embedding(root / 4, 100, 50).weight).item() == doctest::Approx(1).epsilon(0.02));
}

TEST_CASE("dropout zeroes its share, scales the rest, keeps the mask and draws afresh") {
  const ParameterStore store;
  const Dropout dropout(store.root(), 0.75);
  const Var x = track(Tensor::full({100, 100}, 1));
  const Var y = dropout(x, Mode::training);
  CHECK(all(logical_or(equal(y, 0), equal(y, 4))).item<bool>());
  CHECK(mean(y).item() == doctest::Approx(1).epsilon(0.035));
  CHECK(same_bits(backward(sum(y))[x].value(), y.value()));
  CHECK_FALSE(same_bits(dropout(x, Mode::training).value(), y.value()));

  const Masked gappy = mask_nan(tensor_of({1, nan, 3}, {3}));
  check_values(Dropout(store.root() / "all", 1)(gappy, Mode::training).fill(-1), {0, -1, 0});
}

TEST_CASE("evaluation changes no cell, and training differs from it wherever there is dropout or batch norm") {
  const Masked x(sequences(3, 5, 1), first_steps({5, 2, 4}, 5));
  for (const SequenceLayer& entry : sequence_layers()) {
    INFO(entry.name);
    const Built built(entry), untouched(entry);
    const auto changed_cells = [&] {
      const auto same = [](const State& a, const State& b) { return same_bits(a.value(), b.value()); };
      return !std::ranges::equal(built.store.cells(), untouched.store.cells(), same);
    };
    const Tensor evaluated = built.layer(x, Mode::evaluation).zero_filled().value();
    CHECK_FALSE(changed_cells());
    const Tensor trained = built.layer(x, Mode::training).zero_filled().value();
    CHECK(changed_cells() == !same_bits(trained, evaluated));
  }
}

TEST_CASE("a transformer block draws at each of its dropouts, but for one that is turned off") {
  const ParameterStore store(in_f64);
  const TransformerBlock all_on(store.root() / 0, 4, 2, {.dropout = 0.5});
  const TransformerBlock gpt(store.root() / 1, 4, 2, {.dropout = 0.5, .activation_dropout = 0});
  const auto draws = [&](const TransformerBlock& block, std::string_view scope) {
    block(sequences(1, 3, 1), Mode::training);
    std::vector<double> counts;
    for (const auto* dropout : {"self_attn.dropout", "dropout1", "dropout", "dropout2"}) {
      for (const State& cell : store.cells()) {
        if (cell.name() == fmt::format("{}.{}.rng", scope, dropout)) counts.push_back(cell(1).item());
      }
    }
    return counts;
  };
  CHECK(draws(all_on, "0") == std::vector<double>{1, 1, 1, 1});
  CHECK(draws(gpt, "1") == std::vector<double>{1, 1, 0, 1});
}

TEST_CASE("attention with a dropout that drops nothing is plain attention") {
  const ParameterStore store(in_f64);
  const MultiheadAttention layer(store.root(), 4, 2, {.causal = true, .dropout = 1e-15});
  const Tensor x = sequences(3, 4, 1);
  const Masked query(x, first_steps({4, 2, 3}, 4));
  const Masked value(sequences(3, 4, 2), first_steps({2, 4, 0}, 4));
  const Tensor visible = not_equal(counting({2, 4, 4}), 0).value();
  check_close(layer(x, Mode::training, visible), layer(x, Mode::evaluation, visible));
  const Masked attended = layer(query, x, value, Mode::evaluation, visible);
  check_close(layer(query, x, value, Mode::training, visible).fill(nan), attended.fill(nan));
  CHECK(all(equal(attended.valid(), first_steps({4, 2, 0}, 4))).item<bool>());
}

TEST_CASE("a hidden step in mid-sequence carries the state through") {
  const ParameterStore store(in_f64);
  const Lstm layer(store.root(), 4, 3, {.layers = 2, .bidirectional = true});
  const Tensor x = sequences(1, 5, 1);
  const Slice even{.step = 2};
  const auto gappy = layer.run(Masked(x, tensor_of({1, 0, 1, 0, 1}, {5, 1}, DType::boolean)));
  const auto dense = layer.run(x(Slice{}, even));
  check_close(gappy.outputs(Slice{}, even).fill(nan), dense.outputs);
  check_close(gappy.state, dense.state);
  check_close(gappy.cell, dense.cell);
}

TEST_CASE("batch norm moves only the statistics that a batch knows, and keeps its digits far from zero") {
  const ParameterStore store;
  const BatchNorm norm(store.root(), 3, {.momentum = 0.5});
  const Masked y = norm(mask_nan(tensor_of({10000, 6, nan, 10002, nan, nan}, {2, 3})), Mode::training);
  check_values(y.fill(nan), {-0.999995, 0, nan, 0.999995, nan, nan});
  check_values(norm.running_mean, {5000.5, 3, 0});
  check_values(norm.running_var, {1.5, 1, 1});
}

TEST_CASE("batch norm over two ranks with the same data is batch norm over both copies") {
  const ParameterStore sharded(in_f64), whole(in_f64);
  const BatchNorm on_rank(sharded.root(), 4, {.channel_axis = -1}), on_all(whole.root(), 4, {.channel_axis = -1});
  detail::set_sum_across_ranks(sharded, [](const Var& own) { return own + own; });
  const Var x = track(sequences(2, 3, 1));
  const Masked shard(x, with_gaps({3, 2}, 3, 2));
  const Masked found = on_rank(shard, Mode::training);
  const Masked wanted = on_all(concat(std::vector{shard, shard}), Mode::training)(Slice{0, 2});
  check_close(found.fill(nan), wanted.fill(nan));
  check_close(on_rank.running_var, on_all.running_var);
  check_close(backward(objective_of(found))[x], backward(objective_of(wanted))[x]);
}

TEST_CASE("each rank has its own repeatable dropout, and returns to rank 0's at the same place") {
  const auto two_draws = [](int rank) {
    const ParameterStore store;
    const Dropout dropout(store.root(), 0.5);
    const auto draw = [&] { return dropout(Tensor::full({64}, 1), Mode::training).value().to_vector<double>(); };
    const auto on_rank = [&] {
      const detail::RankStreams streams(store, rank);
      return draw();
    }();
    return std::pair(on_rank, draw());
  };
  CHECK(two_draws(1).first == two_draws(1).first);
  CHECK(two_draws(1).first != two_draws(0).first);
  CHECK(two_draws(1).first != two_draws(2).first);
  CHECK(two_draws(1).second == two_draws(0).second);
}

TEST_CASE("a Sequential takes functions of either kind, and names the layer that fails") {
  const ParameterStore store;
  const Tensor x = tensor_of({1, -2}, {1, 2});
  check_values(Sequential{}(x), {1, -2});
  const Sequential plain_only{Activation::relu, [](const Var& h) { return h + 1; }};
  check_values(plain_only(x), {2, 1});
  CHECK_FAILS("layer 1 of a Sequential: the layer takes no Masked", plain_only(Masked(x)));
  CHECK_FAILS("takes only a Masked", Sequential{[](const Masked& h) { return h; }}(x));
  CHECK_FAILS("layer 0 of a Sequential: the layer needs a mode", Sequential{BatchNorm(store.root(), 2)}(x));
}

TEST_CASE("layers refuse bad settings") {
  const ParameterStore store;
  const Scope scope = store.root() / "bad";
  CHECK_FAILS("layer \"bad\": in must be above 0, not -1", Linear(scope, -1, 2));
  CHECK_FAILS("3 groups do not divide both 6 and 4 channels", Conv1d(scope, 6, 4, 3, {.groups = 3}));
  CHECK_FAILS("groups must be above 0, not 0", Conv1d(scope, 6, 4, 3, {.groups = 0}));
  CHECK_FAILS("the window [3, 3, 3] needs one size", Conv2d(scope, 1, 1, {3, 3, 3}));
  CHECK_FAILS("the dropout probability must be from 0 to 1, not 1.5", Dropout(scope, 1.5));
  CHECK_FAILS("layers must be above 0, not 0", Gru(scope, 2, 2, {.layers = 0}));
  CHECK_FAILS("3 heads do not divide the width 4", MultiheadAttention(scope, 4, 3));
  CHECK_FAILS("momentum must be from 0 to 1, not 2", BatchNorm(scope, 2, {.momentum = 2}));
  CHECK_FAILS("epsilon must be 0 or more, not -1", BatchNorm(scope, 2, {.epsilon = -1}));
  CHECK_FAILS("epsilon must be 0 or more, not -1", LayerNorm(scope, 2, {.epsilon = -1, .affine = false}));
  CHECK_FAILS("epsilon must be 0 or more, not nan", RmsNorm(scope, 2, {.epsilon = nan, .affine = false}));
  CHECK(store.cells().empty());
}

TEST_CASE("layers refuse inputs that they would misread") {
  const ParameterStore store;
  const Scope root = store.root();
  const Tensor x = Tensor::zeros({2, 1, 4});
  CHECK_FAILS("BatchNorm \"0\": the input [2, 1, 4] does not have 4 channels along axis 1",
              BatchNorm(root / 0, 4)(x, Mode::evaluation));
  CHECK_FAILS("does not end with the axes [3]", LayerNorm(root / 1, 3, {.affine = false})(x));
  CHECK_FAILS("takes sequences [batch, time, width], not [1, 4]", MultiheadAttention(root / 2, 4, 2)(x(0)));
  CHECK_FAILS("the initial state is [2, 3], not [layers * directions, batch, width] = [1, ?, 3]",
              Gru(root / 3, 4, 3).run(x, Tensor::zeros({2, 3})));
  CHECK_FAILS("needs a mode", TransformerBlock(root / 4, 4, 2, {.dropout = 0.1})(x));
}

}  // namespace
}  // namespace lacuna::test
