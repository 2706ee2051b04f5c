// What every layer and every loss promises about hidden entries.
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "tests/nn/layers/catalogue.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using nn::Mode;
using Vars = std::vector<Var>;

constexpr int steps = 5;
/// The third sample is all padding.
std::vector<int> ragged() { return {5, 2, 0, 1}; }

Tensor step_weights(const Shape& shape) { return maximum(random_tensor(shape, DType::f64, 9, -0.5, 2), 0).value(); }

Var hiding(const Tensor& values, const Tensor& valid, double hidden) { return track(where(valid, values, hidden)); }

/// Checks that `results(hidden)` are finite, and the same bits whatever `hidden` is.
void check_blind_to_hidden(const std::function<Vars(double)>& results) {
  const Vars wanted = results(0);
  for (const Var& result : wanted) CHECK(all(is_finite(cast(result, DType::f64))).item<bool>());
  for (const double hidden : {nan, infinity, -infinity, 1e30}) {
    const Vars found = results(hidden);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      INFO("result ", i, " with hidden ", hidden);
      CHECK(same_bits(found[i].value(), wanted[i].value()));
    }
  }
}

bool is_zero(const Var& x) { return all(equal(x, 0)).item<bool>(); }

TEST_CASE("a layer gives a padded batch what it gives each sample alone") {
  const std::vector<int> lengths = ragged();
  const Tensor values = sequences(4, steps, 1);
  const Tensor valid = first_steps(lengths, steps);
  for (const SequenceLayer& entry : sequence_layers()) {
    if (!entry.keeps_length) continue;
    INFO(entry.name);
    const Built built(entry);
    const Var x = hiding(values, valid, nan);
    const Masked y = built.layer(Masked(x, valid), Mode::evaluation);
    CHECK(all(equal(y.valid(), valid)).item<bool>());
    const Gradients together = backward(objective_of(y));

    Gradients apart;
    for (int sample = 0; sample < 4; ++sample) {
      const Slice row{sample, sample + 1};
      const Slice real_steps{0, lengths[sample]};
      CHECK(is_zero(together[x](row, Slice{lengths[sample]})));
      if (lengths[sample] == 0) continue;
      const Var alone = track(values(row, real_steps));
      const Var result = built.layer(alone, Mode::evaluation);
      check_close(y(row, real_steps).fill(nan), result);
      apart += backward(objective_of(Masked(result)));
      check_close(together[x](row, real_steps), apart[alone]);
    }
    for (const Parameter& parameter : built.store.parameters()) check_close(together[parameter], apart[parameter]);
  }
}

TEST_CASE("hidden entries change no bit of a layer's output, gradients or cells") {
  for (const SequenceLayer& entry : sequence_layers()) {
    for (const Mode mode : {Mode::training, Mode::evaluation}) {
      for (const Tensor& valid : {first_steps(ragged(), steps), with_gaps(ragged(), steps, 2)}) {
        INFO(entry.name, " with a mask ", valid.shape());
        check_blind_to_hidden([&](double hidden) {
          const Built built(entry);
          const Var x = hiding(sequences(4, steps, 1), valid, hidden);
          const Masked y = built.layer(Masked(x, valid), mode);
          const Gradients gradients = backward(objective_of(y));
          Vars results{y.zero_filled(), y.valid(), gradients[x]};
          for (const Parameter& parameter : built.store.parameters()) results.push_back(gradients[parameter]);
          for (const State& cell : built.store.cells()) results.push_back(cell);
          return results;
        });
      }
    }
  }
}

TEST_CASE("an all-hidden or empty batch gives a layer no gradient and leaves its state dict alone") {
  for (const SequenceLayer& entry : sequence_layers()) {
    for (const int batch : {2, 0}) {
      INFO(entry.name, " with a batch of ", batch);
      const Built built(entry);
      const NamedTensors before = built.store.state_dict();
      const Var x = track(Tensor::full({batch, steps, feature_count}, nan, DType::f64));
      const Masked y = built.layer(mask_nan(x), Mode::training);
      CHECK(count(y).item() == 0);
      const Gradients gradients = backward(objective_of(y));
      CHECK(is_zero(gradients[x]));
      for (const Parameter& parameter : built.store.parameters()) CHECK(is_zero(gradients[parameter]));
      for (const auto& [name, tensor] : built.store.state_dict()) CHECK(same_bits(tensor, before.at(name)));
    }
  }
}

