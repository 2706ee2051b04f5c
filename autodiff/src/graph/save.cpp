#include "autodiff/src/graph/file_format.hpp"
#include "autodiff/src/ir/graph_data.hpp"
#include "core/src/json.hpp"
#include "core/src/tensor_access.hpp"
#include "core/src/views.hpp"
#include "lacuna/autodiff/graph.hpp"

namespace lacuna {
namespace detail {
namespace {

Json numbers_json(const Dims& numbers) {
  Json list = Json::array();
  for (const std::int64_t number : numbers) list.push_back(number == any_size ? Json() : Json(number));
  return list;
}

// With extent 1 along the axes that only repeat it.
Tensor without_repeats(const Tensor& constant) {
  Layout layout = constant.view().layout();
  for (int axis = 0; axis < constant.rank() && constant.size() > 0; ++axis) {
    if (layout.strides()[axis] == 0) layout = narrowed(layout, axis, 0, 1);
  }
  return TensorAccess::view_of(constant, std::move(layout));
}

class Writer {
 public:
  explicit Writer(const GraphData& graph) : graph_(graph) {}

  NamedTensors write() {
    // Step by step, since a JSON tree of the whole graph would take many times the memory of its text.
    std::string text = "{\"steps\":[";
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      const ValueRecord& record = graph_.values[value];
      if (record.source == Source::result && graph_.instructions[record.index].first_result != value) continue;
      text += value == 0 ? "\n" : ",\n";
      text +=
          (record.source == Source::result ? op_step(graph_.instructions[record.index]) : source_step(value)).dump();
    }
    text += fmt::format("],\n\"assignments\":{},\n\"aliases\":{},\n\"outputs\":{}}}\n", assignments().dump(),
                        aliases().dump(), Json::array(graph_.outputs).dump());
    const Tensor bytes = Tensor::copy_of(TensorView(text.data(), DType::u8, Shape{text.size()}));
    if (!tensors_.emplace(structure_tensor, bytes).second)
      fail("the format keeps the name \"{}\" for itself", structure_tensor);
    return std::move(tensors_);
  }

 private:
  Json source_step(ValueId value) {
    const ValueRecord& record = graph_.values[value];
    const std::string& name = graph_.names[value];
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
      tensors_.emplace(name, stored);
      if (stored.shape() == constant.shape()) return {{"constant", name}};
      return {{"constant", name}, {"shape", numbers_json(constant.shape().dims())}};
    }
    const CellRecord& cell = graph_.cells[record.index];
    if (record.assigned != no_value)
      return {{"read", name}, {"of", graph_.names[cell.initial]}, {"after", graph_.names[record.assigned]}};
    tensors_.emplace(name, cell.cell->load());
    return {{"cell", name}, {"kind", to_string(cell.cell->kind)}, {"frozen", cell.cell->frozen.load()}};
  }

  Json op_step(const Instruction& instruction) const {
    const Op& op = *instruction.op;
    if (instruction.attributes.has_code()) {
      fail("\"{}\" comes from {}, whose C++ code a file cannot hold", graph_.names[instruction.first_result], op.name);
    }
    Json step = {{"op", op.name}, {"inputs", Json::array()}, {"results", Json::array()}};
    for (const ValueId input : instruction.inputs) step["inputs"].push_back(graph_.names[input]);
    for (int i = 0; i < instruction.result_count; ++i)
      step["results"].push_back(graph_.names[instruction.first_result + i]);
    const Fields fields = instruction.attributes.fields();
    for (const Field& field : fields) {
      const std::optional<Dims> numbers = whole_numbers(field);
      if (!numbers) fail("the attribute \"{}\" of {} is not integers, which a file needs", field.name, op.name);
      step["attributes"][std::string(field.name)] = numbers_json(*numbers);
    }
    for (const LateAttribute& late : instruction.late)
      step["late"][std::string(fields[late.slot].name)] = graph_.names[late.value];
    if (!instruction.tracking) step["no_grad"] = true;
    return step;
  }

  Json assignments() const {
    Json values = Json::object();
    for (const CellRecord& cell : graph_.cells) {
      if (cell.assigned != no_value) values[graph_.names[cell.initial]] = graph_.names[cell.assigned];
    }
    return values;
  }

  Json aliases() const {
    Json names = Json::object();
    for (const auto& [name, value] : graph_.by_name) {
      if (name != graph_.names[value]) names[name] = graph_.names[value];
    }
    return names;
  }

  const GraphData& graph_;
  NamedTensors tensors_;
};

}  // namespace
}  // namespace detail

void Graph::save(const std::filesystem::path& path) const {
  const Safetensors file =
      detail::with_context([&] { return "saving " + path.string(); },
                           [&]() -> Safetensors {
                             return {detail::with_json_errors("a name", [&] { return detail::Writer(*data_).write(); }),
                                     detail::graph_file.metadata()};
                           });
  save_safetensors(path, file.tensors, file.metadata);
}

}  // namespace lacuna
