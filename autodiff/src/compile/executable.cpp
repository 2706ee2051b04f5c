#include "autodiff/src/compile/executable.hpp"

#include "autodiff/src/compile/flat.hpp"
#include "autodiff/src/compile/rewrites.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "ops/src/elementwise/program.hpp"

namespace lacuna::detail {
namespace {

struct FusedRunner final : Runner {
  explicit FusedRunner(const Shape& shape) : program(shape) {}
  void run(Inputs inputs, Outputs outputs, std::byte* /*scratch*/) override { program.run(inputs, outputs); }

  kernels::Program program;
};

// It has a port for each input, and then for each output.
struct FlatRunner final : Runner {
  void run(Inputs inputs, Outputs outputs, std::byte* /*scratch*/) override {
    std::byte** port = ports.data();
    for (const TensorView* input : inputs) *port++ = const_cast<std::byte*>(input->bytes());
    for (const TensorRef* output : outputs) *port++ = output->bytes();
    program.run(0, program.size(), ports.data());
  }

  kernels::FlatProgram program;
  std::vector<std::byte*> ports;
};

}  // namespace

Executable::Executable(std::shared_ptr<const GraphData> graph, int donated)
    : schedule_(make_schedule(*graph)),
      owner_(std::move(graph)),
      views_(graph_.values.size()),
      outside_positions_(graph_.values.size(), -1) {
  const std::vector<ValueId> outliving = graph_.outliving();
  const int rewrites = move_rewrites_last(graph_, schedule_, outliving);
  first_rewrite_ = static_cast<int>(schedule_.stages.size()) - rewrites;

  // Bodies are planned first, since their working memory is part of the arena.
  steps_.resize(schedule_.stages.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Stage& stage = schedule_.stages[i];
    if (stage.kind == Stage::Kind::lone) steps_[i].runner = make_runner(graph_.instructions[stage.instructions[0]]);
    if (steps_[i].runner) stage.scratch_bytes = steps_[i].runner->scratch_bytes();
  }
  storage_ = plan_storage(graph_, schedule_, outliving, donated);
  for (std::size_t i = 0; i < steps_.size(); ++i) finish_step(schedule_.stages[i], steps_[i]);
}

int Executable::outside_of(ValueId value) {
  const ValueId owner = allocation_of(value).owner;
  if (outside_positions_[owner] < 0) {
    outside_positions_[owner] = static_cast<int>(outsides_.size());
    outsides_.push_back({owner});
  }
  return outside_positions_[owner];
}

TensorRef* Executable::view_of(ValueId value) {
  std::unique_ptr<TensorRef>& view = views_[value];
  if (view) return view.get();
  view = std::make_unique<TensorRef>(nullptr, graph_.values[value].spec.dtype, layout_of(value));
  const Allocation::Kind kind = allocation_of(value).kind;
  if (kind == Allocation::Kind::given || kind == Allocation::Kind::fresh) {
    const int outside = outside_of(value);
    outsides_[outside].views.push_back(view.get());
  }
  return view.get();
}

Executable::Export Executable::export_of(ValueId value) {
  const int outside = outside_of(value);
  const ValueRecord& owner = graph_.values[outsides_[outside].owner];
  const Layout& layout = layout_of(value);
  const bool fills_it =
      owner.source != Source::constant && layout.is_contiguous() && layout.shape() == owner.spec.shape;
  return {outside, value == outsides_[outside].owner || fills_it ? nullptr : &layout};
}

void Executable::add_output(Step& step, ValueId value) {
  step.results.push_back(value);
  step.outputs.push_back(view_of(value));
}

void Executable::finish_step(const Stage& stage, Step& step) {
  for (const Stage::Input& input : stage.inputs) step.inputs.push_back(view_of(input.value));
  if (stage.kind == Stage::Kind::fused) return fuse(stage, step);
  if (stage.kind == Stage::Kind::flat) return flatten(stage, step);
  const Instruction& instruction = graph_.instructions[stage.instructions[0]];
  for (int i = 0; i < instruction.result_count; ++i) add_output(step, instruction.first_result + i);
}

void Executable::fuse(const Stage& stage, Step& step) {
  const Shape& shape = graph_.values[graph_.instructions[stage.instructions[0]].first_result].spec.shape;
  auto runner = std::make_unique<FusedRunner>(shape);
  kernels::Program& program = runner->program;
  std::unordered_map<ValueId, kernels::Program::Slot> slots;
  for (const Stage::Input& input : stage.inputs) slots[input.value] = program.load(*view_of(input.value));
  for (const int position : stage.instructions) {
    const Instruction& instruction = graph_.instructions[position];
    const ValueId result = instruction.first_result;
    SmallVector<kernels::Program::Slot, kernels::max_operands> operands;
    for (const ValueId input : instruction.inputs) operands.push_back(slots.at(input));
    if (instruction.op->function) {
      slots[result] = program.compute(*instruction.op->function, operands, graph_.values[result].spec.dtype);
      if (allocation_of(result).kind == Allocation::Kind::nowhere) continue;
      program.store(slots[result]);
    } else {
      program.sum(operands[0], instruction.op == &mean_op ? static_cast<double>(shape.size()) : 1);
    }
    add_output(step, result);
  }
  program.finish();
  step.runner = std::move(runner);
}

void Executable::flatten(const Stage& stage, Step& step) {
  auto runner = std::make_unique<FlatRunner>();
  FlatLowering lowering(graph_, runner->program, FlatLowering::Sums::as_eager);
  int port = 0;
  for (const Stage::Input& input : stage.inputs) lowering.load(input.value, port++, layout_of(input.value));
  for (const int position : stage.instructions) {
    const Instruction& instruction = graph_.instructions[position];
    for (const ValueId input : instruction.inputs) {
      if (!lowering.has(input)) lowering.define_view(input, schedule_.placements[input].root, layout_of(input));
    }
    lowering.add(instruction);
    for (ValueId result = instruction.first_result; result < instruction.first_result + instruction.result_count;
         ++result) {
      if (allocation_of(result).kind == Allocation::Kind::nowhere) continue;
      runner->program.store(port++, lowering[result]);
      add_output(step, result);
    }
  }
  runner->ports.resize(port);
  step.runner = std::move(runner);
}

void Executable::bind_arena(std::byte* arena) {
  if (std::exchange(arena_, arena) == arena) return;
  for (ValueId value = 0; value < std::ssize(views_); ++value) {
    const Allocation& allocation = allocation_of(value);
    if (views_[value] && allocation.kind == Allocation::Kind::arena) views_[value]->rebase(arena + allocation.offset);
  }
}

}  // namespace lacuna::detail
