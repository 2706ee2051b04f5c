#include "autodiff/src/engine/apply.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/observer.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "core/src/walk.hpp"

namespace lacuna::detail {
namespace {

// The body's ops are computed, whatever is being recorded around this one, and only the op itself joins the tape.
VarList interpret(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  const Override at_once(thread_context.recording, nullptr);
  const TrackingScope constant(false);
  VarList arguments;
  for (int i = 0; i < inputs.size(); ++i) arguments.emplace_back(VarAccess::tensor(inputs[i]));
  return op.composed(arguments, attributes);
}

// `donated` is input 0 of an op that updates it, if the caller has given that input up.
void compute(const Op& op, const Inputs& inputs, const Call& call, const Var* donated, VarList& results) {
  if (op.view != nullptr) {
    if (std::optional<Layout> layout = op.view(call)) {
      results.emplace_back(TensorAccess::view_of(VarAccess::tensor(inputs[0]), std::move(*layout)));
      return;
    }
  }
  Specs specs;
  op.infer(call, specs);
  if (op.kernel == nullptr) {
    results = interpret(op, inputs, call.attributes);
    return;
  }
  const bool in_place = donated != nullptr && thread_context.observer == nullptr &&
                        TensorAccess::is_writable(VarAccess::tensor(*donated));
  SmallVector<const TensorRef*, 4> outputs;
  for (const Spec& spec : specs) {
    const Var& result =
        results.emplace_back(in_place ? VarAccess::tensor(*donated) : Tensor::empty(spec.shape, spec.dtype));
    outputs.push_back(&TensorAccess::ref(VarAccess::tensor(result)));
  }
  if (has(op.traits, Traits::updates_first_input) && !in_place) copy_elements(call[0], *outputs[0]);
  op.kernel(call, outputs);
}

VarList apply_with(const Op& op, const Inputs& inputs, const Attributes& attributes, const Var* donated) {
  VarList results;
  bool any_tracked = false;
  bool any_from_loss = false;
  bool may_be_recorded = thread_context.recording != nullptr || attributes.has_dynamic();
  Recording* recording = nullptr;
  try {
    if (inputs.size() < op.inputs.least || inputs.size() > op.inputs.most) require_arity(op, inputs.size());
    SmallVector<const TensorView*, 8> views;
    for (int i = 0; i < inputs.size(); ++i) {
      views.push_back(&VarAccess::tensor(inputs[i]).view());
      any_tracked = any_tracked || inputs[i].is_tracked();
      may_be_recorded = may_be_recorded || is_symbolic(inputs[i]);
      any_from_loss = any_from_loss || VarAccess::origin(inputs[i]);
    }
    if (may_be_recorded) recording = Recording::taker_of(op, inputs, attributes);
    if (recording != nullptr) {
      results = recording->add(op, inputs, attributes);
    } else {
      compute(op, inputs, {views, attributes}, donated, results);
    }
  } catch (const Error&) {
    rethrow_about(describe_call(op.name, inputs));
  }
  if (any_tracked && thread_context.tracking && (op.gradient != nullptr || op.composed != nullptr)) {
    add_to_tape(op, inputs, attributes, results);
  }
  if (any_from_loss) pass_on_origins(op, inputs, attributes, results);
  if (Observer* observer = thread_context.observer; observer != nullptr && recording == nullptr) {
    const Override unobserved(thread_context.observer, nullptr);
    observer->ran(op, inputs, attributes, results);
  }
  return results;
}

}  // namespace

VarList apply_all(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  return apply_with(op, inputs, attributes, nullptr);
}

// Owning the target is what lets its buffer be reused.
Var apply_to(Var target, const Op& op, const Inputs& others, const Attributes& attributes) {
  Inputs inputs{target};
  for (int i = 0; i < others.size(); ++i) inputs.push_back(others[i]);
  const bool is_read_later =
      thread_context.tracking && (op.gradient == nullptr || has(op.saves, Saves::inputs | Saves::partners));
  return std::move(apply_with(op, inputs, attributes, is_read_later ? nullptr : &target)[0]);
}

}  // namespace lacuna::detail