TEST_CASE("a loss of a padded batch is that of its samples, accumulated") {
  const std::vector<int> lengths = ragged();
  const Tensor valid = first_steps(lengths, steps);
  const Tensor target = sequences(4, steps, 2);
  for (const SequenceLoss& entry : sequence_losses()) {
    for (const Var& weights : {Var(), Var(step_weights({4, steps}))}) {
      const Var x = track(sequences(4, steps, 1));
      nn::Accumulator apart;
      for (int sample = 0; sample < 4; ++sample) {
        const auto part = [&](const Var& whole) { return whole(Slice{sample, sample + 1}, Slice{0, lengths[sample]}); };
        apart.backward(
            entry.compute(Masked(part(x)), Masked(part(target)), weights.has_value() ? part(weights) : Var()));
      }
      // Either mask is enough to drop a term, and then what the other side holds there does no harm.
      for (const bool prediction_has_mask : {false, true}) {
        INFO(entry.name, ", weighted: ", weights.has_value(), ", mask on the prediction: ", prediction_has_mask);
        const Var prediction = where(valid, x, nan);
        const nn::Loss together = prediction_has_mask
                                      ? entry.compute(Masked(prediction, valid), Masked(target), weights)
                                      : entry.compute(Masked(prediction), Masked(target, valid), weights);
        check_close(together, apart.loss());
        check_close(together.total(), apart.loss().total());
        check_close(together.weight(), apart.loss().weight());
        check_close(backward(together)[x], apart.gradients()[x]);
      }
    }
  }
}

TEST_CASE("hidden entries change no bit of a loss or of its first and second derivatives") {
  const Tensor predicted = with_gaps({5, 4, 0, 2}, steps, 3);
  const Tensor observed = with_gaps({3, 5, 5, 0}, steps, 4);
  const Tensor weighed = first_steps({3, 4, 0, 0}, steps)(ellipsis, 0);
  for (const SequenceLoss& entry : sequence_losses()) {
    INFO(entry.name);
    check_blind_to_hidden([&](double hidden) {
      const Var x = hiding(sequences(4, steps, 1), predicted, hidden);
      const Var y = hiding(sequences(4, steps, 2), observed, hidden);
      const Var weights = hiding(step_weights({4, steps}), weighed, hidden);
      const nn::Loss loss = entry.compute(Masked(x, predicted), Masked(y, observed), weights);
      const Gradients first = backward(loss, {.differentiable = true});
      const Gradients second = backward(sum(square(first[x])) + loss);
      return Vars{loss, loss.total(), loss.weight(), first[x], first[y], first[weights], second[x], second[y]};
    });
  }
}

TEST_CASE("the search for a NaN passes over hidden entries in every layer and loss, and finds a valid one") {
  const Tensor valid = with_gaps(ragged(), steps, 2);
  const Masked x(hiding(sequences(4, steps, 1), valid, nan), valid);
  const Masked target(sequences(4, steps, 2));
  const DetectNonFinite detect;
  for (const SequenceLayer& entry : sequence_layers()) {
    INFO(entry.name);
    CHECK_NOTHROW(backward(objective_of(Built(entry).layer(x, Mode::training))));
  }
  for (const SequenceLoss& entry : sequence_losses()) {
    INFO(entry.name);
    CHECK_NOTHROW(backward(entry.compute(x, target, {})));
  }
  CHECK_THROWS_AS(nn::mse_loss(x * 1e200, target), NonFiniteError);
  CHECK_THROWS_AS(nn::Sequential{[](const auto& h) { return log(h); }}(x), NonFiniteError);
}

TEST_CASE("with nothing valid a loss, its weight and its gradient are zero") {
  for (const SequenceLoss& entry : sequence_losses()) {
    for (const Var& weights : {Var(), Var(step_weights({2, steps}))}) {
      INFO(entry.name);
      const Var x = track(sequences(2, steps, 1));
      const nn::Loss loss = entry.compute(Masked(x), mask_nan(full_like(x, nan)), weights);
      CHECK(loss.item() == 0);
      CHECK(loss.total().item() == 0);
      CHECK(loss.weight().item() == 0);
      CHECK(is_zero(backward(loss)[x]));
    }
  }
}

}  // namespace
}  // namespace lacuna::test
