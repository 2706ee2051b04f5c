#include "autodiff/src/engine/detector.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/observer.hpp"
#include "lacuna/autodiff/checks.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

bool all_finite(const Var& x) { return !is_floating(x.dtype()) || min(is_finite(x)).item<bool>(); }

// Whether `result` is NaN although no source is, or infinite although all are finite. Unless the op is element-wise,
// every entry of every source is taken to reach it.
bool makes_non_finite(const Var& result, const VarList& sources, bool elementwise) {
  Var made = logical_not(is_finite(result));
  Var made_nan = is_nan(result);
  const auto reaching = [&](const Var& flags) { return elementwise ? flags : min(flags); };
  for (const Var& source : sources) {
    if (!source.has_value()) continue;
    if (is_symbolic(source)) return false;
    made = logical_and(made, reaching(is_finite(source)));
    made_nan = logical_and(made_nan, reaching(logical_not(is_nan(source))));
  }
  return max(logical_or(made, made_nan)).item<bool>();
}

VarList copies_of(const Inputs& inputs) {
  VarList copies;
  for (int i = 0; i < inputs.size(); ++i) copies.push_back(inputs[i]);
  return copies;
}

// A NaN that an op does not read explains nothing.
VarList as_read_by(const Op& op, VarList inputs) {
  if (has(op.traits, Traits::masks_first_input) && inputs.size() == op.inputs.most && inputs[0].has_value()) {
    inputs[0] = where(inputs.back(), inputs[0], 0);
  }
  return inputs;
}

[[noreturn]] void fail_as_maker(std::string_view name, const Inputs& inputs) {
  throw NonFiniteError(describe_call(name, inputs) + " made a NaN or an infinity");
}

}  // namespace

void require_nothing_made(std::string_view name, const Inputs& inputs, const Var& result) {
  if (!all_finite(result) && makes_non_finite(result, copies_of(inputs), false)) fail_as_maker(name, inputs);
}

}  // namespace detail

// A masked element-wise op puts NaN under its mask while this is alive, so nothing that it makes there counts.
class DetectNonFinite::Detector : detail::Observer {
  void ran(const detail::Op& op, const detail::Inputs& inputs, const detail::Attributes&,
           std::span<const Var> results) override {
    // The ops of a body have been seen one by one.
    if (detail::thread_context.inside_op || op.reissue != nullptr) return;
    for (const Var& result : results) {
      if (detail::all_finite(result)) continue;
      if (detail::makes_non_finite(result, detail::as_read_by(op, detail::copies_of(inputs)),
                                   op.function.has_value())) {
        detail::fail_as_maker(op.name, inputs);
      }
    }
  }

  void took(const Var& total) override { taken_total_ = total; }

  void gave(const detail::Backward& rule, const Var& gradient) override {
    const Var total = std::exchange(taken_total_, Var());
    if (detail::is_symbolic(gradient) || detail::all_finite(gradient)) return;
    detail::VarList sources;
    for (int i = 0; i < rule.input_count(); ++i) sources.push_back(rule.input(i));
    sources = detail::as_read_by(rule.op(), std::move(sources));
    for (int i = 0; i < rule.output_count(); ++i) sources.push_back(rule.upstream(i));
    sources.push_back(rule.output());
    sources.push_back(total);
    if (detail::makes_non_finite(gradient, sources, rule.op().function.has_value())) {
      throw NonFiniteError(fmt::format("made a NaN or an infinity in {}", detail::describe(gradient)));
    }
  }

  Var taken_total_;
  detail::Override<bool> active_{detail::thread_context.detects_non_finite, true};
};

DetectNonFinite::DetectNonFinite() : detector_(std::make_unique<Detector>()) {}
DetectNonFinite::~DetectNonFinite() = default;

}  // namespace lacuna
