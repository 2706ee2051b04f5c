#include "lacuna/autodiff/custom.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/reads.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/table.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/packed.hpp"

namespace lacuna {
namespace detail {
namespace {

// As a MultiOpDefinition, but that the shape rule needs nothing from the heap.
struct Definition {
  std::string name;
  std::function<void(std::span<const TensorType>, Specs&)> results;
  decltype(MultiOpDefinition::kernel) kernel;
  decltype(MultiOpDefinition::gradient) gradient;
};

// Both ops carry a Definition. That of `custom_gradient` has only a name and a gradient.
struct UserCode {
  Code definition;
  Fields fields() { return {{"definition", &definition}}; }
};

const Definition& definition_of(const Attributes& attributes) {
  const Code& definition = attributes.as<UserCode>().definition;
  if (!definition) fail("a custom op is code, which a file cannot hold");
  return *static_cast<const Definition*>(definition.get());
}

// Runs the user's code, and puts the op's name in front of any Error.
template <class Body> decltype(auto) on_behalf_of(const Definition& definition, const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    rethrow_about(definition.name);
  }
}

Var barrier(const std::string& name, DType dtype, const VarList& sources);

// The Vars on which a rule's gradients may depend in ways that the tape does not show.
VarList unseen_sources(Reads reads, const MultiGradientCall& call) {
  if (reads.any && reads.cut_tape) {
    for (const auto* list : {&call.inputs, &call.outputs, &call.upstreams}) reads.tracked.append(*list);
  }
  return std::move(reads.tracked);
}

// The user's inputs are those of the op from `First` on.
template <int First> void run_gradient_rule(Backward& rule) {
  const Definition& definition = definition_of(rule.attributes());
  ++thread_context.user_rules;
  on_behalf_of(definition, [&] {
    if (!definition.gradient) fail("it has no gradient rule; give it one, or detach its inputs");
    MultiGradientCall call;
    for (int i = 0; i < rule.output_count(); ++i) {
      call.outputs.push_back(rule.output(i));
      call.upstreams.push_back(rule.upstream_or_zeros(i));
    }
    for (int i = First; i < rule.input_count(); ++i) call.inputs.push_back(rule.input(i));
    Reads reads;
    std::vector<Var> gradients = [&] {
      const Override watched(thread_context.reads, is_tracking() ? &reads : nullptr);
      return definition.gradient(call);
    }();
    if (gradients.size() != call.inputs.size()) {
      fail("its gradient rule gave {} gradients for {} inputs", gradients.size(), call.inputs.size());
    }
    const VarList unseen = unseen_sources(std::move(reads), call);
    for (int i = 0; i < std::ssize(gradients); ++i) {
      if (gradients[i].has_value()) rule.give(First + i, std::move(gradients[i]));
      // Even to a gradient that was left out, since the numbers may have decided that.
      if (!unseen.empty() && rule.needs(First + i)) {
        const Var zero = barrier(definition.name, call.inputs[i].dtype(), unseen);
        rule.give(First + i, broadcast_to(zero, rule.sizes(First + i)));
      }
    }
  });
}

// It passes on its first input, the function's value. The others are the function's inputs.
constexpr Op custom_gradient_op{
    .name = "custom_gradient",
    .inputs = {1, Arity::unlimited},
    .attributes = defaults<UserCode>,
    .saves = Saves::inputs | Saves::outputs,
    .view = [](const Call& call) -> std::optional<Layout> {
      definition_of(call.attributes);
      return call[0].layout();
    },
    .gradient = run_gradient_rule<1>,
};

// A zero that throws when it is differentiated by anything that `sources` depend on. Until then the gradient that it
// is added to is right, so a first derivative does not fail for being differentiable.
Var barrier(const std::string& name, DType dtype, const VarList& sources) {
  const auto refuse = [](const MultiGradientCall&) -> std::vector<Var> {
    fail(
        "its gradient rule reads numbers, by value() or item(), so it cannot be differentiated, as jvp and second "
        "derivatives need; write it in Var ops");
  };
  const Var zero = zeros({}, dtype);
  Inputs inputs{zero};
  for (const Var& source : sources) inputs.push_back(source);
  return apply(custom_gradient_op, inputs, UserCode{std::make_shared<Definition>(Definition{name, {}, {}, refuse})});
}

constexpr Op custom_kernel_op{
    .name = "custom_op",
    .inputs = {1, Arity::unlimited},
    .attributes = defaults<UserCode>,
    .saves = Saves::inputs | Saves::outputs,
    .infer =
        [](const Call& call, Specs& specs) {
          const Definition& definition = definition_of(call.attributes);
          SmallVector<TensorType, 4> inputs;
          for (const TensorView* input : call.inputs) inputs.push_back({input->dtype(), input->shape()});
          on_behalf_of(definition, [&] {
            definition.results(inputs, specs);
            if (specs.empty()) fail("its shape rule gave no result");
            for (const Spec& spec : specs) {
              if (call.has_elements && !spec.shape.is_fixed()) fail("its shape rule left {} open", spec.shape);
            }
          });
        },
    .kernel =
        [](const Call& call, Outputs out) {
          const Definition& definition = definition_of(call.attributes);
          SmallVector<kernels::Packed, 4> copies;
          SmallVector<TensorView, 4> inputs;
          for (const TensorView* input : call.inputs) {
            inputs.emplace_back(copies.emplace_back(*input).bytes(), input->dtype(), input->shape());
          }
          SmallVector<TensorRef, 4> results;
          for (const TensorRef* result : out) results.push_back(*result);
          on_behalf_of(definition, [&] { definition.kernel(inputs, results); });
        },
    .gradient = run_gradient_rule<0>,
};

decltype(Definition::gradient) for_one_result(GradientRule rule) {
  if (!rule) return {};
  return [rule = std::move(rule)](const MultiGradientCall& call) {
    return rule({call.inputs, call.outputs[0], call.upstreams[0]});
  };
}

void require_parts(std::string_view maker, const std::string& name, bool has_functions) {
  if (name.empty() || !has_functions) fail("{} \"{}\": needs a name, a shape rule and a kernel", maker, name);
}

auto caller_of(Definition definition) {
  return [shared = std::make_shared<const Definition>(std::move(definition))](const std::vector<Var>& inputs) {
    if (inputs.empty()) fail("{}: needs at least one input", shared->name);
    return apply_all(custom_kernel_op, Inputs(inputs), UserCode{shared});
  };
}

}  // namespace

OpList custom_ops() { return {&custom_gradient_op, &custom_kernel_op}; }

}  // namespace detail

