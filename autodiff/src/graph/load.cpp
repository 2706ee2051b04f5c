// A file is trusted for nothing. Every op goes through its shape rule again, as it did when it was recorded.
#include <algorithm>
#include <bit>

#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/graph/file_format.hpp"
#include "autodiff/src/graph/naming.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/json.hpp"
#include "core/src/shape_rules.hpp"
#include "core/src/tensor_access.hpp"
#include "core/src/views.hpp"

namespace lacuna {
namespace detail {
namespace {

Dims numbers_of(const Json& list) {
  Dims numbers;
  for (const Json& number : list.list()) numbers.push_back(number.is_null() ? any_size : number.integer());
  return numbers;
}

template <class Enum> Enum enum_of(const Json& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == name.text()) return static_cast<Enum>(value);
  }
  fail("\"{}\" is no dtype or kind of cell", name.text());
}

// Format 1 holds every attribute as a list of integers.
void set_member(const Field& field, Dims numbers) {
  const auto only = [&] {
    if (numbers.size() != 1) fail("\"{}\" must be one number, not {}", field.name, list_text(numbers));
    return numbers[0];
  };
  const auto up_to = [&](auto last) {
    if (only() < 0 || only() > static_cast<std::int64_t>(last)) fail("{} is not a value of \"{}\"", only(), field.name);
    return static_cast<decltype(last)>(only());
  };
  if (const auto* list = std::get_if<Integers*>(&field.member)) {
    **list = IntegersAccess::with_late(std::move(numbers), {});
  } else if (const auto* number = std::get_if<std::int64_t*>(&field.member)) {
    **number = only();
  } else if (const auto* flag = std::get_if<bool*>(&field.member)) {
    **flag = up_to(true);
  } else if (const auto* dtype = std::get_if<DType*>(&field.member)) {
    **dtype = up_to(DType::boolean);
  } else if (const auto* choice = std::get_if<Choice>(&field.member)) {
    *choice->value = up_to(choice->last);
  } else {
    fail("\"{}\" cannot be given as integers", field.name);
  }
}

class Reader {
 public:
  explicit Reader(NamedTensors tensors) : tensors_(std::move(tensors)) {}

  GraphData read() {
    const Tensor bytes = take_tensor(structure_tensor);
    if (bytes.dtype() != DType::u8) fail("its structure is {}, not u8", bytes.dtype());
    const Json structure = parse_shallow_json(
        "its structure",
        {reinterpret_cast<const char*>(bytes.data<std::uint8_t>()), static_cast<std::size_t>(bytes.size())});
    const Json::List& steps = structure.at("steps").list();
    graph_.by_name.reserve(steps.size());
    for (std::size_t position = 0; position < steps.size(); ++position) {
      with_context([&] { return fmt::format("step {}", position); },
                   [&] { with_json_errors("it", [&] { read_step(steps[position]); }); });
    }
    for (const auto& [cell, value] : structure.at("assignments").members()) {
      const int position = cell_named(cell);
      graph_.cells[position].assigned = assignable(position, value.text());
    }
    for (const auto& [alias, name] : structure.at("aliases").members()) add_name(graph_, alias, earlier(name.text()));
    for (const Json& name : structure.at("outputs").list()) earlier(graph_.outputs.emplace_back(name.text()));
    if (!tensors_.empty()) fail("the tensor \"{}\" belongs to no step", tensors_.begin()->first);
    return std::move(graph_);
  }

 private:
  void read_step(const Json& step) {
    if (step.contains("op")) return read_op(step);
    if (step.contains("constant"))
      return add_name(graph_, step.at("constant").text(), graph_.add_constant(constant_of(step)));
    if (step.contains("cell")) return read_cell(step);
    if (step.contains("read")) {
      const int cell = cell_named(step.at("of").text());
      return add_name(graph_, step.at("read").text(), graph_.add_read(cell, assignable(cell, step.at("after").text())));
    }
    if (!step.contains("placeholder")) fail("it is no op, constant, cell, read or placeholder");
    add_name(graph_, step.at("placeholder").text(),
             graph_.add_placeholder({enum_of(step.at("dtype"), DType::boolean), numbers_of(step.at("shape"))}));
  }

  void read_cell(const Json& step) {
    const std::string& name = step.at("cell").text();
    auto cell = std::make_shared<Cell>(name, take_tensor(name), enum_of(step.at("kind"), CellKind::generator));
    cell->frozen = step.at("frozen").boolean();
    const int position = graph_.add_cell(std::move(cell));
    add_name(graph_, name, graph_.cells[position].initial);
  }

  Tensor stored_constant(const Json& step) {
    Tensor stored = take_tensor(step.at("constant").text());
    if (!step.contains("shape")) return stored;
    const Shape shape = numbers_of(step.at("shape"));
    if (!shape.is_fixed()) fail("a constant cannot have the shape {}", shape);
    return TensorAccess::view_of(stored, broadcast(stored.view().layout(), shape));
  }

