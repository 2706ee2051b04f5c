#include "ops/src/neural/recurrence.hpp"

#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/neural/recurrence.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/control.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna {
namespace detail {
namespace {

using kernels::CellSlots;
using kernels::RecurrentCell;

// The inputs and outputs of both ops are those of `kernels::Recurrence` and `kernels::RecurrenceResults`.
enum RecurrenceInput : std::uint8_t {
  projected_input,
  state_weight_input,
  state_bias_input,
  initial_input,
  valid_steps_input
};

constexpr BackwardArity recurrence_arity{.gradients = 4, .results = 2, .traces = 1};

RecurrentCell cell_of(const GruSettings& settings) {
  return settings.linear_before_reset ? RecurrentCell::gru : RecurrentCell::gru_reset_first;
}
RecurrentCell cell_of(const LstmSettings& /*settings*/) { return RecurrentCell::lstm; }

template <class Settings> kernels::Recurrence recurrence_job(const Call& call) {
  const auto& settings = call.attributes.as<Settings>();
  return {cell_of(settings),      settings.reverse,    call[projected_input],           call[state_weight_input],
          call[state_bias_input], call[initial_input], mask_at(call, valid_steps_input)};
}

void infer_recurrence(const kernels::Recurrence& job, Specs& specs) {
  const DType dtype = job.projected.dtype();
  require_floating(dtype);
  if (job.projected.rank() != 3 || job.weight.rank() != 2) fail("needs a sequence of 3 axes and a weight of 2");
  const CellSlots slots = slots_of(job.cell);
  const std::int64_t batch = job.projected.shape().dims()[0];
  const std::int64_t time = job.projected.shape().dims()[1];
  const std::int64_t width = job.weight.shape().dims()[1];
  const std::int64_t gates = multiply_extents(slots.gates, width);
  const Shape carried{batch, multiply_extents(slots.carried, width)};
  require_spec("the sequence", job.projected, dtype, {batch, time, gates});
  require_spec("the weight", job.weight, dtype, {gates, width});
  require_spec("the bias", job.bias, dtype, gates);
  require_spec("the initial state", job.initial, dtype, carried);
  require_mask(job.valid, {batch, time});
  specs.push_back({dtype, {batch, time, width}});
  specs.push_back({dtype, carried});
  specs.push_back({dtype, {time, batch, multiply_extents(slots.traced, width)}});
}

// What one step gives. Each has a row for each sequence.
struct CellStep {
  Var output;
  Var carried;
  Var trace;
};

// The input's part of each gate at one step, and the state's weights and bias for each gate.
struct Gates {
  std::vector<Var> projected;
  const std::vector<Var>& weights;
  const std::vector<Var>& biases;

