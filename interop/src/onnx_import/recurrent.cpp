// RNN, GRU and LSTM. All take (X, W, R, B, sequence_lens, initial_h), and an LSTM also (initial_c, P).
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

enum Input : int { sequence, input_weights, state_weights, biases, lengths, initial_state, initial_cell, peepholes };

// One direction's share of a node, in Lacuna's layouts.
struct Pass {
  Masked x;
  RecurrentWeights weights;
  Var state;
  Var cell;
  Var peepholes;
  bool reverse;
  int direction;
};

struct Cell {
  /// For each of Lacuna's gates, its place in ONNX's order.
  Dims gates;
  /// Empty if the cell reads them from the node.
  std::vector<std::string> activations;
  /// Gives the outputs [batch, time, width], and then each thing that is carried from step to step.
  std::vector<Var> (*run)(const Node&, const Pass&);
};

bool is_batch_first(const Node& node) { return node.flag("layout"); }

Var in_order(const Var& stacked, const Dims& gates) {
  const std::vector<Var> parts = split(stacked, gates.size());
  std::vector<Var> ordered;
  for (const std::int64_t gate : gates) ordered.push_back(parts[gate]);
  return concat(ordered);
}

Masked sequence_of(const Node& node) {
  if (node.floating(sequence).rank() != 3) fail("the sequence {} does not have 3 axes", node[sequence].shape());
  const Var x = is_batch_first(node) ? node[sequence] : transpose(node[sequence], 0, 1);
  if (!node.has_input(lengths)) return Masked(x);
  node.reserve({extent(x, 1)}, DType::i64);
  return {x, unsqueeze(sequence_mask(node[lengths], extent(x, 1)), -1)};
}

Pass pass_of(const Node& node, const Cell& cell, const Masked& x, int direction, bool reverse) {
  Pass pass{
      x,
      {in_order(node[input_weights](direction), cell.gates), in_order(node[state_weights](direction), cell.gates)},
      {},
      {},
      {},
      reverse,
      direction};
  if (node.has_input(biases)) {
    const std::vector<Var> halves = split(node[biases](direction), 2);
    pass.weights.bias_ih = in_order(halves[0], cell.gates);
    pass.weights.bias_hh = in_order(halves[1], cell.gates);
  }
  const auto carried = [&](Input input) {
    if (!node.has_input(input)) return Var();
    return is_batch_first(node) ? node[input](Slice{}, direction) : node[input](direction);
  };
  pass.state = carried(initial_state);
  pass.cell = carried(initial_cell);
  if (node.has_input(peepholes)) pass.peepholes = node[peepholes](direction);
  return pass;
}

void check_settings(const Node& node, const Cell& cell, int directions) {
  const Shape& shape = node[state_weights].shape();
  const std::int64_t width = node.integer("hidden_size", any_size);
  if (!detail::shapes_agree(shape, {directions, any_size, width}))
    fail("the state's weights {} do not fit its direction and hidden_size", shape);
  if (!node.has("activations") || cell.activations.empty()) return;
  std::vector<std::string> usual;
  for (int i = 0; i < directions; ++i) usual.insert(usual.end(), cell.activations.begin(), cell.activations.end());
  if (node.attribute("activations").texts != usual) node.refuse("with other activations than the default ones");
}

std::vector<Var> recur(const Node& node, const Cell& cell) {
  const std::string_view way = node.text("direction", "forward");
  const int directions = way == "bidirectional" ? 2 : 1;
  check_settings(node, cell, directions);
  const Masked x = sequence_of(node);
  std::vector<std::vector<Var>> results;
  for (int direction = 0; direction < directions; ++direction) {
    const std::vector<Var> made = cell.run(node, pass_of(node, cell, x, direction, direction == 1 || way == "reverse"));
    results.resize(made.size());
    results[0].push_back(made[0]);
    // A sequence of no steps ends in zeros, and not in its first state.
    for (std::size_t i = 1; i < made.size(); ++i)
      results[i].push_back(node.has_input(lengths) ? where(unsqueeze(greater(node[lengths], 0), 1), made[i], 0)
                                                   : made[i]);
  }
  const auto joined = [](const std::vector<Var>& parts, int axis) {
    return parts.size() == 1 ? unsqueeze(parts[0], axis) : stack(parts, axis);
  };
  std::vector<Var> outputs{joined(results[0], 2)};
  if (!is_batch_first(node)) outputs[0] = permute(outputs[0], {1, 2, 0, 3});
  for (std::size_t i = 1; i < results.size(); ++i) outputs.push_back(joined(results[i], is_batch_first(node) ? 1 : 0));
  return outputs;
}

