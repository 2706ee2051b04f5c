// One step of each recurrent cell, forward and backward, for a group of sequences. Highway includes this once per
// target.
#if defined(LACUNA_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_CELLS_INL
#undef LACUNA_CELLS_INL
#else
#define LACUNA_CELLS_INL
#endif

#include "ops/src/neural/panels.hpp"
#include "ops/src/neural/recurrence.hpp"
#include "ops/src/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

/// One vector in each slot of a sequence's rows.
struct Place {
  std::int64_t sequence;
  std::int64_t at;
  std::int64_t count;
};

/// A row for each sequence of a group. A row is a run of slots, each of which holds the cell's width.
template <class T> struct Slots {
  using Element = std::remove_const_t<T>;

  T* data;
  std::int64_t row_stride;
  std::int64_t slot_stride;

  HWY_INLINE T* address(Place place, int slot) const {
    return data + place.sequence * row_stride + slot * slot_stride + place.at;
  }
  HWY_INLINE Vec<Element> get(Place place, int slot = 0) const {
    return load<Element>(address(place, slot), place.count);
  }
  HWY_INLINE void set(Place place, int slot, Vec<Element> v) const { store(v, address(place, slot), place.count); }
  HWY_INLINE Matrix<Element> from(int slot) const { return {data + slot * slot_stride, row_stride}; }
};

/// The sequences of a group at one time.
struct Moment {
  std::int64_t sequences;
  std::int64_t width;
  Matrix<bool> valid;  // A column, with null data if all are valid.

  bool is_valid(std::int64_t sequence) const { return valid.data == nullptr || *valid.from(sequence, 0).data; }
};

/// Calls `visit(place)` for each vector of each valid sequence.
template <class T, class Visit> HWY_INLINE void for_each_place(const Moment& moment, const Visit& visit) {
  for (std::int64_t sequence = 0; sequence < moment.sequences; ++sequence) {
    if (!moment.is_valid(sequence)) continue;
    std::int64_t at = 0;
    for (; at + lanes<T> <= moment.width; at += lanes<T>) visit(Place{sequence, at, lanes<T>});
    if (at < moment.width) visit(Place{sequence, at, moment.width - at});
  }
}

template <class T> struct ForwardStep {
  Moment moment;
  Slots<const T> projected;
  Slots<const T> bias;
  Slots<T> carried;  // Updated in place.
  Slots<T> product;  // Scratch, with room for the padded gates.
  Slots<T> output;
  Slots<T> trace;

  /// A gate before its activation, once `product` holds the state's part of it.
  HWY_INLINE Vec<T> gate_sum(Place place, int gate) const {
    return projected.get(place, gate) + (product.get(place, gate) + bias.get(place, gate));
  }
};

/// All but the trace are gradients.
template <class T> struct BackwardStep {
  Moment moment;
  Slots<const T> trace;
  Slots<const T> output;
  Slots<T> carried;  // Updated in place. Its slots are padded.
  Slots<T> scratch;  // One padded slot.
  Slots<T> projected;
  Slots<T> product;  // Of the state's part of each gate.

  HWY_INLINE void set_gate_sum(Place place, int gate, Vec<T> gradient) const {
    projected.set(place, gate, gradient);
    product.set(place, gate, gradient);
  }
};

template <class V> HWY_INLINE V sigmoid_slope(V y) { return hn::NegMulAdd(y, y, y); }
template <class V> HWY_INLINE V tanh_slope(V y) { return hn::NegMulAdd(y, y, splat<V>(1)); }

/// A brief pass is a forward one through a few rows in all, as for one frame of a stream.
enum class Pass : std::uint8_t { forward, brief, backward };

/// The weights of `count` gates from `first` on, as the right-hand side of that pass's products.
template <class T> Panels<T> pack_gates(Matrix<T> weight, std::int64_t width, int first, int count, Pass pass) {
  const Matrix<T> rows = weight.from(first * width, 0);
  if (pass == Pass::backward) return {rows, count * width, width, true};
  return {rows.transposed(), width, count * width, pass != Pass::brief};
}

