#pragma once

#include "lacuna/core/tensor_ref.hpp"

// Results are contiguous and overlap no input.
namespace lacuna::kernels {

enum class RecurrentCell : std::uint8_t {
  gru,
  /// A GRU whose reset gate scales the state, and not the state's product with its weights.
  gru_reset_first,
  lstm,
};

/// How long a cell's rows are, in multiples of its width.
struct CellSlots {
  int gates;
  /// The state and, in an LSTM, the cell.
  int carried;
  /// What a step keeps for the backward pass: what it was carried, its gates, and in a GRU the term that the reset gate
  /// scales or makes.
  int traced;
};

constexpr CellSlots slots_of(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? CellSlots{4, 2, 6} : CellSlots{3, 1, 5};
}

/// A cell run over whole sequences.
struct Recurrence {
  RecurrentCell cell;
  bool reverse;
  const TensorView& projected;  ///< The input's part of each gate: [batch, time, gates * width].
  const TensorView& weight;     ///< [gates * width, width]
  const TensorView& bias;       ///< [gates * width]
  const TensorView& initial;    ///< [batch, carried * width]
  /// Broadcasts to [batch, time], or is null. A hidden step carries everything through, and gives and traces zeros.
  const TensorView* valid;
};

/// `View` is TensorRef for the results, and TensorView for what the backward pass reads: the gradients of the first
/// two, and the trace itself.
template <class View> struct RecurrenceResults {
  const View& outputs;  ///< [batch, time, width]
  const View& last;     ///< [batch, carried * width]
  const View& trace;    ///< [time, batch, traced * width], in the order in which the steps ran.
};

/// Each has the shape of its input.
struct RecurrenceGradients {
  const TensorRef& projected;
  const TensorRef& weight;
  const TensorRef& bias;
  const TensorRef& initial;
};

void recurrence(const Recurrence& job, const RecurrenceResults<TensorRef>& out);
void recurrence_backward(const Recurrence& job, const RecurrenceResults<TensorView>& upstream,
                         const RecurrenceGradients& out);

}  // namespace lacuna::kernels
