#include "autodiff/src/compile/runner.hpp"

#include "autodiff/src/compile/loops.hpp"
#include "autodiff/src/compile/passes.hpp"
#include "autodiff/src/compile/routine.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/ops/control/control.hpp"
#include "core/src/walk.hpp"

namespace lacuna::detail {
namespace {

class RoutineRunner final : public Runner {
 public:
  explicit RoutineRunner(GraphData body) : routine_(std::move(body)) {}

  std::int64_t scratch_bytes() const override { return routine_.scratch_bytes(); }
  void run(Inputs inputs, Outputs outputs, std::byte* scratch) override {
    const PackedInputs arguments(inputs);
    routine_.run(arguments.addresses(), addresses_of(outputs), scratch);
  }

 private:
  Routine routine_;
};

class BranchRunner final : public Runner {
 public:
  explicit BranchRunner(const Branches& branches)
      : if_true_(optimized(*branches.if_true)), if_false_(optimized(*branches.if_false)) {}

  std::int64_t scratch_bytes() const override { return std::max(if_true_.scratch_bytes(), if_false_.scratch_bytes()); }
  void run(Inputs inputs, Outputs outputs, std::byte* scratch) override {
    (*inputs[0]->data<bool>() ? if_true_ : if_false_).run(inputs.subspan(1), outputs, scratch);
  }

 private:
  RoutineRunner if_true_;
  RoutineRunner if_false_;
};

// For a body with extents that only a run gives, such as the number of steps that a while_loop took. Its ops run one by
// one, but its loops keep their plans, since a step's shapes do not depend on the number of steps.
class OpenBodyRunner final : public Runner, Interpreter {
 public:
  explicit OpenBodyRunner(Body body) : Interpreter(*body), body_(std::move(body)) {
    for (const Instruction& instruction : body_->instructions) {
      const auto is_open = [](const GraphData* inner) { return !is_static(*inner); };
      const bool has_plan = instruction.op == &recompute_op
                                ? has_fixed_results(instruction)
                                : std::ranges::none_of(bodies_of(instruction.attributes), is_open);
      const auto& runner = runners_.emplace_back(has_plan ? make_runner(instruction) : nullptr);
      if (runner) scratch_bytes_ = std::max(scratch_bytes_, runner->scratch_bytes());
    }
  }

  std::int64_t scratch_bytes() const override { return scratch_bytes_; }

  void run(Runner::Inputs inputs, Outputs outputs, std::byte* scratch) override {
    scratch_ = scratch;
    VarList arguments;
    for (const TensorView* input : inputs) arguments.emplace_back(Tensor::borrow(*input));
    const VarList results = (*this)(std::move(arguments));
    for (int i = 0; i < results.size(); ++i) {
      const Tensor& result = VarAccess::tensor(results[i]);
      if (result.shape() != outputs[i]->shape())
        fail("its body gave {}, not {}", type_text(result), type_text(*outputs[i]));
      copy_elements(result, *outputs[i]);
    }
  }

 private:
  bool has_fixed_results(const Instruction& instruction) const {
    const auto is_fixed = [&](ValueId value) { return body_->values[value].spec.shape.is_fixed(); };
    for (int i = 0; i < instruction.result_count; ++i) {
      if (!is_fixed(instruction.first_result + i)) return false;
    }
    return true;
  }

  VarList emit(Step& step) override {
    Runner* runner = runners_[&step.instruction - body_->instructions.data()].get();
    if (runner == nullptr) return apply_step(step);
    SmallVector<const TensorView*, 8> inputs;
    for (const Var& input : step.inputs) inputs.push_back(&VarAccess::tensor(input).view());
    Specs specs;
    step.op().infer({inputs, step.attributes}, specs);
    VarList results;
    SmallVector<const TensorRef*, 8> outputs;
    for (const Spec& spec : specs) {
      outputs.push_back(
          &TensorAccess::ref(VarAccess::tensor(results.emplace_back(Tensor::empty(spec.shape, spec.dtype)))));
    }
    if (&step.op() == &scan_op) static_cast<ScanRunner*>(runner)->set_length(step.attributes.as<Scan>().length);
    runner->run(inputs, outputs, scratch_);
    return results;
  }

  Body body_;
  std::vector<std::unique_ptr<Runner>> runners_;  // By instruction.
  std::int64_t scratch_bytes_ = 0;
  std::byte* scratch_ = nullptr;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const Instruction& instruction) {
  const Attributes& attributes = instruction.attributes;
  if (instruction.op == &scan_op) return std::make_unique<ScanRunner>(attributes.as<Scan>());
  if (instruction.op == &while_op) return std::make_unique<WhileRunner>(attributes.as<While>());
  if (instruction.op == &cond_op) return std::make_unique<BranchRunner>(attributes.as<Branches>());
  if (instruction.op != &recompute_op) return nullptr;
  GraphData body = optimized(*attributes.as<Recompute>().body);
  if (is_static(body)) return std::make_unique<RoutineRunner>(std::move(body));
  return std::make_unique<OpenBodyRunner>(std::make_shared<const GraphData>(std::move(body)));
}

void run_kernel(const Op& op, const Attributes& attributes, Runner::Inputs inputs, Outputs outputs) {
  if (has(op.traits, Traits::updates_first_input) && inputs[0]->bytes() != outputs[0]->bytes()) {
    copy_elements(*inputs[0], *outputs[0]);
  }
  op.kernel({inputs, attributes}, outputs);
}

}  // namespace lacuna::detail