  Tensor constant_of(const Json& step) {
    if (!step.contains("bits")) return stored_constant(step);
    const DType dtype = enum_of(step.at("dtype"), DType::boolean);
    const auto bits = step.at("bits").unsigned_integer();
    if (static_cast<int>(std::bit_width(bits)) > (dtype == DType::boolean ? 1 : 8 * size_of(dtype)))
      fail("{} are not the bits of one {}", bits, dtype);
    return Tensor::copy_of(TensorView(&bits, dtype, Shape{}));
  }

  [[noreturn]] static void refuse_unknown(std::string_view kind, std::string_view name) {
    throw UnsupportedError(fmt::format("unknown {} \"{}\"; a newer Lacuna may have written it", kind, name));
  }

  void read_op(const Json& step) {
    const Op* op = find_op(step.at("op").text());
    if (op == nullptr) refuse_unknown("op", step.at("op").text());
    const bool no_grad = step.contains("no_grad") && step.at("no_grad").boolean();
    Instruction instruction{.op = op, .inputs = {}, .attributes = {}, .tracking = !no_grad};
    for (const Json& input : step.at("inputs").list()) instruction.inputs.push_back(earlier(input.text()));
    const Instruction& added = with_context(op->name, [&]() -> const Instruction& {
      read_attributes(step, instruction);
      return graph_.add_instruction(std::move(instruction));
    });
    const Json::List& results = step.at("results").list();
    if (std::ssize(results) != added.result_count)
      fail("{} has {} results, not {}", op->name, added.result_count, results.size());
    for (int i = 0; i < added.result_count; ++i) add_name(graph_, results[i].text(), added.first_result + i);
  }

  void read_attributes(const Json& step, Instruction& instruction) const {
    const Json none = Json::object();
    const Json& given = step.contains("attributes") ? step.at("attributes") : none;
    const Json& late = step.contains("late") ? step.at("late") : none;
    const Op& op = *instruction.op;
    const Attributes defaults = op.attributes != nullptr ? op.attributes() : Attributes();
    instruction.attributes = defaults.changed([&](const Fields& fields) {
      for (const Json* names : {&given, &late}) {
        for (const auto& entry : names->members()) {
          if (std::ranges::count(fields, entry.first, &Field::name) == 0) refuse_unknown("attribute", entry.first);
        }
      }
      for (int slot = 0; slot < fields.size(); ++slot) {
        const std::string name(fields[slot].name);
        if (!given.contains(name) && !late.contains(name)) continue;
        Dims numbers = numbers_of(given.at(name));
        if (late.contains(name)) {
          if (!std::holds_alternative<Integers*>(fields[slot].member)) fail("\"{}\" cannot come at run time", name);
          const ValueId value = earlier(late.at(name).text());
          const Spec& spec = graph_.values[value].spec;
          if (spec.dtype != DType::i64 || spec.shape != Shape{numbers.size()}) {
            fail("\"{}\" needs i64[{}], not {}{}", name, numbers.size(), spec.dtype, spec.shape);
          }
          instruction.late.push_back({slot, value});
        } else if (has_unknown(numbers)) {
          fail("nothing gives the open numbers of \"{}\"", name);
        }
        set_member(fields[slot], std::move(numbers));
      }
    });
  }

  ValueId earlier(const std::string& name) const {
    const auto found = graph_.by_name.find(name);
    if (found == graph_.by_name.end()) fail("no earlier step makes \"{}\"", name);
    return found->second;
  }

  int cell_named(const std::string& name) const {
    const ValueRecord& record = graph_.values[earlier(name)];
    if (record.source != Source::cell) fail("\"{}\" is not a cell", name);
    return record.index;
  }

  ValueId assignable(int cell, const std::string& name) const {
    const Spec& spec = graph_.values[earlier(name)].spec;
    graph_.cells[cell].cell->require_fit(TensorAccess::symbolic(spec.dtype, spec.shape, 1));
    return earlier(name);
  }

  Tensor take_tensor(const std::string& name) {
    auto entry = tensors_.extract(name);
    if (entry.empty()) fail("the tensor \"{}\" is missing", name);
    return std::move(entry.mapped());
  }

  NamedTensors tensors_;
  GraphData graph_;
};

}  // namespace
}  // namespace detail

Graph Graph::load(const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  return detail::with_context([&] { return "loading " + path.string(); },
                              [&] {
                                detail::graph_file.require(file.metadata);
                                return detail::with_json_errors("its structure", [&] {
                                  return detail::GraphAccess::make(detail::Reader(std::move(file.tensors)).read());
                                });
                              });
}

}  // namespace lacuna
