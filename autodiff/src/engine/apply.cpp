#include "autodiff/src/engine/apply.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/errors.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/observer.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "core/src/walk.hpp"

namespace lacuna::detail {
namespace {

// Whether the op must wait for a Graph to run, as opposed to being computed now.
bool must_record(const Op& op, const Inputs& inputs, const Attributes& attributes) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (is_symbolic(inputs[i]) && !(has(op.traits, Traits::reads_shapes_only) && inputs[i].shape().is_fixed()))
      return true;
  }
  if (attributes.has_late()) return true;
  return has(op.traits, Traits::has_effect) && thread_context.recording != nullptr;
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
  const bool recorded = must_record(op, inputs, attributes);
  try {
    if (inputs.size() < op.inputs.least || inputs.size() > op.inputs.most) require_arity(op, inputs.size());
    SmallVector<const TensorView*, 8> views;
    for (int i = 0; i < inputs.size(); ++i) {
      views.push_back(&VarAccess::tensor(inputs[i]).view());
      any_tracked = any_tracked || inputs[i].is_tracked();
      any_from_loss = any_from_loss || VarAccess::origin(inputs[i]);
    }
    if (recorded) {
      results = Recording::current().add(op, inputs, attributes);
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
  if (Observer* observer = thread_context.observer; observer != nullptr && !recorded) {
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