CustomFunction custom_gradient(std::string name, VarsFunction function, GradientRule gradient) {
  if (name.empty() || !function || !gradient) {
    detail::fail("custom_gradient \"{}\": needs a name, a function and a gradient rule", name);
  }
  auto definition = std::make_shared<const detail::Definition>(
      detail::Definition{std::move(name), {}, {}, detail::for_one_result(std::move(gradient))});
  return CustomFunction(
      [definition = std::move(definition), function = std::move(function)](const std::vector<Var>& inputs) {
        const Var value = detail::on_behalf_of(*definition, [&] {
          // Another rule may be calling this function, whose own rule answers for whatever it reads.
          const detail::Override unwatched(detail::thread_context.reads, nullptr);
          const NoGrad no_grad;
          return detach(function(inputs));
        });
        detail::Inputs all{value};
        for (const Var& input : inputs) all.push_back(input);
        return detail::apply(detail::custom_gradient_op, all, detail::UserCode{definition});
      });
}

CustomFunction custom_op(OpDefinition definition) {
  detail::require_parts("custom_op", definition.name, definition.result && definition.kernel);
  const auto results = [rule = std::move(definition.result)](std::span<const TensorType> inputs, detail::Specs& specs) {
    const TensorType result = rule(inputs);
    specs.push_back({result.dtype, result.shape});
  };
  const auto kernel = [run = std::move(definition.kernel)](std::span<const TensorView> inputs,
                                                           std::span<const TensorRef> outs) { run(inputs, outs[0]); };
  const auto call = detail::caller_of({definition.name, results, kernel, detail::for_one_result(definition.gradient)});
  return CustomFunction([call](const std::vector<Var>& inputs) { return call(inputs)[0]; });
}

std::function<std::vector<Var>(const std::vector<Var>&)> custom_multi_op(MultiOpDefinition definition) {
  detail::require_parts("custom_multi_op", definition.name, definition.results && definition.kernel);
  const auto results = [rule = std::move(definition.results)](std::span<const TensorType> inputs,
                                                              detail::Specs& specs) {
    for (const TensorType& result : rule(inputs)) specs.push_back({result.dtype, result.shape});
  };
  return [call = detail::caller_of({definition.name, results, definition.kernel, definition.gradient})](
             const std::vector<Var>& inputs) {
    const detail::VarList outputs = call(inputs);
    return std::vector<Var>(outputs.begin(), outputs.end());
  };
}

}  // namespace lacuna