std::vector<Var> run_gru(const Node& node, const Pass& pass) {
  const auto [outputs, state] = gru(pass.x, pass.weights, {pass.state, pass.reverse, node.flag("linear_before_reset")});
  return {outputs.zero_filled(), state};
}

// For a cell that has no op of its own. `next` gives what is carried, the state first, from the weighted sums of a
// step's input and state.
template <class Next>
std::vector<Var> run_by_step(const Node& node, const Pass& pass, std::vector<Var> first, const Next& next) {
  const Entries sizes{extent(pass.x, 0), extent(pass.weights.weight_hh, 1)};
  node.reserve(sizes, pass.x.dtype());
  for (Var& value : first) {
    if (!value.has_value()) value = zeros(list_of(sizes), pass.x.dtype());
  }
  const auto step = [&](const std::vector<Var>& carried, const std::tuple<Var, Var>& row) {
    const auto& [projected, is_live] = row;
    std::vector<Var> made = next(projected + linear(carried[0], pass.weights.weight_hh, pass.weights.bias_hh), carried);
    const Var output = where(is_live, made[0], 0);
    for (std::size_t i = 0; i < made.size(); ++i) made[i] = where(is_live, made[i], carried[i]);
    return std::tuple{made, output};
  };
  const std::tuple rows{linear(pass.x.zero_filled(), pass.weights.weight_ih, pass.weights.bias_ih),
                        pass.x.valid()(ellipsis, Slice{0, 1})};
  auto [results, outputs] = scan(step, first, rows, {.axis = 1, .reverse = pass.reverse});
  results.insert(results.begin(), outputs);
  return results;
}

std::vector<Var> run_rnn(const Node& node, const Pass& pass) {
  const std::vector<std::string> names =
      node.has("activations") ? node.attribute("activations").texts : std::vector<std::string>(2, "Tanh");
  if (pass.direction >= std::ssize(names)) fail("it needs an activation for each direction");
  const std::string& name = names[pass.direction];
  const Function activation = name == "Tanh" ? Function::tanh : (name == "Relu" ? Function::relu : Function::sigmoid);
  return run_by_step(node, pass, {pass.state}, [&](const Var& sums, const std::vector<Var>&) {
    return std::vector<Var>{detail::map(activation, sums)};
  });
}

std::vector<Var> run_with_peepholes(const Node& node, const Pass& pass) {
  const std::vector<Var> peeps = split(pass.peepholes, 3);  // Input, output, forget.
  return run_by_step(node, pass, {pass.state, pass.cell}, [&](const Var& sums, const std::vector<Var>& carried) {
    const std::vector<Var> gates = split(sums, 4, 1);
    const Var& cell = carried[1];
    const Var next = sigmoid(gates[1] + peeps[2] * cell) * cell + sigmoid(gates[0] + peeps[0] * cell) * tanh(gates[2]);
    return std::vector<Var>{sigmoid(gates[3] + peeps[1] * next) * tanh(next), next};
  });
}

std::vector<Var> run_lstm(const Node& node, const Pass& pass) {
  // The first state and cell are joined, which for zeros of known sizes happens at once.
  if (!pass.state.has_value() && !pass.cell.has_value())
    node.reserve({extent(pass.x, 0), entry(2), extent(pass.weights.weight_hh, 1)}, pass.x.dtype());
  if (pass.peepholes.has_value()) return run_with_peepholes(node, pass);
  const auto [outputs, state, cell] = lstm(pass.x, pass.weights, {pass.state, pass.cell, pass.reverse});
  return {outputs.zero_filled(), state, cell};
}

constexpr Converter recurrent_converters[] = {
    {"GRU",
     [](const Node& node) {
       return recur(node, {{1, 0, 2}, {"Sigmoid", "Tanh"}, run_gru});
     },
     {term, weight, weight, weight, setting, term},
     "activations=Sigmoid|Tanh direction=forward|reverse|bidirectional hidden_size layout=0|1 linear_before_reset"},
    {"LSTM",
     [](const Node& node) {
       return recur(node, {{0, 2, 3, 1}, {"Sigmoid", "Tanh", "Tanh"}, run_lstm});
     },
     {term, weight, weight, weight, setting, term, term, weight},
     "activations=Sigmoid|Tanh direction=forward|reverse|bidirectional hidden_size input_forget=0 layout=0|1"},
    {"RNN",
     [](const Node& node) {
       return recur(node, {{0}, {}, run_rnn});
     },
     {term, weight, weight, weight, setting, term},
     "activations=Relu|Sigmoid|Tanh direction=forward|reverse|bidirectional hidden_size layout=0|1"},
};

}  // namespace

Family onnx_recurrent() { return recurrent_converters; }

}  // namespace lacuna::interop::importing