  Var product(int gate, const Var& state) const { return linear(state, weights[gate], biases[gate]); }
  Var sum(int gate, const Var& state) const { return projected[gate] + product(gate, state); }
};

CellStep gru_step(const Gates& gates, const Var& state, bool reset_first) {
  const Var reset = sigmoid(gates.sum(0, state));
  const Var update = sigmoid(gates.sum(1, state));
  const Var reset_term = reset_first ? reset * state : gates.product(2, state);
  const Var candidate = tanh(reset_first ? gates.sum(2, reset_term) : gates.projected[2] + reset * reset_term);
  const Var next = candidate + update * (state - candidate);
  return {next, next, concat({state, reset, update, candidate, reset_term}, 1)};
}

CellStep lstm_step(const Gates& gates, const Var& carried) {
  const std::vector<Var> halves = split(carried, 2, 1);
  const Var& state = halves[0];
  const Var input = sigmoid(gates.sum(0, state));
  const Var forget = sigmoid(gates.sum(1, state));
  const Var candidate = tanh(gates.sum(2, state));
  const Var output = sigmoid(gates.sum(3, state));
  const Var cell = forget * halves[1] + input * candidate;
  const Var next = output * tanh(cell);
  return {next, concat({next, cell}, 1), concat({carried, input, forget, candidate, output}, 1)};
}

VarList stepwise(RecurrentCell cell, bool reverse, std::span<const Var> inputs) {
  const int gate_count = slots_of(cell).gates;
  const Var& projected = inputs[projected_input];
  const std::vector<Var> weights = split(inputs[state_weight_input], gate_count);
  const std::vector<Var> biases = split(inputs[state_bias_input], gate_count);
  const Var mask = mask_at(inputs, valid_steps_input);
  const Var valid =
      broadcast_to(mask.has_value() ? mask : ones({}, DType::boolean), {extent(projected, 0), extent(projected, 1)});

  const auto advance = [&](const Var& carried, const std::pair<Var, Var>& x) {
    const Gates gates{split(x.first, gate_count, 1), weights, biases};
    const CellStep step = cell == RecurrentCell::lstm
                              ? lstm_step(gates, carried)
                              : gru_step(gates, carried, cell == RecurrentCell::gru_reset_first);
    const Var is_valid = unsqueeze(x.second, 1);
    return std::tuple{where(is_valid, step.carried, carried),
                      std::pair{where(is_valid, step.output, 0), where(is_valid, step.trace, 0)}};
  };
  const auto [last, ys] =
      scan(advance, inputs[initial_input], std::pair{projected, valid}, {.axis = 1, .reverse = reverse});
  // The trace is in the order in which the steps ran.
  const Var trace = transpose(ys.second, 0, 1);
  return {ys.first, last, reverse ? flip(trace, 0) : trace};
}

template <class Settings> constexpr Op recurrence_op(std::string_view name, void (*gradient)(Backward&)) {
  return {
      .name = name,
      .inputs = {valid_steps_input, valid_steps_input + 1},
      .attributes = defaults<Settings>,
      .saves = Saves::inputs | Saves::outputs,
      .infer = [](const Call& call, Specs& specs) { infer_recurrence(recurrence_job<Settings>(call), specs); },
      .kernel =
          [](const Call& call, Outputs out) {
            kernels::recurrence(recurrence_job<Settings>(call), {*out[0], *out[1], *out[2]});
          },
      .rows_on_weight = [](const Call& call) { return extent_product(call[projected_input].shape(), 0, 2); },
      .gradient = gradient,
      .composed =
          [](std::span<const Var> inputs, const Attributes& attributes) {
            const auto& settings = attributes.as<Settings>();
            return stepwise(cell_of(settings), settings.reverse, inputs);
          },
  };
}

template <class Settings> void recurrence_backward_kernel(const Call& call, Outputs out) {
  kernels::recurrence_backward(recurrence_job<Settings>(forward_call(call, recurrence_arity)),
                               {call[0], call[1], call[2]}, {*out[0], *out[1], *out[2], *out[3]});
}

extern const Op gru_backward_op;
constexpr Op gru_op = recurrence_op<GruSettings>("gru", gradient_by<gru_backward_op, recurrence_arity>);
constexpr Op gru_backward_op =
    backward_op<gru_op, recurrence_arity>("gru_backward", recurrence_backward_kernel<GruSettings>);

extern const Op lstm_backward_op;
constexpr Op lstm_op = recurrence_op<LstmSettings>("lstm", gradient_by<lstm_backward_op, recurrence_arity>);
constexpr Op lstm_backward_op =
    backward_op<lstm_op, recurrence_arity>("lstm_backward", recurrence_backward_kernel<LstmSettings>);

// An argument that is carried from step to step, and its name.
struct Initial {
  std::string_view name;
  const Var& value;
};

// Names the argument at fault as the caller knows it, which the shape rules of the ops could not.
void check_arguments(const Var& x, const RecurrentWeights& weights, int gate_count,
                     std::initializer_list<Initial> initials) {
  require_floating(x.dtype());
  if (x.rank() != 3) fail("needs a sequence [batch, time, features]");
  if (!weights.weight_ih.has_value() || !weights.weight_hh.has_value()) fail("needs both weight_ih and weight_hh");
  if (weights.weight_hh.rank() != 2) fail("weight_hh must be a matrix, not {}", describe(weights.weight_hh));
  const std::int64_t width = weights.weight_hh.shape().dims()[1];
  const std::int64_t gates = multiply_extents(gate_count, width);
  const auto check = [&](std::string_view name, const Var& given, const Shape& shape) {
    if (given.has_value()) require_spec(name, VarAccess::tensor(given), x.dtype(), shape);
  };
  check("weight_hh", weights.weight_hh, {gates, width});
  check("weight_ih", weights.weight_ih, {gates, x.shape().dims()[2]});
  check("bias_ih", weights.bias_ih, gates);
  check("bias_hh", weights.bias_hh, gates);
  for (const Initial& initial : initials) check(initial.name, initial.value, {x.shape().dims()[0], width});
}

// The outputs, and all that was carried out of the last step.
GruResult<Masked> recur(const Op& op, RecurrentCell cell, const Attributes& attributes, const Masked& x,
                        const RecurrentWeights& weights, std::initializer_list<Initial> initials) {
  with_context([&] { return describe_call(op.name, {raw_values(x)}); },
               [&] { check_arguments(raw_values(x), weights, slots_of(cell).gates, initials); });
  std::vector<Var> carried;
  for (const Initial& initial : initials) {
    carried.push_back(initial.value.has_value() ? initial.value
                                                : zeros({extent(x, 0), extent(weights.weight_hh, 1)}, x.dtype()));
  }
  const Var initial = carried.size() == 1 ? carried[0] : concat(carried, 1);
  const Var bias = weights.bias_hh.has_value() ? weights.bias_hh : zeros({extent(weights.weight_hh, 0)}, x.dtype());
  const Var projected = linear(x.zero_filled(), weights.weight_ih, weights.bias_ih);
  const Var valid = valid_rows(x);
  const VarList results = apply_all(
      op, with_mask({projected, weights.weight_hh, bias, initial}, valid.has_value() ? squeeze(valid, -1) : valid),
      attributes);
  return {MaskedAccess::make(results[0], valid), results[1]};
}

}  // namespace

OpList recurrence_ops() { return {&gru_op, &gru_backward_op, &lstm_op, &lstm_backward_op}; }

}  // namespace detail

GruResult<Masked> gru(const Masked& x, const RecurrentWeights& weights, const GruOptions& options) {
  return detail::recur(detail::gru_op, kernels::RecurrentCell::gru,
                       detail::GruSettings{options.reverse, options.linear_before_reset}, x, weights,
                       {{"initial_state", options.initial_state}});
}

GruResult<Var> gru(const Var& x, const RecurrentWeights& weights, const GruOptions& options) {
  const GruResult<Masked> result = gru(Masked(x), weights, options);
  return {detail::raw_values(result.outputs), result.state};
}

LstmResult<Masked> lstm(const Masked& x, const RecurrentWeights& weights, const LstmOptions& options) {
  const auto [outputs, carried] =
      detail::recur(detail::lstm_op, kernels::RecurrentCell::lstm, detail::LstmSettings{options.reverse}, x, weights,
                    {{"initial_state", options.initial_state}, {"initial_cell", options.initial_cell}});
  const std::vector<Var> halves = split(carried, 2, 1);
  return {outputs, halves[0], halves[1]};
}

LstmResult<Var> lstm(const Var& x, const RecurrentWeights& weights, const LstmOptions& options) {
  const LstmResult<Masked> result = lstm(Masked(x), weights, options);
  return {detail::raw_values(result.outputs), result.state, result.cell};
}

}  // namespace lacuna
