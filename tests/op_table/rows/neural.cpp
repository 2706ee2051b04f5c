#include "lacuna/autodiff/neural.hpp"

#include "autodiff/src/ops/neural/labels.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

Input weight(const Shape& shape) { return real(shape, -1, 1).plain().fixed(); }

// A sequence, the four weights of a layer of width 2, and then its initial states.
std::vector<Input> recurrent_inputs(int gates, int states) {
  std::vector<Input> inputs{real({3, 4, 1}), weight({gates * 2, 1}), weight({gates * 2, 2}), weight({gates * 2}),
                            weight({gates * 2})};
  inputs.insert(inputs.end(), states, real({3, 2}).plain());
  return inputs;
}

template <class X> RecurrentWeights recurrent_weights(const Arguments<X>& x) {
  return {x.plain(1), x.plain(2), x.plain(3), x.plain(4)};
}

Forms gru_forms(bool reverse, bool linear_before_reset) {
  return both([=](const auto& x) {
    const auto result = gru(x[0], recurrent_weights(x), {x.plain(5), reverse, linear_before_reset});
    return Results{result.outputs, result.state};
  });
}

const Rows rows({
    {"softmax", {real({3, 4})}, both([](const auto& x) { return softmax(x[0]); })},
    {"softmax, first axis", {real({3, 2, 2})}, both([](const auto& x) { return softmax(x[0], 0); })},
    {"log_softmax", {real({3, 4, 2})}, both([](const auto& x) { return log_softmax(x[0], 1); })},
    {"softmax_cross_entropy", {real({3, 2, 4}), integers({3, 2}, 0, 3)}, both([](const auto& x) {
       return softmax_cross_entropy(x[0], x[1]);
     })},
    {"softmax_cross_entropy, plain logits",
     {real({5, 4}).plain(), integers({5}, 0, 3, DType::i32)},
     both([](const auto& x) { return softmax_cross_entropy(x.plain(0), x[1]); })},
    {"checked_labels", {integers({3, 2}, 0, 3, DType::i32)}, masked([](const Maskeds& x) {
       return detail::checked_labels(x[0], 4);
     })},
    {"layer_norm", {real({3, 5}), weight({5}), weight({5})}, both([](const auto& x) {
       return layer_norm(x[0], x.plain(1), x.plain(2), {.epsilon = 0.1});
     })},
    {"layer_norm, two axes and no weights", {real({3, 2, 4}).free({0, 1})}, both([](const auto& x) {
       return layer_norm(x[0], {}, {}, {.first_axis = 1});
     })},
    {"rms_norm", {real({3, 5}), weight({5})}, both([](const auto& x) {
       return rms_norm(x[0], x.plain(1), {.epsilon = 0.1});
     })},
    {"attention, causal",
     {real({3, 4, 2}).free({0, 1}), real({3, 4, 2}).free({0, 1}), real({3, 4, 1}).free({0, 1})},
     both([](const auto& x) { return attention(x[0], x[1], x[2], {.causal = true}); })},
    {"attention, shared keys and a mask",
     {real({3, 2, 2}), real({4, 2}).fixed(), real({1, 4, 2}).fixed(), booleans({3, 2, 4}).plain()},
     both([](const auto& x) { return attention(x[0], x[1], x[2], {.mask = x.plain(3), .scale = 0.5}); })},
    {"attention_weights", {real({3, 4, 2}), real({3, 5, 2})}, masked([](const Maskeds& x) {
       return attention_weights(x[0], x[1], {.causal = true});
     })},
    {"gru", recurrent_inputs(3, 1), gru_forms(false, true)},
    {"gru, reversed and reset first", recurrent_inputs(3, 1), gru_forms(true, false)},
    {"lstm", recurrent_inputs(4, 2), both([](const auto& x) {
       const auto result = lstm(x[0], recurrent_weights(x), {x.plain(5), x.plain(6)});
       return Results{result.outputs, result.state, result.cell};
     })},
    {"lstm, reversed with no biases or states",
     {real({3, 2, 4}), weight({4, 4}), weight({4, 1})},
     both([](const auto& x) {
       return lstm(x[0], {x.plain(1), x.plain(2)}, {.reverse = true}).outputs;
     })},
});

}  // namespace
}  // namespace lacuna::op_table
