// Softmax and the recurrences. Norms, attention and cross-entropy are exported as their composed forms.
#include "autodiff/src/ops/neural/recurrence.hpp"
#include "interop/src/onnx_export/converter.hpp"

namespace lacuna::interop::onnx_export {
namespace {

using S = const Step&;

auto softmax_by(const char* type) {
  return [type](S s) {
    if (!s.optional(1).has_value()) return s.node(type, s.inputs);
    // A row with nothing valid comes out as NaN, which the mask then replaces.
    return where(s[1], s.node(type, {where(s[1], s[0], -infinity)}), 0);
  };
}

enum Input : std::uint8_t { projected_input, weight_input, bias_input, initial_input, mask_input };

// ONNX's recurrences project their input themselves, so they take the operands of the op that did.
struct Projection {
  explicit Projection(S step) : x(step[projected_input]), bias(zeros_like(step[bias_input])) {
    if (step.source != nullptr && step.source->op.name == "linear") {
      x = (*step.source)[0];
      weight = (*step.source)[1];
      if (step.source->optional(2).has_value()) bias = (*step.source)[2];
    } else {
      weight = one_hot(arange(extent(bias, 0)), extent(bias, 0), x.dtype());
    }
  }

  Var x, weight, bias;
};

// ONNX masks only the end of a sequence, so each one's valid steps are moved to its front.
class Packing {
 public:
  Packing(const Var& mask, const Var& x) {
    if (!mask.has_value()) return;
    valid_ = broadcast_to(mask, {extent(x, 0), extent(x, 1)});
    const Var so_far = cumsum(cast(valid_, DType::i64), 1);
    const Var steps = arange(extent(x, 1));
    counts_ = sum(cast(valid_, DType::i64), 1, {.keep_dims = true});
    places_ = where(valid_, so_far - 1, counts_ + steps - so_far);
    order_ = scatter(zeros_like(places_), places_, steps, 1);
  }

  Var pack(const Var& x) const { return valid_.has_value() ? take(x, order_, 1, {.batch_dims = 1}) : x; }
  Var unpack(const Var& y) const {
    return valid_.has_value() ? where(unsqueeze(valid_, -1), take(y, places_, 1, {.batch_dims = 1}), 0) : y;
  }

  // Runtimes differ over a length of 0, so such a sequence takes one step, which `final_state` throws away.
  Var lengths() const { return valid_.has_value() ? cast(maximum(flatten(counts_), 1), DType::i32) : Var(); }
  Var final_state(const Var& reached, const Var& initial) const {
    return valid_.has_value() ? where(greater(counts_, 0), reached, initial) : reached;
  }

 private:
  Var valid_, counts_, places_, order_;
};

// Our gates' rows in ONNX's order, under an axis of one direction.
Var reordered(const Var& gates, const Dims& order) {
  const std::vector<Var> ours = split(gates, order.size());
  std::vector<Var> theirs;
  for (const std::int64_t gate : order) theirs.push_back(ours[gate]);
  return unsqueeze(concat(theirs), 0);
}

VarList recurrence(S step, Node cell, bool reverse, const Dims& gate_order, int carried) {
  const std::int64_t width = require_fixed(step[weight_input].shape().dims(), "a width")[1];
  const Projection projection(step);
  const Packing packing(step.optional(mask_input), projection.x);
  const DType dtype = projection.x.dtype();
  std::vector<Var> inputs{transpose(packing.pack(projection.x), 0, 1), reordered(projection.weight, gate_order),
                          reordered(step[weight_input], gate_order),
                          concat({reordered(projection.bias, gate_order), reordered(step[bias_input], gate_order)}, 1),
                          packing.lengths()};
  cell.results.push_back(open_spec(dtype, 4));
  for (const Var& initial : split(step[initial_input], Dims(carried, width), 1)) {
    inputs.push_back(unsqueeze(initial, 0));
    cell.results.push_back(open_spec(dtype, 3));
  }
  cell.attributes.push_back({"hidden_size", width});
  cell.attributes.push_back({"direction", reverse ? "reverse" : "forward"});

  const VarList results = record(std::move(cell), inputs);
  const Var reached = squeeze(concat(std::vector(results.begin() + 1, results.end()), 2), 0);
  // The trace serves only the backward op, whose composed form does without it.
  const Node trace{.type = {}, .results = {step.results[2]}, .refusal = fmt::format("{}'s trace", step.op.name)};
  return {packing.unpack(transpose(squeeze(results[0], 1), 0, 1)), packing.final_state(reached, step[initial_input]),
          record(trace, {})[0]};
}

}  // namespace

Converters neural_converters() {
  return {
      {"softmax", softmax_by("Softmax")},
      {"log_softmax", softmax_by("LogSoftmax")},
      {"gru",
       [](S s) {
         const auto& gru = s.attributes.as<detail::GruSettings>();
         return recurrence(s, {"GRU", {}, {{"linear_before_reset", gru.linear_before_reset ? 1 : 0}}}, gru.reverse,
                           {1, 0, 2}, 1);
       }},
      {"lstm",
       [](S s) {
         return recurrence(s, {"LSTM", {}}, s.attributes.as<detail::LstmSettings>().reverse, {0, 3, 1, 2}, 2);
       }},
  };
}

}  // namespace lacuna::interop::onnx_export
