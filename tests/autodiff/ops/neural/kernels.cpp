// The fused kernels, at sizes that fill vectors, blocks and groups and leave a part of each over.
#include <functional>

#include "autodiff/src/engine/observer.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/autodiff/ops/neural/values.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

bool is_neural(const detail::Op& op) {
  const std::array families{detail::softmax_ops, detail::label_ops, detail::norm_ops, detail::attention_ops,
                            detail::recurrence_ops};
  return std::ranges::any_of(families, [&](const auto family) { return std::ranges::count(family(), &op) > 0; });
}

// Holds each neural op that runs to its composed form in f64.
class HeldToComposedForms : detail::Observer {
 public:
  int checked = 0;

 private:
  void ran(const detail::Op& op, const detail::Inputs& inputs, const detail::Attributes& attributes,
           std::span<const Var> results) override {
    if (!is_neural(op)) return;
    const NoGrad no_grad;
    std::vector<Var> wide(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      wide[i] = detach(is_floating(inputs[i].dtype()) ? cast(inputs[i], DType::f64) : inputs[i]);
    }
    const detail::VarList expected = op.composed(wide, attributes);
    const std::string name(op.name);
    CAPTURE(name);
    for (int output = 0; output < expected.size(); ++output) {
      CAPTURE(output);
      CHECK(difference(results[output], expected[output]) < (results[output].dtype() == DType::f32 ? 1e-5 : 1e-13));
    }
    ++checked;
  }
};

// Seeded inputs, which are kept so that their gradients can be found.
class Draws {
 public:
  Draws(DType dtype, double hidden) : dtype_(dtype), hidden_(hidden) {}

  Var real(const Shape& shape, double bound = 2) {
    return leaves_.emplace_back(track(random_tensor(shape, dtype_, ++seed_, -bound, bound)));
  }
  Var booleans(const Shape& shape) { return less(Var(random_tensor(shape, DType::f32, ++seed_)), 0.4); }
  Var labels(const Shape& shape, int classes) { return random_tensor(shape, DType::i64, ++seed_, 0, classes); }
  Masked masked(const Shape& shape, const Shape& mask_shape) {
    const Var valid = booleans(mask_shape);
    return {where(valid, real(shape), hidden_), valid};
  }
  RecurrentWeights weights(int gates, int features, int width) {
    return {real({gates * width, features}, 0.5), transpose(real({width, gates * width}, 0.2)), real({gates * width}),
            real({gates * width})};
  }

  // The results, and the gradients of a weighted sum of them.
  std::vector<Var> with_gradients(std::vector<Var> results) {
    Var loss = Tensor::zeros({}, dtype_);
    for (const Var& result : results) loss += sum(result * random_tensor(result.shape(), dtype_, ++seed_));
    for (const Var& gradient : grad(loss, leaves_)) results.push_back(gradient);
    return results;
  }

 private:
  DType dtype_;
  double hidden_;
  unsigned seed_ = 0;
  std::vector<Var> leaves_;
};

using Program = std::function<std::vector<Var>(Draws&)>;

std::vector<Var> run(const Program& program, DType dtype, double hidden) {
  Draws draws(dtype, hidden);
  return draws.with_gradients(program(draws));
}

void check_kernels(const Program& program) {
  on_each_instruction_set([&] {
    for (const DType dtype : {DType::f32, DType::f64}) {
      CAPTURE(dtype);
      HeldToComposedForms held;
      run(program, dtype, not_a_number);
      CHECK(held.checked >= 2);
    }
  });
  // Neither the number of threads nor what is hidden changes a bit.
  const std::vector<Var> alone = with_threads(1, [&] { return run(program, DType::f32, 0); });
  const std::vector<Var> shared = with_threads(3, [&] { return run(program, DType::f32, infinite); });
  for (std::size_t i = 0; i < alone.size(); ++i) CHECK(same_bits(alone[i].value(), shared[i].value()));
}

TEST_CASE("the softmax kernels match their composed forms") {
  check_kernels([](Draws& draw) -> std::vector<Var> {
    return {softmax(draw.real({70, 531})), log_softmax(draw.real({19, 3, 5}, 30), 0),
            softmax(draw.masked({40, 37}, {40, 37})).zero_filled(),
            log_softmax(draw.masked({40, 37}, {40, 1})).zero_filled(),
            log_softmax(draw.masked({40, 2}, {40, 2})).zero_filled()};
  });
}

TEST_CASE("the cross-entropy kernels match their composed forms") {
  check_kernels([](Draws& draw) -> std::vector<Var> {
    return {softmax_cross_entropy(draw.real({30, 40, 10}), Masked(draw.labels({30, 40}, 10), draw.booleans({40})))
                .zero_filled(),
            softmax_cross_entropy(draw.masked({20, 37}, {20, 37}), draw.labels({20}, 37)).zero_filled()};
  });
}

TEST_CASE("the norm kernels match their composed forms") {
  check_kernels([](Draws& draw) -> std::vector<Var> {
    return {layer_norm(draw.masked({7, 101, 37}, {7, 101, 1}), draw.real({37}), draw.real({37})).zero_filled(),
            layer_norm(draw.masked({9, 3, 11}, {9, 3, 1}), draw.real({3, 11}), {}, {.first_axis = -2}).zero_filled(),
            rms_norm(draw.masked({35, 19}, {35, 19}), draw.real({19})).zero_filled(), rms_norm(draw.real({2, 531}))};
  });
}

TEST_CASE("the attention kernels match their composed forms") {
  check_kernels([](Draws& draw) -> std::vector<Var> {
    const Var packed = permute(draw.real({2, 70, 3, 2, 16}), {2, 0, 3, 1, 4});
    const Masked memory = draw.masked({3, 1, 21, 5}, {3, 1, 21, 1});
    return {attention(packed(0), packed(1), packed(2), {.causal = true}),
            attention(draw.masked({2, 35, 5}, {35, 5}), memory, memory, {.causal = true}).zero_filled(),
            attention(draw.real({37, 3}), draw.real({4, 3}), draw.real({2, 4, 19}),
                      {.mask = draw.booleans({2, 37, 4}), .scale = -2})};
  });
}

TEST_CASE("the GRU kernels match their composed forms") {
  for (const bool standard : {true, false}) {
    check_kernels([&](Draws& draw) -> std::vector<Var> {
      const auto result =
          gru(draw.masked({51, 7, 3}, {51, 7, 1}), draw.weights(3, 3, 37),
              {.initial_state = draw.real({51, 37}), .reverse = !standard, .linear_before_reset = standard});
      return {result.outputs.zero_filled(), result.state};
    });
  }
}

TEST_CASE("the LSTM kernels match their composed forms") {
  check_kernels([](Draws& draw) -> std::vector<Var> {
    const auto result = lstm(draw.masked({51, 3, 2}, {51, 3, 2}), draw.weights(4, 2, 21),
                             {.initial_state = draw.real({51, 21}), .initial_cell = draw.real({51, 21})});
    return {result.outputs.zero_filled(), result.cell,
            lstm(draw.real({2, 3, 2}), draw.weights(4, 2, 70), {.reverse = true}).state};
  });
}

}  // namespace
}  // namespace lacuna::test
