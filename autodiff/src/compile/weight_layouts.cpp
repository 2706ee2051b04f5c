#include "autodiff/src/compile/weight_layouts.hpp"

#include "ops/src/gemm/matmul.hpp"

namespace lacuna::detail {

std::vector<int> cells_read_by_columns(const GraphData& graph) {
  // A larger weight comes from far memory, which is faster to read in its own order, and a copy would cost more.
  constexpr std::int64_t most_weight_bytes = 2 << 20;
  // Fewer results do not fill enough vectors to hide the wait for each sum.
  constexpr std::int64_t least_results = 32;
  std::vector<int> other_uses(graph.values.size());
  std::vector<bool> meets_few_rows(graph.values.size());
  for (const ValueId value : graph.outliving()) ++other_uses[value];
  for (const Instruction& instruction : graph.instructions) {
    for (const ValueId input : instruction.inputs) ++other_uses[input];
    const auto rows_on_weight = instruction.op->rows_on_weight;
    if (rows_on_weight == nullptr || rows_on_weight(ShapeOnlyCall(graph, instruction).get()) > kernels::few_rows)
      continue;
    if (graph.values[instruction.inputs[1]].spec.shape[0] < least_results) continue;
    --other_uses[instruction.inputs[1]];
    meets_few_rows[instruction.inputs[1]] = true;
  }
  std::vector<int> cells;
  for (int i = 0; i < std::ssize(graph.cells); ++i) {
    const CellRecord& record = graph.cells[i];
    if (record.assigned != no_value || record.initial == no_value) continue;
    if (meets_few_rows[record.initial] && other_uses[record.initial] == 0 &&
        bytes_of(record.cell->spec) <= most_weight_bytes)
      cells.push_back(i);
  }
  return cells;
}

Tensor copy_by_columns(const Tensor& matrix) { return Tensor::copy_of(matrix.permute({1, 0})); }

}  // namespace lacuna::detail
