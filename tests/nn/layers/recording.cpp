// Every layer and every loss gives in a compiled function, and in a Graph of any batch size and length, what it gives
// eagerly.
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/graph.hpp"
#include "tests/nn/layers/catalogue.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using Vars = std::vector<Var>;
/// From values [batch, time, 4] and their mask to results.
using Step = std::function<Vars(const Var&, const Var&)>;

Step recorded(const Step& step) {
  const Graph graph = Graph::record([&](Recorder& recorder) {
    const Var values = recorder.placeholder("values", DType::f64, {any_size, any_size, feature_count});
    const Var valid = recorder.placeholder("valid", DType::boolean, {any_size, any_size, 1});
    int count = 0;
    for (const Var& result : step(values, valid)) recorder.output(fmt::format("result{}", count++), result);
  });
  return [graph](const Var& values, const Var& valid) { return graph(Vars{values, valid}); };
}

Step compiled(const Step& step) {
  return [function = std::make_shared<Compiled<Vars(const Var&, const Var&)>>(step)](
             const Var& values, const Var& valid) { return (*function)(values, valid); };
}

/// Runs both on batches of two shapes, the first of them twice.
void check_alike(const Step& eager, const Step& replayed) {
  unsigned seed = 0;
  for (const std::vector<int>& lengths : {std::vector{4, 2}, std::vector{5, 0, 3}, std::vector{4, 1}}) {
    const Tensor valid = first_steps(lengths, lengths[0]);
    const Var values = where(valid, sequences(std::ssize(lengths), lengths[0], ++seed), nan);
    const Vars wanted = eager(values, valid);
    const Vars found = replayed(values, valid);
    REQUIRE(found.size() == wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) check_close(found[i], wanted[i]);
  }
}

/// The output in training, and the gradients.
Step training_step(const Built& built, bool masked) {
  return [&built, masked](const Var& values, const Var& valid) {
    const Var x = track(values);
    const Masked input(x, valid);
    const Masked y =
        masked ? built.layer(input, nn::Mode::training) : Masked(built.layer(input.zero_filled(), nn::Mode::training));
    const Gradients gradients = backward(objective_of(y));
    Vars results{y.fill(nan), gradients[x]};
    for (const Parameter& parameter : built.store.parameters()) results.push_back(gradients[parameter]);
    return results;
  };
}

TEST_CASE("layers record and compile, with their dropout and running statistics") {
  for (const SequenceLayer& entry : sequence_layers()) {
    for (const auto replay : {recorded, compiled}) {
      for (const bool masked : {false, true}) {
        INFO(entry.name, ", compiled: ", replay == compiled, ", masked: ", masked);
        const Built eager(entry);
        const Built replayed(entry);
        check_alike(training_step(eager, masked), replay(training_step(replayed, masked)));
        const std::vector<State> cells = replayed.store.cells();
        for (std::size_t i = 0; i < cells.size(); ++i) check_close(cells[i], eager.store.cells()[i]);
      }
    }
  }
}

TEST_CASE("layers and losses compile for an empty batch, which is a rank's share of a short one") {
  const Tensor values = sequences(0, 3, 1);
  const Tensor valid = Tensor::zeros({0, 3, 1}, DType::boolean);
  for (const SequenceLayer& entry : sequence_layers()) {
    for (const bool masked : {false, true}) {
      INFO(entry.name, ", masked: ", masked);
      const Built built(entry);
      for (const Var& result : compiled(training_step(built, masked))(values, valid)) {
        check_close(result, Tensor::zeros(result.shape(), DType::f64));
      }
    }
  }
  for (const SequenceLoss& entry : sequence_losses()) {
    INFO(entry.name);
    const nn::Loss loss = compile([&](const Masked& x) { return entry.compute(x, x, {}); })(Masked(values, valid));
    for (const Var& part : {Var(loss), loss.total(), loss.weight()}) check_values(part, {0});
  }
}

TEST_CASE("losses record and compile") {
  for (const SequenceLoss& entry : sequence_losses()) {
    for (const bool weighted : {false, true}) {
      INFO(entry.name, ", weighted: ", weighted);
      const Step step = [&](const Var& values, const Var& valid) {
        const Var x = track(values);
        const Var weights = weighted ? relu(values(ellipsis, 1)) : Var();
        const nn::Loss loss = entry.compute(Masked(x), Masked(sin(5 * values), valid), weights);
        return Vars{loss, loss.total(), loss.weight(), backward(loss)[x]};
      };
      check_alike(step, recorded(step));
      check_alike(step, compiled(step));
    }
  }
}

TEST_CASE("a Loss passes out of a compiled function and into one") {
  auto terms = compile([](const Masked& x) { return nn::reduce_loss(x, {.reduction = nn::Reduction::none}); });
  auto twice = compile([](const nn::Loss& loss) {
    nn::Accumulator both;
    both.add(loss);
    both.add(loss);
    return both.loss();
  });
  const Masked x = mask_nan(tensor_of({1, nan, 3}, {3}));
  const nn::Loss loss = terms(x);
  check_values(loss, {1, 0, 3});
  check_values(loss.total(), {4});
  check_values(loss.weight(), {2});
  CHECK(loss.reduction() == nn::Reduction::none);
  check_values(twice(loss), {8});
  check_values(twice(nn::reduce_loss(x)), {2});
}

}  // namespace
}  // namespace lacuna::test