template <class T> class GruCell {
 public:
  GruCell(RecurrentCell kind, Matrix<T> weight, std::int64_t width, Pass pass)
      : reset_first_(kind == RecurrentCell::gru_reset_first),
        gate_weights_(pack_gates(weight, width, reset, 2, pass)),
        candidate_weights_(pack_gates(weight, width, candidate, 1, pass)) {}

  /// The slot of the trace that a gate's weights were multiplied by.
  int operand_slot(int gate) const { return reset_first_ && gate == candidate ? reset_term : previous; }

  HWY_FLATTEN void forward(const ForwardStep<T> step) const {
    const std::int64_t sequences = step.moment.sequences;
    gate_weights_.multiply(step.carried.from(0), sequences, step.product.data, step.product.row_stride);
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      const V r = math::sigmoid(step.gate_sum(place, reset));
      step.trace.set(place, gates + reset, r);
      step.trace.set(place, gates + update, math::sigmoid(step.gate_sum(place, update)));
      if (reset_first_) step.trace.set(place, reset_term, r * step.carried.get(place));
    });

    const Matrix<T> operand = reset_first_ ? step.trace.from(reset_term) : step.carried.from(0);
    candidate_weights_.multiply(operand, sequences, step.product.data, step.product.row_stride);
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      V recurrent = step.product.get(place) + step.bias.get(place, candidate);
      if (!reset_first_) {
        step.trace.set(place, reset_term, recurrent);
        recurrent = recurrent * step.trace.get(place, gates + reset);
      }
      const V n = math::tanh(step.projected.get(place, candidate) + recurrent);
      const V h = step.carried.get(place);
      const V next = hn::MulAdd(step.trace.get(place, gates + update), h - n, n);
      step.trace.set(place, previous, h);
      step.trace.set(place, gates + candidate, n);
      step.carried.set(place, 0, next);
      step.output.set(place, 0, next);
    });
  }

  HWY_FLATTEN void backward(const BackwardStep<T> step) const {
    const std::int64_t sequences = step.moment.sequences;
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      const V g = step.carried.get(place) + step.output.get(place);
      const V r = step.trace.get(place, gates + reset);
      const V z = step.trace.get(place, gates + update);
      const V n = step.trace.get(place, gates + candidate);
      const V candidate_sum = hn::NegMulAdd(g, z, g) * tanh_slope(n);
      step.carried.set(place, 0, g * z);
      step.set_gate_sum(place, update, g * (step.trace.get(place, previous) - n) * sigmoid_slope(z));
      step.projected.set(place, candidate, candidate_sum);
      step.product.set(place, candidate, reset_first_ ? candidate_sum : candidate_sum * r);
      if (reset_first_) return;
      step.set_gate_sum(place, reset, candidate_sum * step.trace.get(place, reset_term) * sigmoid_slope(r));
    });

    const Slots<T>& operand = reset_first_ ? step.scratch : step.carried;
    candidate_weights_.multiply(step.product.from(candidate), sequences, operand.data, operand.row_stride,
                                !reset_first_);
    if (reset_first_) {
      for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
        const V g = operand.get(place);
        const V r = step.trace.get(place, gates + reset);
        step.set_gate_sum(place, reset, g * step.trace.get(place, previous) * sigmoid_slope(r));
        step.carried.set(place, 0, hn::MulAdd(g, r, step.carried.get(place)));
      });
    }
    gate_weights_.multiply(step.product.from(reset), sequences, step.carried.data, step.carried.row_stride, true);
  }

 private:
  using V = Vec<T>;
  static constexpr int reset = 0, update = 1, candidate = 2;
  // Slots of the trace.
  static constexpr int previous = 0, gates = 1, reset_term = 4;

  bool reset_first_;
  Panels<T> gate_weights_;
  Panels<T> candidate_weights_;
};

template <class T> class LstmCell {
 public:
  LstmCell(RecurrentCell /*kind*/, Matrix<T> weight, std::int64_t width, Pass pass)
      : weights_(pack_gates(weight, width, input, 4, pass)) {}

  int operand_slot(int /*gate*/) const { return state; }

  HWY_FLATTEN void forward(const ForwardStep<T> step) const {
    weights_.multiply(step.carried.from(state), step.moment.sequences, step.product.data, step.product.row_stride);
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      for (const int gate : {input, forget, output}) {
        step.trace.set(place, gates + gate, math::sigmoid(step.gate_sum(place, gate)));
      }
      step.trace.set(place, gates + candidate, math::tanh(step.gate_sum(place, candidate)));
      for (const int slot : {state, cell}) step.trace.set(place, slot, step.carried.get(place, slot));
    });
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      const V c = next_cell(step.trace, place);
      const V h = step.trace.get(place, gates + output) * math::tanh(c);
      step.carried.set(place, state, h);
      step.carried.set(place, cell, c);
      step.output.set(place, 0, h);
    });
  }

  HWY_FLATTEN void backward(const BackwardStep<T> step) const {
    for_each_place<T>(step.moment, [&](Place place) HWY_ATTR {
      const V i = step.trace.get(place, gates + input);
      const V f = step.trace.get(place, gates + forget);
      const V n = step.trace.get(place, gates + candidate);
      const V o = step.trace.get(place, gates + output);
      const V squashed = math::tanh(next_cell(step.trace, place));
      const V of_state = step.carried.get(place, state) + step.output.get(place);
      const V of_cell = hn::MulAdd(of_state * o, tanh_slope(squashed), step.carried.get(place, cell));
      step.set_gate_sum(place, input, of_cell * n * sigmoid_slope(i));
      step.set_gate_sum(place, forget, of_cell * step.trace.get(place, cell) * sigmoid_slope(f));
      step.set_gate_sum(place, candidate, of_cell * i * tanh_slope(n));
      step.set_gate_sum(place, output, of_state * squashed * sigmoid_slope(o));
      step.carried.set(place, state, splat<V>(0));
      step.carried.set(place, cell, of_cell * f);
    });
    weights_.multiply(step.product.from(input), step.moment.sequences, step.carried.data, step.carried.row_stride,
                      true);
  }

 private:
  using V = Vec<T>;
  static constexpr int input = 0, forget = 1, candidate = 2, output = 3;
  // Slots of the trace, of which the first two are those that are carried.
  static constexpr int state = 0, cell = 1, gates = 2;

  template <class Trace> static HWY_INLINE V next_cell(const Trace& trace, Place place) {
    const V added = trace.get(place, gates + input) * trace.get(place, gates + candidate);
    return hn::MulAdd(trace.get(place, gates + forget), trace.get(place, cell), added);
  }

  Panels<T> weights_;
};

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
