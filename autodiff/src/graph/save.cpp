#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/graph/attribute_json.hpp"
#include "autodiff/src/graph/file_format.hpp"
#include "autodiff/src/ir/graph_data.hpp"
#include "core/src/json.hpp"
#include "core/src/tensor_access.hpp"
#include "core/src/views.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna {
namespace detail {
namespace {

// With extent 1 along the axes that only repeat it.
Tensor without_repeats(const Tensor& constant) {
  Layout layout = constant.view().layout();
  for (int axis = 0; axis < constant.rank() && constant.size() > 0; ++axis) {
    if (layout.strides()[axis] == 0) layout = narrowed(layout, axis, 0, 1);
  }
  return TensorAccess::view_of(constant, std::move(layout));
}

// What the graph and its bodies go into.
struct Draft {
  NamedTensors tensors;
  std::vector<std::string> bodies;
};

// Of the graph, or of one body.
class Writer {
 public:
  Writer(const GraphData& graph, Draft& draft) : graph_(graph), draft_(draft) {}

  NamedTensors write_graph() {
    std::string text = "{\"steps\":" + steps() + ",\n\"bodies\":[";
    for (const std::string& body : draft_.bodies) text += (&body == draft_.bodies.data() ? "\n" : ",\n") + body;
    text += fmt::format("],\n\"assignments\":{},\n\"aliases\":{},\n\"outputs\":{}}}\n", assignments().dump(),
                        aliases().dump(), Json::array(graph_.outputs).dump());
    const Tensor bytes = Tensor::copy_of(TensorView(text.data(), DType::u8, Shape{text.size()}));
    if (!draft_.tensors.emplace(structure_tensor, bytes).second)
      fail("the format keeps the name \"{}\" for itself", structure_tensor);
    return std::move(draft_.tensors);
  }

 private:
  // The values of a body have no names of their own.
  std::string name_of(ValueId value) const {
    return graph_.names.empty() ? fmt::format("%{}", value) : graph_.names[value];
  }

  // Gives its position.
  std::int64_t write_body() {
    Json results = Json::array();
    for (const ValueId result : graph_.results) results.push_back(name_of(result));
    std::string text = fmt::format("{{\"steps\":{},\n\"results\":{}}}", steps(), results.dump());
    draft_.bodies.push_back(std::move(text));
    return std::ssize(draft_.bodies) - 1;
  }

  // Step by step, since a JSON tree of the whole graph would take many times the memory of its text.
  std::string steps() {
    std::string text = "[";
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      const ValueRecord& record = graph_.values[value];
      if (record.source == Source::result && graph_.instructions[record.index].first_result != value) continue;
      text += value == 0 ? "\n" : ",\n";
      text +=
          (record.source == Source::result ? op_step(graph_.instructions[record.index]) : source_step(value)).dump();
    }
    return std::move(text) + "]";
  }

  Json source_step(ValueId value) {
    const ValueRecord& record = graph_.values[value];
    const std::string name = name_of(value);
    if (record.source == Source::placeholder) {
      return {{"placeholder", name},
              {"dtype", to_string(record.spec.dtype)},
              {"shape", numbers_json(record.spec.shape.dims())}};
    }
    if (record.source == Source::constant) {
      const Tensor& constant = graph_.constants[record.index];
      // A long graph may have more scalars than a safetensors header has room for.
      if (constant.rank() == 0)
        return {{"constant", name}, {"dtype", to_string(constant.dtype())}, {"bits", scalar_bits(constant)}};
      const Tensor stored = without_repeats(constant);
      draft_.tensors.emplace(name, stored);
      if (stored.shape() == constant.shape()) return {{"constant", name}};
      return {{"constant", name}, {"shape", numbers_json(constant.shape().dims())}};
    }
    const CellRecord& cell = graph_.cells[record.index];
    if (record.assigned != no_value)
      return {{"read", name}, {"of", name_of(cell.initial)}, {"after", name_of(record.assigned)}};
    draft_.tensors.emplace(name, cells_[record.index]);
    return {{"cell", name}, {"kind", to_string(cell.cell->kind)}, {"frozen", cell.cell->frozen.load()}};
  }

  Json op_step(const Instruction& instruction) const {
    const Op& op = *instruction.op;
    if (instruction.attributes.has_code()) {
      fail("\"{}\" comes from {}, whose C++ code a file cannot hold", name_of(instruction.first_result), op.name);
    }
    Json step = {{"op", op.name}, {"inputs", Json::array()}, {"results", Json::array()}};
    for (const ValueId input : instruction.inputs) step["inputs"].push_back(name_of(input));
    for (int i = 0; i < instruction.result_count; ++i) step["results"].push_back(name_of(instruction.first_result + i));
    const Fields fields = instruction.attributes.fields();
    const auto position_of = [&](const GraphData& body) { return Writer(body, draft_).write_body(); };
    for (const Field& field : fields) step["attributes"][std::string(field.name)] = member_json(field, position_of);
    for (const DynamicAttribute& dynamic : instruction.dynamic)
      step["late"][std::string(fields[dynamic.slot].name)] = name_of(dynamic.value);
    if (!instruction.tracking) step["no_grad"] = true;
    return step;
  }

  Json assignments() const {
    Json values = Json::object();
    for (const CellRecord& cell : graph_.cells) {
      if (cell.assigned != no_value) values[name_of(cell.initial)] = name_of(cell.assigned);
    }
    return values;
  }

  Json aliases() const {
    Json names = Json::object();
    for (const auto& [name, value] : graph_.by_name) {
      if (name != name_of(value)) names[name] = name_of(value);
    }
    return names;
  }

  const GraphData& graph_;
  Draft& draft_;
  SmallVector<Tensor, 16> cells_ = Transaction::read_together(graph_.cell_list());
};

}  // namespace
}  // namespace detail

void Graph::save(const std::filesystem::path& path) const {
  const Safetensors file =
      detail::with_context([&] { return "saving " + path.string(); },
                           [&]() -> Safetensors {
                             return {detail::with_json_errors("a name",
                                                              [&] {
                                                                detail::Draft draft;
                                                                return detail::Writer(*data_, draft).write_graph();
                                                              }),
                                     detail::graph_file.metadata()};
                           });
  save_safetensors(path, file.tensors, file.metadata);
}

}  // namespace lacuna
