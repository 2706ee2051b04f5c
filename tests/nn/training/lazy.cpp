// Sparse gradients of lookups, and the updates that leave a table's other rows alone.
#include <lacuna/lacuna.hpp>

#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using MakeOptimizer = std::function<nn::Optimizer(const nn::ParameterGroups&)>;

const std::vector<MakeOptimizer> each_optimizer{
    [](const auto& groups) { return nn::Sgd(groups, {.learning_rate = 0.1, .clip = {.norm = 0.5}}); },
    [](const auto& groups) { return nn::Sgd(groups, {.momentum = 0.9, .nesterov = true, .weight_decay = 0.1}); },
    [](const auto& groups) { return nn::AdamW(groups, {.learning_rate = 0.1, .clip = {.value = 0.5}}); },
    [](const auto& groups) { return nn::RmsProp(groups, {.momentum = 0.5, .centered = true}); },
    [](const auto& groups) { return nn::AdaGrad(groups); },
};

Var row_list(const std::vector<std::int64_t>& rows) { return Tensor::from(rows, {rows.size()}); }

Parameter tall_table(DType dtype = DType::f32) { return {"table", random_tensor({64, 3}, dtype, 1)}; }

Gradients as_dense(const Gradients& gradients, const Parameter& table) {
  Gradients dense;
  dense.set(table, gradients[table]);
  return dense;
}

}  // namespace

TEST_CASE("a lookup's sparse gradient stands for the whole one") {
  const Parameter table = tall_table();
  const Masked rows(reshape(row_list({5, -1, 999, 5}), {2, 2}), Tensor::from<bool>({true, true, false, true}, {2, 2}));
  const auto loss = [&](const Var& x) { return sum(log(abs(take(x, rows)))).fill(0) + sum(take(x, row_list({7, 5}))); };
  const Var whole = value_and_grad(loss, table).derivative;

  Gradients gradients = backward(loss(table));
  const SparseGradient sparse = gradients.sparse(table).value();
  CHECK(sparse.values.shape() == Shape{6, 3});
  check_close(scatter_add(zeros_like(whole), sparse.rows, sparse.values), whole);
  check_close(gradients[table], whole);
  const Tensor first_read = gradients[table].value();
  CHECK(gradients[table].value().view().bytes() == first_read.view().bytes());

  gradients += gradients;
  check_close(gradients[table], 2 * whole);
  gradients *= 0.5;
  CHECK(gradients.sparse(table));
  check_close(gradients[table], whole);
  gradients += backward(loss(table));
  CHECK_FALSE(gradients.sparse(table));
  check_close(gradients[table], 2 * whole);

  const Gradients tied = backward(loss(table) + sum(table));
  CHECK_FALSE(tied.sparse(table));
  check_close(tied[table], whole + 1);
  CHECK_FALSE(backward(loss(table), {.differentiable = true}).sparse(table));
}

TEST_CASE("a lazy step is the usual one on the rows that it looks up, and leaves the others alone") {
  const Var used = row_list({2, 9, 63});
  for (const MakeOptimizer& make : each_optimizer) {
    const Parameter table = tall_table(DType::f64);
    const Tensor before = table.value();
    const Parameter short_table("short", detach(take(table, used)).value());
    nn::Optimizer lazy = make({nn::ParameterGroup{.parameters = {table}, .lazy = true}});
    nn::Optimizer usual = make({short_table});
    for (int step = 0; step < 3; ++step) {
      lazy.step(backward(sum(sin(take(table, row_list({9, 2, -1, 9}))))));
      usual.step(backward(sum(sin(take(short_table, row_list({1, 0, 2, 1}))))));
    }
    check_close(take(table, used), Var(short_table));
    CHECK(same_bits(table.value()(Slice{10, 63}), before(Slice{10, 63})));

    const Tensor rested = table.value()(9);
    lazy.step(backward(sum(take(table, row_list({2})))));
    CHECK(same_bits(table.value()(9), rested));
  }
}

TEST_CASE("an update has the same bits from a sparse gradient or a whole one, compiled or not") {
  for (const MakeOptimizer& make : each_optimizer) {
    for (const bool lazy : {false, true}) {
      const auto trained = [&](bool is_sparse, bool is_compiled) {
        const Parameter table = tall_table();
        nn::Optimizer optimizer = make({nn::ParameterGroup{.parameters = {table}, .lazy = lazy}});
        const auto step = [&](const Var& rows) {
          const Gradients gradients = backward(sum(sin(take(table, rows))));
          optimizer.step(is_sparse ? gradients : as_dense(gradients, table));
        };
        auto compiled = compile(step);
        for (const Var& rows : {row_list({4, 1, 4}), row_list({0, 1, -64})}) is_compiled ? compiled(rows) : step(rows);
        return table.value();
      };
      const Tensor expected = trained(false, false);
      CHECK(same_bits(trained(true, false), expected));
      CHECK(same_bits(trained(true, true), expected));
      CHECK(same_bits(trained(false, true), expected));
    }
  }
}

TEST_CASE("a few rows are updated in place, unless the table's old value is held") {
  Parameter table = tall_table();
  nn::Sgd sgd({table}, {.learning_rate = 1});
  const auto descend = [&](const Var& rows) { sgd.step(backward(sum(take(table, rows)))); };
  auto compiled = compile(descend);
  auto by_hand = compile([&](const Var& rows) { table.assign(scatter_add(table, rows, full({}, -1))); });
  const std::function<void(const Var&)> steps[] = {descend, std::ref(compiled), std::ref(by_hand)};
  for (const auto& step : steps) {
    const std::byte* address = table.value().view().bytes();
    step(row_list({3, -61}));
    CHECK(table.value().view().bytes() == address);

    const Tensor held = table.value();
    const Tensor copy = Tensor::copy_of(held);
    CHECK_FAILS("64", step(row_list({3, 64})));
    step(row_list({3, -61}));
    CHECK(same_bits(held, copy));
    check_close(Var(table), scatter_add(Var(copy), row_list({3}), full({}, -2)));
  }
}

TEST_CASE("fit leaves a table as it was when a lazy step is not finite") {
  nn::ParameterStore store;
  const Parameter table = store.root().parameter("table", {64, 3}, nn::init::constant(0));
  nn::Adam adam({nn::ParameterGroup{.parameters = {table}, .lazy = true}});
  const auto objective = [&](const Var& rows) { return sum(sqrt(take(table, rows))); };
  CHECK_FAILS("not finite", nn::fit(store, adam, nn::Dataset(row_list({1, 2})), objective, {.progress = nullptr}));
  CHECK(same_bits(table.value(), Tensor::zeros({64, 3})));
}

TEST_CASE("what cannot be lazy is refused") {
  const nn::ParameterGroup scalar{.parameters = {Parameter("s", Tensor::zeros({}))}, .lazy = true};
  CHECK_FAILS("is a scalar", nn::Sgd({scalar}));
  const nn::ParameterGroup table{.parameters = {tall_table()}, .lazy = true};
  CHECK_FAILS("cannot be lazy", nn::Optimizer({table}, {}, [](auto&) { return [](const Var&, const Var&) {}; }));
}

}  // namespace lacuna::test
