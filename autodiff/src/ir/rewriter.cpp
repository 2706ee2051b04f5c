#include "autodiff/src/ir/rewriter.hpp"

#include "autodiff/src/ir/var_access.hpp"
#include "core/src/shape_rules.hpp"

namespace lacuna::detail {

Rewriter::Rewriter(const GraphData& graph, std::vector<ValueId> roots)
    : graph_(graph), roots_(std::move(roots)), uses_(graph.count_uses(roots_)), values_(graph.values.size()) {
  for (ValueId value = 0; value < std::ssize(uses_); ++value) {
    if (uses_[value] == 0) continue;
    const ValueRecord& record = graph.values[value];
    const ValueId first = record.source == Source::result ? graph.instructions[record.index].first_result : value;
    if (first == value) {
      order_.push_back(value);
    } else {
      --uses_[first];  // That count includes the later results, which do not read the first.
    }
  }
  uses_left_ = uses_;
}

Var Rewriter::read(int cell) { fail("\"{}\" is a cell, which a body cannot hold", graph_.cells[cell].cell->name); }

Var Rewriter::use(ValueId value) { return --uses_left_[value] > 0 ? values_[value] : std::move(values_[value]); }

void Rewriter::keep(ValueId value, Var var) {
  if (uses_[value] == 0) return;
  mapped(value, var);
  values_[value] = std::move(var);
}

Attributes Rewriter::resolved(const Instruction& instruction) {
  if (instruction.dynamic.empty()) return instruction.attributes;
  return instruction.attributes.changed([&](const Fields& fields) {
    for (const DynamicAttribute& dynamic : instruction.dynamic) {
      Integers& list = *std::get<Integers*>(fields[dynamic.slot].member);
      const Var numbers = use(dynamic.value);
      if (!has_unknown(numbers_in(list))) continue;
      list = is_symbolic(numbers) ? IntegersAccess::with_dynamic(numbers_in(list), numbers) : Integers(numbers);
    }
  });
}

void Rewriter::map_results(const Instruction& instruction) {
  const ValueId first = instruction.first_result;
  try {
    Step step{instruction, {}, resolved(instruction), std::span(uses_).subspan(first, instruction.result_count)};
    for (const ValueId input : instruction.inputs) step.inputs.push_back(use(input));
    VarList results = emit(step);
    if (results.size() != instruction.result_count) {
      fail("{} gave {} results, not {}", instruction.op->name, results.size(), instruction.result_count);
    }
    for (int i = 0; i < results.size(); ++i) keep(first + i, std::move(results[i]));
  } catch (const Error&) {
    if (graph_.names.empty()) throw;
    rethrow_about(fmt::format("Graph: computing \"{}\"", graph_.names[first]));
  }
}

VarList Rewriter::run(VarList arguments) {
  // A run that throws must not keep its caller's values.
  struct Release {
    Rewriter* unfinished;
    ~Release() {
      if (unfinished != nullptr) std::ranges::fill(unfinished->values_, Var());
    }
  } release{this};

  std::ranges::copy(uses_, uses_left_.begin());
  for (const ValueId value : order_) {
    const ValueRecord& record = graph_.values[value];
    if (record.source == Source::result) {
      map_results(graph_.instructions[record.index]);
    } else if (record.source == Source::placeholder) {
      keep(value, std::move(arguments[record.index]));
    } else if (record.source == Source::constant) {
      keep(value, graph_.constants[record.index]);
    } else if (record.assigned == no_value) {
      keep(value, read(record.index));
    } else {
      const ValueId anchor = graph_.anchor_of(record);
      keep(value, reread(use(record.assigned), anchor != no_value ? use(anchor) : Var()));
    }
  }
  VarList roots;
  for (const ValueId root : roots_) roots.push_back(use(root));
  release.unfinished = nullptr;
  return roots;
}

}  // namespace lacuna::detail
