#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/observer.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {

using detail::Backward;
using detail::Inputs;

namespace {

// Where `result` is NaN although no input is, or infinite although all are finite. An op that is not element-wise is
// judged as a whole, and only if its inputs are finite: masked ops pass infinities on purpose.
bool makes_non_finite(const Var& result, const Inputs& inputs, bool elementwise) {
  if (!is_floating(result.dtype()) || min(is_finite(result)).item<bool>()) return false;
  Var made = logical_not(is_finite(result));
  Var made_nan = is_nan(result);
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].has_value()) continue;
    if (!elementwise && !min(is_finite(inputs[i])).item<bool>()) return false;
    if (!elementwise) continue;
    made = logical_and(made, is_finite(inputs[i]));
    made_nan = logical_and(made_nan, logical_not(is_nan(inputs[i])));
  }
  return max(logical_or(made, made_nan)).item<bool>();
}

}  // namespace

// A masked element-wise op puts NaN under its mask while this is alive, so nothing that it makes there counts.
class DetectNonFinite::Detector : detail::Observer {
  void ran(const detail::Op& op, const Inputs& inputs, const detail::Attributes&,
           std::span<const Var> results) override {
    // A rule's terms may be infinite where the upstream gradient is zero. Only what it gives counts.
    if (detail::thread_context.in_gradient_rule) return;
    for (const Var& result : results) {
      if (makes_non_finite(result, inputs, op.function.has_value())) {
        throw NonFiniteError(detail::describe_call(op.name, inputs) + " made a NaN or an infinity");
      }
    }
  }

  void gave(const Backward& rule, const Var& gradient) override {
    if (detail::is_symbolic(gradient)) return;
    Inputs sources{};
    for (int i = 0; i < rule.output_count(); ++i) sources.push_back(rule.upstream(i));
    for (int i = 0; i < rule.input_count(); ++i) sources.push_back(rule.input(i));
    const Var output = rule.output();
    sources.push_back(output);
    if (makes_non_finite(gradient, sources, rule.op().function.has_value())) {
      throw NonFiniteError(fmt::format("made a NaN or an infinity in {}", detail::describe(gradient)));
    }
  }

  detail::Override<bool> active_{detail::thread_context.detects_non_finite, true};
};

DetectNonFinite::DetectNonFinite() : detector_(std::make_unique<Detector>()) {}
DetectNonFinite::~DetectNonFinite() = default;

}  // namespace lacuna
